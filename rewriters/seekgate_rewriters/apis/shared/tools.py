"""Tools and calls, as every API gives them to the model."""

from typing import Any

from seekgate_rewriters import jsontext
from seekgate_rewriters.types.conversation import Tool, ToolKind

_FREE_TEXT = {
    "type": "object",
    "additionalProperties": False,
    "properties": {"input": {"type": "string", "description": "The tool's whole input, as plain text."}},
    "required": ["input"],
}


def function_tool(
    name: str, description: str | None, parameters: dict[str, Any] | None, kind: ToolKind = "function", **rest: Any
) -> Tool:
    """A tool from an API that has no function object of its own, with the keys in DeepSeek's order."""
    function = {"name": name, "description": description or "", "parameters": parameters or {}}
    return Tool(name, jsontext.dumps(function), kind, **rest)


def custom_tool(name: str, description: str | None, syntax: str, grammar: str, **rest: Any) -> Tool:
    """A tool that takes free text. The model sees a function with one string, and is only told of the grammar."""
    if grammar:
        description = f"{description or ''}\n\nThe input must fit this {syntax} grammar:\n{grammar}"
    return function_tool(name, description, _FREE_TEXT, "custom", **rest)


def arguments_text(arguments: Any) -> str:
    """Clients send an old call's arguments as text or as an object."""
    return arguments if isinstance(arguments, str) else jsontext.dumps({} if arguments is None else arguments)


def custom_arguments_text(free_text: str) -> str:
    return jsontext.dumps({"input": free_text})
