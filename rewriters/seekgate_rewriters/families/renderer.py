"""What every format provides, and the parts that they share."""

import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from seekgate_rewriters import jsontext
from seekgate_rewriters.parsing.patterns import CallSyntax, compile_states
from seekgate_rewriters.types.conversation import Conversation, OutputSchema, Tool
from seekgate_rewriters.types.marker import EOS, OUTPUT_MARKERS, Marker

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
    late_system: LateSystem
    has_developer_role: bool = False
    has_reminder_role: bool = False
    namespace_separator: str = "__"
    end_of_turn: str = EOS
    runs_template: bool = False
    """Laying out takes as long as the checkpoint's own program does, and no cache shortens it."""

    @property
    @abstractmethod
    def markers(self) -> tuple[Marker, ...]:
        """The markers that the tokenizer must hold as tokens."""

    @property
    @abstractmethod
    def call_syntax(self) -> CallSyntax | None:
        """How the model writes calls, if it can."""

    @abstractmethod
    def lay_out(self, conversation: Conversation) -> Layout: ...

    @abstractmethod
    def describe_tools(self, tools: tuple[Tool, ...]) -> list[str]:
        """The section that follows the system text."""

    @abstractmethod
    def open_calls(self) -> list[str]:
        """A prefill after which only a call can follow."""

    @abstractmethod
    def open_call(self, name: str | None) -> list[str]:
        """What follows `open_calls`: up to the arguments of the named tool, or up to a name."""

    def compile_grammar(self) -> None:
        compile_states(self.call_syntax, self.end_of_turn)

    def output_markers(self, control_tokens: Collection[str]) -> list[str]:
        """The tokens that the parser needs the engine to leave in the text."""
        return [str(marker) for marker in OUTPUT_MARKERS if marker in (self.markers or control_tokens)]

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
