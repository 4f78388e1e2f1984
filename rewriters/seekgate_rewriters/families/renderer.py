"""What every prompt format provides, and the parts that they share."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Literal

import msgspec

from seekgate_rewriters import jsontext
from seekgate_rewriters.families.dialect import OutputDialect
from seekgate_rewriters.types.conversation import Conversation, OutputSchema, Tool
from seekgate_rewriters.types.marker import Marker
from seekgate_rewriters.types.request import Request
from seekgate_rewriters.types.rewrite import Rewrite

# Where a system message that follows other messages may stand:
# "top": it joins the first. "anywhere": it stays. "after_assistant": it stays there, and is otherwise user text.
# "nowhere": it is always user text.
LateSystem = Literal["top", "anywhere", "after_assistant", "nowhere"]


class RenderUnit(msgspec.Struct, frozen=True, gc=False, array_like=True):
    """A stretch of the prompt, as a call that has not been made yet. It is the key under which its ids are cached.

    Units are encoded one by one, so wherever two meet, at least one side must be a marker.
    """

    function: Callable[..., list[str]]
    arguments: tuple[object, ...]

    def render(self) -> list[str]:
        return self.function(*self.arguments)


def unit[*Arguments](function: Callable[[*Arguments], list[str]], *arguments: *Arguments) -> RenderUnit:
    """The pieces must depend on nothing but the function and its arguments, which must be hashable."""
    return RenderUnit(function, arguments)


class Layout(msgspec.Struct, frozen=True):
    """A conversation's prompt, before any of it is rendered."""

    units: list[RenderUnit]
    opening: list[str]
    """The pieces that open the model's turn. A prefill is encoded together with them."""
    start: Literal["reasoning", "content", "undecided"]
    """What the model writes first. Undecided: it opens its reasoning itself, if it reasons."""
    rewrites: frozenset[Rewrite] = frozenset()
    """What the renderer itself had to change."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Renderer(ABC):
    """Lays a normalised conversation out as one family's prompt."""

    dialect: OutputDialect
    late_system: LateSystem
    has_developer_role: bool = False
    has_reminder_role: bool = False
    namespace_separator: str = "__"
    lists_tools: bool = False
    """It has a place of its own for the tools, so they need no system message to follow."""

    @property
    @abstractmethod
    def markers(self) -> tuple[Marker, ...]:
        """The markers that the tokenizer must hold as tokens."""

    @abstractmethod
    def lay_out(self, conversation: Conversation) -> Layout: ...

    @abstractmethod
    def tools_section(self, tools: tuple[Tool, ...]) -> list[str]:
        """What follows the system text when there are tools."""

    def is_slow_for(self, request: Request) -> bool:
        """Whether laying it out may run the checkpoint's template on all of it, which no cache shortens."""
        return False

    def work_of(self, stretch: RenderUnit) -> int:
        """What rendering it costs beyond its text, as the bytes that could be tokenized in that time."""
        return 0

    def schema_section(self, schema: OutputSchema) -> str:
        """What follows the system text and the tools when the answer must be JSON."""
        if schema.json is None:
            return "\n\nReply with one JSON object and nothing else."
        return f"\n\nReply with JSON that fits this schema, and nothing else:\n{schema.json}"

    def loaded_tools_section(self, tools: Iterable[Tool]) -> str:
        """What defines tools in the middle of a conversation."""
        return f"\n\nThese tools can now be called too:\n{self.define_all(tools)}"

    def fill_in_middle(self, prefix: str, suffix: str) -> list[str] | None:
        """The pieces that ask for the text between the two, or None if the family has no such form."""
        return None

    def output_markers(self, control_tokens: Collection[str]) -> list[str]:
        """The tokens that the parser needs the engine to leave in the text."""
        return [marker for marker in self.dialect.preserved_tokens if marker in (self.markers or control_tokens)]

    def sections(self, tools: tuple[Tool, ...], schema: OutputSchema | None) -> list[str]:
        pieces = self.tools_section(tools) if tools else []
        if schema:
            purpose = f"\n\n{schema.description}" if schema.description else ""
            pieces = [*pieces, self.schema_section(schema) + purpose]
        return pieces

    def qualify(self, namespace: str, name: str) -> str:
        return f"{namespace}{self.namespace_separator}{name}" if namespace else name

    def define(self, tool: Tool) -> str:
        """The tool's JSON as the model sees it."""
        if not tool.namespace:
            return tool.definition
        function = json.loads(tool.definition) | {"name": self.qualify(tool.namespace, tool.name)}
        if tool.namespace_description:
            function["description"] = f"{tool.namespace_description}\n{function.get('description') or ''}"
        return jsontext.dumps(function)

    def define_all(self, tools: Iterable[Tool]) -> str:
        return "\n".join(map(self.define, tools))


def render_all(*units: RenderUnit) -> list[str]:
    """The pieces of these units. As a unit's function, it makes one unit of those whose text meets."""
    return [piece for each in units for piece in each.render()]


def joined(separator: str, groups: Iterable[list[str]]) -> list[str]:
    pieces: list[str] = []
    for group in groups:
        pieces += (separator, *group)
    return pieces[1:]
