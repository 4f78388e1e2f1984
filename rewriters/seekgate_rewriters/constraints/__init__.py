"""Strict tools: from a tool's JSON schema to an engine's grammar, and the check of the arguments that come back."""
