"""The inspector: a page that shows recent requests with their prompts and output."""
