"""What a family's models write: their reasoning markers, end tokens and call markup."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from seekgate_rewriters.constraints.markup import JsonArguments, TaggedArguments
from seekgate_rewriters.parsing.compiled import CompiledSyntax
from seekgate_rewriters.parsing.parser import Parser, Start
from seekgate_rewriters.parsing.syntax import Syntax
from seekgate_rewriters.types.conversation import Tool
from seekgate_rewriters.types.marker import split_markers


@dataclass(frozen=True, kw_only=True)
class Prefills:
    """The markup as the model was trained to spell it. `OutputDialect` has a method for each, which says what it is."""

    open_reasoning: str
    close_reasoning: str
    open_answer: str = ""
    close_answer: str = ""
    open_calls: str = ""
    before_name: str = ""
    after_name: str = ""
    """`{number}` stands for the call's number."""
    close_call: str = ""
    between_calls: str = ""


@dataclass(frozen=True, eq=False, kw_only=True)
class OutputDialect:
    """One family's output markup: how to read it, and how to write the parts of it that steer the model."""

    name: str
    """What the `output_grammar` setting calls it."""
    syntax: Syntax
    prefills: Prefills
    end_tokens: tuple[str, ...]
    """The tokens that end a turn."""
    preserved_tokens: tuple[str, ...]
    """The markers that an engine must leave in the text, where the tokenizer has them."""
    reasoning_stop: str
    """The marker that ends the reasoning."""
    arguments: JsonArguments | TaggedArguments | None
    """How a call's arguments are spelled. None: no grammar can hold them to a schema."""
    has_parallel_calls: bool = True

    @property
    def has_calls(self) -> bool:
        return self.syntax.calls is not None

    def parser(self, tools: Mapping[str, Tool], start: Start, control_tokens: frozenset[str] = frozenset()) -> Parser:
        """`tools` is keyed by the names that the model writes. With none, nothing is a call."""
        return Parser(self._compiled if tools else self._compiled_without_calls, tools, start, control_tokens)

    def compile(self) -> None:
        """Does at start-up what would otherwise pause every stream at the first ordinary call."""
        self._compiled.compile()
        self._compiled_without_calls.compile()

    def opens_reasoning(self, prompt_end: str) -> bool:
        """Whether a prompt that ends in this text leaves the model inside its reasoning."""
        return prompt_end.rstrip().endswith(self.prefills.open_reasoning.rstrip())

    def open_reasoning(self) -> list[str]:
        """What a model that starts its own reasoning writes first."""
        return self._pieces(self.prefills.open_reasoning)

    def close_reasoning(self) -> list[str]:
        """What follows the reasoning, up to where `open_answer` or `open_calls` can follow."""
        return self._pieces(self.prefills.close_reasoning)

    def open_answer(self) -> list[str]:
        """What comes before the answer's text."""
        return self._pieces(self.prefills.open_answer)

    def close_answer(self) -> list[str]:
        """What comes between the answer's text and `open_calls`."""
        return self._pieces(self.prefills.close_answer)

    def open_calls(self) -> list[str]:
        """A prefill after which only a call can follow."""
        return self._pieces(self.prefills.open_calls)

    def open_call(self, name: str | None, number: int = 0) -> list[str]:
        """What follows `open_calls` or `between_calls`: up to the arguments of the named tool, or up to a name.

        `number` counts the calls that the conversation already holds.
        """
        before = self._pieces(self.prefills.before_name)
        if name is None:
            return before
        return [*before, name, *self._pieces(self.prefills.after_name.replace("{number}", str(number)))]

    def close_call(self) -> list[str]:
        """What follows the JSON object, or the last argument's closer."""
        return self._pieces(self.prefills.close_call)

    def between_calls(self) -> list[str]:
        """What comes between one call's `close_call` and the next one's `open_call`."""
        return self._pieces(self.prefills.between_calls)

    def _pieces(self, markup: str) -> list[str]:
        return split_markers(self._marker, markup)

    @cached_property
    def _marker(self) -> re.Pattern[str]:
        return re.compile(f"({'|'.join(map(re.escape, self.preserved_tokens))})")

    @cached_property
    def _compiled(self) -> CompiledSyntax:
        return CompiledSyntax(self.syntax, self.end_tokens)

    @cached_property
    def _compiled_without_calls(self) -> CompiledSyntax:
        return CompiledSyntax(replace(self.syntax, calls=None), self.end_tokens)
