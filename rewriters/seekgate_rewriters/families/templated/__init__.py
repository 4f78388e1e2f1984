"""Prompts from a checkpoint's own chat template."""
