"""Watches the raw output of a strict call for the two ways in which an engine's grammar lets us down."""

import re

from seekgate_rewriters.constraints.markup import TaggedArguments
from seekgate_rewriters.families.dialect import OutputDialect
from seekgate_rewriters.generation.step import Halt

MAX_PADDING = 2000
_PADDING = re.compile(rf"(?<!\s)\s{{{MAX_PADDING}}}")


class GrammarGuard:
    """Holds the output until it begins as arguments do, and ends JSON arguments at a long run of whitespace."""

    def __init__(self, dialect: OutputDialect) -> None:
        self.halt: Halt | None = None
        self.has_begun = False
        """The output began as its grammar says, so the call may go to the client."""
        self._starts = _starts_of_arguments(dialect)
        # A raw string may hold any amount of whitespace, and its grammar allows none elsewhere.
        self._limits_padding = not isinstance(dialect.arguments, TaggedArguments)
        self._held: list[str] = []
        self._head = ""
        self._padding = ""

    def feed(self, piece: str) -> list[str]:
        """The pieces that the parser may now read."""
        if self._limits_padding:
            piece = self._up_to_padding(piece)
        if self.has_begun:
            return [piece]
        self._held.append(piece)
        self._head = (self._head + piece).lstrip()
        if self._head.startswith(self._starts):
            self.has_begun = True
            return self._held
        if self.halt or not any(start.startswith(self._head) for start in self._starts):
            self.halt = "ignored_grammar"
        return []

    def _up_to_padding(self, piece: str) -> str:
        text = self._padding + piece
        if padding := _PADDING.search(text):
            self.halt = "padding"
            return text[len(self._padding) : padding.end()]
        self._padding = text[len(text.rstrip()) :]
        return piece


def _starts_of_arguments(dialect: OutputDialect) -> tuple[str, ...]:
    markup = dialect.arguments
    if not isinstance(markup, TaggedArguments):
        return ("{",)
    openers = (markup.string_opener, markup.json_opener, "".join(dialect.close_call()))
    return tuple(opener.partition("{key}")[0].strip() for opener in openers)
