"""Finds out which of a state's tokens, if any, the text at some place is."""

import re
from collections.abc import Mapping
from enum import Enum, auto
from functools import lru_cache

import msgspec
import regex

from seekgate_rewriters.parsing.states import Token

# A stream brings the same few line feeds, quotes and tags over and over, so the answers for short texts are kept.
_SHORT_TEXT = 128
_KEPT_ANSWERS = 256


class Lexeme(msgspec.Struct, frozen=True, gc=False):
    """A token as the model spelled it."""

    token: Token
    text: str
    groups: Mapping[str, str]
    """The pattern's named groups that matched."""


class NoToken(Enum):
    """Why there is no token at a place."""

    TEXT = auto()
    UNDECIDED = auto()  # the text ends too soon to tell


_UNDECIDED = NoToken.UNDECIDED


class Lexicon:
    """One state's tokens, compiled. `find_candidate` searches for a character that one of them can begin with."""

    def __init__(self, first: str, patterns: dict[Token, str]) -> None:
        self.find_candidate = re.compile(first).search
        self._tokens = tuple(patterns)
        choice = "|".join(f"(?P<{token}>{pattern})" for token, pattern in patterns.items())
        self._pattern = regex.compile(f"(?={choice})", regex.DOTALL)
        self._read_short = lru_cache(_KEPT_ANSWERS)(self._read_open)

    def read(self, text: str, at: int) -> Lexeme | NoToken:
        """What stands at a place in a text that may go on. More text never changes an answer but `UNDECIDED`."""
        # Try the shortest texts that could settle it, since those recur: two characters, then up to each `>`.
        end = at + 2
        limit = at + _SHORT_TEXT
        while (found := self._read_short(text[at:end])) is _UNDECIDED and end < len(text):
            end = text.find(">", end, limit) + 1 or len(text)
            if end > limit:
                return self._read_open(text, at)
        return found

    def read_final(self, text: str, at: int) -> Lexeme | NoToken:
        """What stands at a place in a text that has ended."""
        # By default `regex` gives up the interpreter's lock, and a busy thread would keep it for milliseconds.
        match = self._pattern.match(text, at, concurrent=False)
        if match is None:
            return NoToken.TEXT
        groups = {name: value for name, value in match.groupdict().items() if value is not None}
        # `lastgroup` goes wrong where several tokens have an inner group of the same name.
        token = next(token for token in self._tokens if token in groups)
        return Lexeme(token, groups[token], groups)

    def _read_open(self, text: str, at: int = 0) -> Lexeme | NoToken:
        # The pattern is a lookahead, so `fullmatch` never succeeds. It is partial exactly when the pattern has
        # reached the end of the text, that is, when more text could change what `match` finds.
        if self._pattern.fullmatch(text, at, partial=True, concurrent=False):
            return NoToken.UNDECIDED
        return self.read_final(text, at)
