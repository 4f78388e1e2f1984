"""Responses' `encrypted_content`: reasoning in the one field that every client sends back untouched.

It is encoded, not encrypted. The client gets the same text beside it, so there is nothing to hide.
"""

import base64

_PREFIX = "seekgate.v1."


def encode(reasoning: str) -> str:
    return _PREFIX + base64.b64encode(reasoning.encode()).decode()


def decode(content: str) -> str:
    """Empty for a value that another provider made, or that was damaged."""
    if not content.startswith(_PREFIX):
        return ""
    try:
        return base64.b64decode(content.removeprefix(_PREFIX), validate=True).decode()
    except ValueError:
        return ""
