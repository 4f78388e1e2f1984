"""Qwen, and the models that share its markup: Granite and Nemotron."""
