"""Which of a request's tools the prompt lists, and which the model may call."""

from collections.abc import Sequence
from typing import NamedTuple

from seekgate_rewriters.errors import BadRequestError, TooLargeError
from seekgate_rewriters.families.renderer import Renderer
from seekgate_rewriters.types.conversation import Tool
from seekgate_rewriters.types.request import ToolChoice, ToolRef

# A namespace's description is repeated in each of its tools, so a small request could ask for a vast prompt.
MAX_NAMESPACE_TEXT = 2_000_000


class Toolset(NamedTuple):
    listed: tuple[Tool, ...]
    """For the start of the prompt."""
    callable: dict[str, Tool]
    """Under each name that the model may write."""


def choose_tools(declared: Sequence[Tool], loaded: Sequence[Tool], choice: ToolChoice, format: Renderer) -> Toolset:
    if choice.mode == "none":
        return Toolset((), {})
    available = [*declared, *dict.fromkeys(loaded)]
    if sum([len(tool.namespace_description) for tool in available]) > MAX_NAMESPACE_TEXT:
        raise TooLargeError(f"the tools' namespace descriptions add up to over {MAX_NAMESPACE_TEXT} characters")
    if choice.names:
        listed = available = _find(available, choice.names)
    else:
        listed = [tool for tool in declared if not tool.deferred]
        # With every tool deferred, the model would have none to search with.
        listed = listed or [*{(tool.namespace, tool.name): tool for tool in available}.values()]
    if choice.mode == "required" and not available:
        raise BadRequestError("a call is required, but there are no tools", "tool_choice")
    if available and not format.dialect.has_calls:
        raise BadRequestError("this model is served without an output_grammar, so it cannot call tools", "tools")
    # Models sometimes leave the namespace out.
    by_name = {tool.name: tool for tool in available}
    return Toolset(tuple(listed), by_name | {format.qualify(tool.namespace, tool.name): tool for tool in available})


def _find(tools: list[Tool], names: tuple[ToolRef, ...]) -> list[Tool]:
    # Where an API's choice has no field for a namespace, the name is qualified or stands alone.
    index = {ToolRef(name): tool for tool in tools for name in (tool.name, f"{tool.namespace}::{tool.name}")}
    index |= {ToolRef(tool.name, tool.namespace): tool for tool in tools}
    if missing := [ref.name for ref in names if ref not in index]:
        raise BadRequestError(f"there is no tool named {missing[0][:100]!r}", "tool_choice")
    chosen = {index[name] for name in names}
    return [tool for tool in dict.fromkeys(tools) if tool in chosen]
