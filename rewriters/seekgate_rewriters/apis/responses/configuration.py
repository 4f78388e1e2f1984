"""`configuration_update` items, which change a request's effort, output format and tools from within its input."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from seekgate_rewriters import jsontext
from seekgate_rewriters.apis.responses.schema import ReasoningOptions, TextFormat, TextOptions
from seekgate_rewriters.apis.responses.tools import ResponsesTool, own_namespace, read_tools
from seekgate_rewriters.apis.shared import fields
from seekgate_rewriters.types.conversation import Message, Tool


class _Selector(NamedTuple):
    """One tool, every tool of a namespace (no name), or every tool (neither)."""

    namespace: str | None = None
    name: str | None = None


class _ToolReference(msgspec.Struct):
    type: str
    name: str = ""
    namespace: str | None = None

    @property
    def selector(self) -> _Selector:
        if self.type == "namespace":
            return _Selector(own_namespace(self.name))
        if self.type in ("function", "custom"):
            return _Selector(own_namespace(self.namespace), self.name)
        # Hosted tools are never offered to the model, so only the search tool is ever found under its type.
        return _Selector("", self.type)


class _ToolEntry(msgspec.Struct):
    definition: ResponsesTool | None = None
    reference: _ToolReference | None = None


class _ToolUpdate(msgspec.Struct):
    add: list[_ToolEntry] = []
    remove: list[_ToolReference] = []
    replace: list[_ToolEntry] | None = None


class _Item(msgspec.Struct):
    reasoning: ReasoningOptions | None = None
    text: TextOptions | None = None
    tools: _ToolUpdate | None = None


class ConfigurationUpdate(msgspec.Struct, frozen=True, kw_only=True):
    """One `configuration_update` item. None leaves a setting as it was."""

    effort: fields.AnyEffort | None
    format: TextFormat | None
    defined: tuple[Tool, ...]
    switches: dict[_Selector, bool]
    """The tools that it turns off and on, in that order."""

    @property
    def messages(self) -> tuple[Message, ...]:
        """New tools are defined in place, so that the start of the prompt stays as the engine cached it."""
        return (Message("system", tools=self.defined),) if self.defined else ()


_ITEM = msgspec.json.Decoder(_Item)


def read_update(data: bytes) -> ConfigurationUpdate:
    item = jsontext.read_part(_ITEM, data)
    tools = item.tools or _ToolUpdate()
    entries = [*tools.add, *(tools.replace or ())]
    defined = read_tools([entry.definition for entry in entries if entry.definition], "tools.add")
    turned_off = [reference.selector for reference in tools.remove] if tools.replace is None else [_Selector()]
    turned_on = [entry.reference.selector for entry in entries if entry.reference]
    turned_on += [_Selector(tool.namespace, tool.name) for tool in defined]
    return ConfigurationUpdate(
        effort=item.reasoning.effort if item.reasoning else None,
        format=item.text.format if item.text else None,
        defined=defined,
        switches=dict.fromkeys(turned_off, False) | dict.fromkeys(turned_on, True),
    )


@dataclass(slots=True)
class Configuration:
    """What updates can change in a request."""

    effort: fields.AnyEffort | None
    format: TextFormat | None
    tools: tuple[Tool, ...]
    messages: list[Message]

    def updated(self, updates: Sequence[ConfigurationUpdate]) -> Configuration:
        """Each setting comes from the last update that names it."""
        switches = _ToolSwitches(updates)
        return Configuration(
            effort=next((update.effort for update in reversed(updates) if update.effort), self.effort),
            format=next((update.format for update in reversed(updates) if update.format), self.format),
            tools=switches.available(self.tools),
            messages=list(switches.with_available_tools(self.messages)),
        )


class _Switch(NamedTuple):
    order: int
    is_on: bool


class _ToolSwitches:
    """Which tools are left after all updates. The last switch that selects a tool decides."""

    def __init__(self, updates: Sequence[ConfigurationUpdate]) -> None:
        switches = [switch for update in updates for switch in update.switches.items()]
        self._last = {selector: _Switch(order, is_on) for order, (selector, is_on) in enumerate(switches)}

    def available(self, tools: tuple[Tool, ...]) -> tuple[Tool, ...]:
        return tuple(filter(self._is_available, tools))

    def with_available_tools(self, messages: list[Message]) -> Iterable[Message]:
        for message in messages:
            if not message.tools:
                yield message
                continue
            tools = self.available(message.tools)
            # A message that did nothing but define tools goes with them.
            if tools or message.content:
                yield replace(message, tools=tools)

    def _is_available(self, tool: Tool) -> bool:
        selectors = _Selector(), _Selector(tool.namespace), _Selector(tool.namespace, tool.name)
        switches = [self._last[selector] for selector in selectors if selector in self._last]
        return max(switches).is_on if switches else True
