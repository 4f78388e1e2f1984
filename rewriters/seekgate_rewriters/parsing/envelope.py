"""A call written as one object that holds its name and its arguments, where these could not stream.

That is so when the name comes last, when the arguments are a string of JSON, and when they stand beside the name.
"""

import re
from typing import Any, NamedTuple

from seekgate_rewriters import jsontext
from seekgate_rewriters.parsing.arguments import Writer
from seekgate_rewriters.parsing.values import Spelling

_TOOL_NAME = re.compile(r"[\w.:/-]+")


class Envelope(NamedTuple):
    """A call's name and arguments."""

    name: str
    arguments: dict[str, Any]

    def write(self, writer: Writer) -> str:
        pieces = [writer.opening]
        for key, value in self.arguments.items():
            if isinstance(value, str):
                pieces += [writer.begin(key, Spelling.STRING), writer.add(value), writer.end()]
            else:
                pieces += [writer.begin(key, Spelling.LITERAL), writer.add(jsontext.dumps(value)), writer.end()]
        return "".join([*pieces, writer.close("")])


def read_envelope(text: str) -> Envelope | None:
    """None if the object names no tool."""
    members = jsontext.read_object(text) or {}
    if isinstance(members.get("function"), dict):
        members = members["function"]
    name = members.pop("name", None)
    if not (isinstance(name, str) and _TOOL_NAME.fullmatch(name)):
        return None
    match members.get("arguments", members.get("parameters", members)):
        case dict(arguments):
            return Envelope(name, arguments)
        case None | "":
            return Envelope(name, {})
        case other:
            decoded = jsontext.read_object(other) if isinstance(other, str) else None
            return Envelope(name, {"arguments": other} if decoded is None else decoded)
