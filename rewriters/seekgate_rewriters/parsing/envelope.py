"""A call written as one object that holds its name and its arguments, where these could not stream.

That is so when the name comes last, when the arguments are a string of JSON, and when they stand beside the name.
"""

import re
from typing import Any

from seekgate_rewriters import jsontext
from seekgate_rewriters.parsing.arguments import Writer, writer_for
from seekgate_rewriters.parsing.names import Toolbox
from seekgate_rewriters.parsing.values import Spelling
from seekgate_rewriters.types.events import Arguments, Event

_TOOL_NAME = re.compile(r"[\w.:/-]+")


def open_envelope(envelope: list[Event], repairs: set[str], toolbox: Toolbox) -> list[Event]:
    """Takes the pieces of an envelope, and gives the events of the call inside. None at all if it names no tool."""
    members = jsontext.read_object("".join(piece.text for piece in envelope if type(piece) is Arguments)) or {}
    if isinstance(members.get("function"), dict):
        members = members["function"]
    name = members.pop("name", None)
    if not (isinstance(name, str) and _TOOL_NAME.fullmatch(name)):
        return []
    callee = toolbox.named(name)
    writer = writer_for(callee.schema)
    text = _write(_arguments(members), writer)
    arguments = [Arguments(text)] if text else []
    return [callee.start(), *arguments, callee.end(repairs | writer.repairs)]


def _arguments(members: dict[str, Any]) -> dict[str, Any]:
    match members.get("arguments", members.get("parameters", members)):
        case dict(arguments):
            return arguments
        case None | "":
            return {}
        case other:
            decoded = jsontext.read_object(other) if isinstance(other, str) else None
            return {"arguments": other} if decoded is None else decoded


def _write(arguments: dict[str, Any], writer: Writer) -> str:
    pieces = [writer.opening]
    for key, value in arguments.items():
        if isinstance(value, str):
            pieces += [writer.begin(key, Spelling.STRING), writer.add(value), writer.end()]
        else:
            pieces += [writer.begin(key, Spelling.LITERAL), writer.add(jsontext.dumps(value)), writer.end()]
    return "".join([*pieces, writer.close("")])
