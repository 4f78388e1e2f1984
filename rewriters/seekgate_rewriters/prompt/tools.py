"""Which of a request's tools the prompt lists, and which the model may call."""

from collections.abc import Sequence

import msgspec

from seekgate_rewriters.errors import BadRequestError, TooLargeError
from seekgate_rewriters.families.renderer import Renderer
from seekgate_rewriters.types.conversation import Tool
from seekgate_rewriters.types.request import ToolChoice, ToolRef

# A namespace's description is repeated in each of its tools, so a small request could ask for a vast prompt.
MAX_NAMESPACE_TEXT = 2_000_000
# What clients and models put between a namespace and a name.
_NAMESPACE_SEPARATORS = (".", "__", "::")


class Toolset(msgspec.Struct, frozen=True):
    """The tools of one request."""

    listed: tuple[Tool, ...]
    """For the start of the prompt."""
    callable: dict[str, Tool]
    """Under each name that the model may write."""


def choose_tools(declared: Sequence[Tool], loaded: Sequence[Tool], choice: ToolChoice, renderer: Renderer) -> Toolset:
    wants_tools = declared or loaded or choice.names or choice.mode == "required"
    if choice.mode == "none" or not wants_tools:
        return Toolset((), {})
    available = [*declared, *dict.fromkeys(loaded)]
    if sum([len(tool.namespace_description) for tool in available]) > MAX_NAMESPACE_TEXT:
        raise TooLargeError(f"the tools' namespace descriptions add up to over {MAX_NAMESPACE_TEXT} characters")
    if choice.names:
        available = _find(available, choice.names, renderer)
        listed = available
    else:
        listed = [tool for tool in declared if not tool.deferred]
        # With every tool deferred, the model would have none to search with.
        listed = listed or list({ToolRef(tool.name, tool.namespace): tool for tool in available}.values())
    if choice.mode == "required" and not available:
        raise BadRequestError("a call is required, but there are no tools", "tool_choice")
    if available and not renderer.dialect.has_calls:
        raise BadRequestError(
            "no output_grammar fits this model's chat template, so it cannot call tools; set output_grammar", "tools"
        )
    return Toolset(tuple(listed), _name_table(available, renderer))


def _name_table(tools: list[Tool], renderer: Renderer) -> dict[str, Tool]:
    """Models sometimes leave a namespace out, or join it as another model would. The name in the prompt wins."""
    other_spellings = {}
    in_prompt = {}
    for tool in tools:
        in_prompt[renderer.qualify(tool.namespace, tool.name)] = tool
        if tool.namespace:
            other_spellings[tool.name] = tool
            for separator in _NAMESPACE_SEPARATORS:
                other_spellings[tool.namespace + separator + tool.name] = tool
    return other_spellings | in_prompt


def _find(tools: list[Tool], names: tuple[ToolRef, ...], renderer: Renderer) -> list[Tool]:
    # Where an API's choice has no field for a namespace, the name is qualified or stands alone.
    index = {ToolRef(name): tool for name, tool in _name_table(tools, renderer).items()}
    index |= {ToolRef(tool.name, tool.namespace): tool for tool in tools}
    if missing := [ref.name for ref in names if ref not in index]:
        raise BadRequestError(f"there is no tool named {missing[0][:100]!r}", "tool_choice")
    chosen = {index[name] for name in names}
    return [tool for tool in dict.fromkeys(tools) if tool in chosen]
