"""The tools of a Messages request."""

from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from seekgate_rewriters import jsontext
from seekgate_rewriters.apis.messages.schema import MessagesTool
from seekgate_rewriters.apis.shared.tools import function_tool
from seekgate_rewriters.errors import BadRequestError
from seekgate_rewriters.types.conversation import Message, Tool

_HOSTED_TOOLS = ("web_search", "web_fetch", "code_execution", "tool_search_tool", "advisor")
_TOOLS = msgspec.json.Decoder(list[MessagesTool] | None)


@dataclass(frozen=True)
class OfferedTools:
    """The tools that the client runs."""

    tools: tuple[Tool, ...]
    loadable: dict[str, Tool]
    """The deferred ones by name, as they are once loaded."""
    left_out_hosted: bool

    def define_references(self, message: Message) -> Message:
        """A reference holds only a name. One to a tool that is not deferred loads nothing."""
        tools = (tool if tool.definition else self.loadable.get(tool.name) for tool in message.tools)
        return replace(message, tools=tuple(filter(None, tools)))


def tool_reference(name: str) -> Tool:
    """A tool without its definition, which is in the request's tools: see `define_references`."""
    return Tool(name, definition="")


def read_tools(data: bytes) -> OfferedTools:
    offered = jsontext.read_part(_TOOLS, data) or []
    hosted = {tool.type for tool in offered if tool.type and tool.type.startswith(_HOSTED_TOOLS)}
    # Without the hosted search, nothing would ever load the deferred tools.
    can_defer = not any(kind.startswith("tool_search") for kind in hosted)
    tools = tuple(
        replace(read_tool(tool, f"[{at}]"), deferred=can_defer and bool(tool.defer_loading))
        for at, tool in enumerate(offered)
        if tool.type not in hosted
    )
    loadable = {tool.name: replace(tool, deferred=False) for tool in tools if tool.deferred}
    return OfferedTools(tools, loadable, left_out_hosted=bool(hosted))


def read_tool(tool: MessagesTool, field: str) -> Tool:
    if tool.type not in (None, "custom") and tool.input_schema is None:
        raise BadRequestError("only Claude knows this tool's schema; give an input_schema", f"{field}.type")
    description = tool.description or ""
    if tool.input_examples:
        examples = "\n".join(map(jsontext.dumps, tool.input_examples))
        description = f"{description}\n\nExamples of its input:\n{examples}".lstrip("\n")
    return function_tool(tool.name, description, tool.input_schema, strict=bool(tool.strict))
