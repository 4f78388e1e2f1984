"""Kimi, from K2 to K2.7."""
