"""The kinds of tool that Responses has, each as a function that the model can call."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from seekgate_rewriters.apis.shared import fields
from seekgate_rewriters.apis.shared.tools import custom_tool, function_tool
from seekgate_rewriters.errors import BadRequestError
from seekgate_rewriters.types.conversation import Tool

SEARCH_TOOL = "tool_search"

# The client runs these, so leaving one out would quietly disable it.
_BUILT_IN_TOOLS = ("apply_patch", "computer", "computer_use_preview", "local_shell", "shell")


class InputFormat(msgspec.Struct):
    """The grammar of a custom tool's input."""

    syntax: str = ""
    definition: str = ""


class ResponsesTool(msgspec.Struct):
    """A tool of any type, or a namespace of tools, as the client sent it."""

    type: str = "function"
    name: fields.ToolName | None = None
    description: str | None = None
    parameters: dict[str, Any] | None = None
    format: InputFormat | None = None
    execution: str | None = None
    defer_loading: bool | None = None
    strict: bool | None = None
    tools: list[ResponsesTool] | None = None

    @property
    def is_hosted(self) -> bool:
        if self.type == SEARCH_TOOL:
            return self.execution != "client"
        return self.type not in ("function", "custom", "namespace")


def own_namespace(namespace: str | None) -> str:
    """`functions` is the namespace of tools that have none."""
    return namespace if namespace and namespace != "functions" else ""


def read_tools(offered: list[ResponsesTool], field: str) -> tuple[Tool, ...]:
    """Hosted tools are left out."""
    # Without a search that the client runs, nothing would ever load a deferred tool.
    can_defer = any(tool.type == SEARCH_TOOL and not tool.is_hosted for tool in offered)
    return tuple(_read(offered, ResponsesTool(), can_defer, field))


def _read(offered: list[ResponsesTool], namespace: ResponsesTool, can_defer: bool, field: str) -> Iterator[Tool]:
    for index, tool in enumerate(offered):
        path = f"{field}[{index}]"
        if tool.type in _BUILT_IN_TOOLS:
            raise BadRequestError("only OpenAI's models know this tool; offer it as a function", f"{path}.type")
        if tool.is_hosted:
            continue
        if tool.type == SEARCH_TOOL:
            yield function_tool(SEARCH_TOOL, tool.description, tool.parameters, "search")
        elif tool.name is None:
            raise BadRequestError("a tool needs a name", f"{path}.name")
        elif tool.type == "namespace":
            yield from _read(tool.tools or [], tool, can_defer, f"{path}.tools")
        else:
            yield replace(
                _read_callable(tool.name, tool),
                namespace=own_namespace(namespace.name),
                namespace_description=namespace.description or "",
                deferred=can_defer and bool(tool.defer_loading),
            )


def _read_callable(name: str, tool: ResponsesTool) -> Tool:
    if tool.type == "custom":
        format = tool.format or InputFormat()
        return custom_tool(name, tool.description, format.syntax, format.definition)
    return function_tool(name, tool.description, tool.parameters, strict=bool(tool.strict))
