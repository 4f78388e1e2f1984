"""What every format provides, and the parts that they share."""

import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from seekgate_rewriters import jsontext
from seekgate_rewriters.families.dialect import OutputDialect
from seekgate_rewriters.types.conversation import Conversation, OutputSchema, Tool
from seekgate_rewriters.types.marker import Marker

# A function and its arguments, which give a list of pieces. Blocks are cached and encoded one by one, so wherever
# two meet, at least one side must be a marker.
Block = tuple[Any, ...]

# Where a system message that follows other messages may stand:
# "top": it joins the first. "anywhere": it stays. "after_assistant": it stays there, and is otherwise user text.
# "nowhere": it is always user text.
LateSystem = Literal["top", "anywhere", "after_assistant", "nowhere"]


class Layout(NamedTuple):
    blocks: list[Block]
    opening: list[str]
    """The pieces that open the model's turn. A prefill is encoded together with them."""
    start: Literal["reasoning", "content", "undecided"]
    """What the model writes first. Undecided: it writes `<think>` itself."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Renderer(ABC):
    """Lays a normalised conversation out as one family's prompt."""

    dialect: OutputDialect
    late_system: LateSystem
    has_developer_role: bool = False
    has_reminder_role: bool = False
    namespace_separator: str = "__"
    runs_template: bool = False
    """Laying out takes as long as the checkpoint's own program does, and no cache shortens it."""

    @property
    @abstractmethod
    def markers(self) -> tuple[Marker, ...]:
        """The markers that the tokenizer must hold as tokens."""

    @abstractmethod
    def lay_out(self, conversation: Conversation) -> Layout: ...

    @abstractmethod
    def describe_tools(self, tools: tuple[Tool, ...]) -> list[str]:
        """The section that follows the system text."""

    def output_markers(self, control_tokens: Collection[str]) -> list[str]:
        """The tokens that the parser needs the engine to leave in the text."""
        return [marker for marker in self.dialect.preserved_tokens if marker in (self.markers or control_tokens)]

    def describe_schema(self, schema: OutputSchema) -> str:
        return "\n\n## Response Format:\n\nYou MUST strictly adhere to the following schema to reply:\n" + (
            schema.json or '{"type": "json_object"}'
        )

    def sections(self, tools: tuple[Tool, ...], schema: OutputSchema | None) -> list[str]:
        return [*(self.describe_tools(tools) if tools else ()), self.describe_schema(schema) if schema else ""]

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


def render(block: Block) -> list[str]:
    pieces: list[str] = block[0](*block[1:])
    return pieces


def together(*blocks: Block) -> list[str]:
    """The block function for blocks whose text meets."""
    return [piece for block in blocks for piece in render(block)]


def joined(separator: str, groups: Iterable[list[str]]) -> list[str]:
    pieces: list[str] = []
    for group in groups:
        pieces += (separator, *group)
    return pieces[1:]
