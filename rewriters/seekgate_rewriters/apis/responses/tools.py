"""The kinds of tool that Responses has, each as a function that the model can call."""

from collections.abc import Iterator
from typing import Any

import msgspec

from seekgate_rewriters.apis.shared import fields
from seekgate_rewriters.errors import BadRequestError
from seekgate_rewriters.types.conversation import Tool

SEARCH_TOOL = "tool_search"

# The client runs these, so leaving one out would quietly disable it.
_BUILT_IN_TOOLS = ("apply_patch", "computer", "computer_use_preview", "local_shell", "shell")
_FREE_TEXT = {
    "type": "object",
    "additionalProperties": False,
    "properties": {"input": {"type": "string", "description": "The tool's whole input, as plain text."}},
    "required": ["input"],
}


class InputFormat(msgspec.Struct):
    syntax: str = ""
    definition: str = ""


class ResponsesTool(msgspec.Struct):
    type: str = "function"
    name: fields.ToolName | None = None
    description: str | None = None
    parameters: dict[str, Any] | None = None
    format: InputFormat | None = None
    execution: str | None = None
    defer_loading: bool | None = None
    strict: bool | None = None
    tools: "list[ResponsesTool] | None" = None

    @property
    def is_hosted(self) -> bool:
        if self.type == SEARCH_TOOL:
            return self.execution != "client"
        return self.type not in ("function", "custom", "namespace")


def own_namespace(namespace: str | None) -> str:
    """`functions` is the namespace of tools that have none."""
    return "" if namespace in (None, "functions") else namespace or ""


def read_tools(offered: list[ResponsesTool], field: str) -> tuple[Tool, ...]:
    """Hosted tools are left out."""
    # Without a search that the client runs, nothing would ever load a deferred tool.
    can_defer = any(tool.type == SEARCH_TOOL and not tool.is_hosted for tool in offered)
    return tuple(_read(offered, ResponsesTool(), can_defer, field))


def _read(offered: list[ResponsesTool], parent: ResponsesTool, can_defer: bool, field: str) -> Iterator[Tool]:
    for at, tool in enumerate(offered):
        if tool.type in _BUILT_IN_TOOLS:
            raise BadRequestError("only OpenAI's models know this tool; offer it as a function", f"{field}[{at}].type")
        if tool.is_hosted:
            continue
        if tool.type == SEARCH_TOOL:
            yield fields.function_tool(SEARCH_TOOL, tool.description, tool.parameters, "search")
            continue
        if tool.name is None:
            raise BadRequestError("a tool needs a name", f"{field}[{at}].name")
        if tool.type == "namespace":
            yield from _read(tool.tools or [], tool, can_defer, f"{field}[{at}].tools")
            continue
        place = {
            "namespace": own_namespace(parent.name),
            "namespace_description": parent.description or "",
            "deferred": can_defer and bool(tool.defer_loading),
        }
        if tool.type == "custom":
            yield fields.function_tool(tool.name, _describe_custom(tool), _FREE_TEXT, "custom", **place)
        else:
            yield fields.function_tool(
                tool.name, tool.description, tool.parameters, "function", strict=bool(tool.strict), **place
            )


def _describe_custom(tool: ResponsesTool) -> str:
    if not (tool.format and tool.format.definition):
        return tool.description or ""
    return (
        f"{tool.description or ''}\n\nThe input must fit this {tool.format.syntax} grammar:\n{tool.format.definition}"
    )
