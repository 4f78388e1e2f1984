"""Cuts text that arrives in pieces into tokens and the text between them."""

import re
from abc import ABC, abstractmethod
from functools import cache

import regex

from seekgate_rewriters.parsing.grammar import Lexicon
from seekgate_rewriters.parsing.states import Token
from seekgate_rewriters.types.events import Event
from seekgate_rewriters.types.marker import Marker

Match = regex.Match[str]


class Scanner(ABC):
    """The loop under the parser. A subclass acts on text and tokens, and sets the lexicon for what follows."""

    def __init__(self, lexicon: Lexicon, control_tokens: frozenset[str]) -> None:
        self._lexicon = lexicon
        self._events: list[Event] = []
        self._held = ""
        self._more_may_follow = True
        self._to_rescan: str | None = None
        self._control_tokens = control_tokens
        self._length = 0
        self._marker_offsets: set[int] = set()

    def feed(self, text: str) -> list[Event]:
        """Takes the next piece of output, and gives the events that it settles."""
        if type(text) is Marker:
            self._marker_offsets.add(self._length)
        self._length += len(text)
        text = self._held + text
        self._held = ""
        done = 0
        searched = 0
        while candidate := self._lexicon.find_candidate(text, searched):
            at = candidate.start()
            # By default `regex` gives up the interpreter's lock, and a busy thread would keep it for milliseconds.
            if self._more_may_follow and self._lexicon.needs_more(text, at, partial=True, concurrent=False):
                self._held = text[at:]
                text = text[:at]
                break
            searched = at + 1
            match = self._lexicon.match(text, at, concurrent=False)
            if match is None:
                continue
            if done < at:
                self._on_text(text[done:at])
                done = at
            token = self._lexicon.token_of(match)
            if self._on_token(token, match):
                done = match.end(token)
                searched = done
            elif self._to_rescan is not None:
                # Only the part that came in earlier pieces has to be put back.
                earlier = max(len(self._to_rescan) - at, 0)
                text = self._to_rescan[:earlier] + text
                done = at + earlier - len(self._to_rescan)
                searched = done
                self._to_rescan = None
        if done < len(text):
            self._on_text(text[done:])
        events = self._events
        self._events = []
        return events

    @abstractmethod
    def _on_text(self, text: str) -> None:
        """Acts on text that holds no token."""

    @abstractmethod
    def _on_token(self, token: Token, match: Match) -> bool:
        """Acts on a token. False leaves its first character as text, or goes back over `_to_rescan` if that is set."""

    def _markers_in(self, token: Token, match: Match) -> list[bool]:
        """For each control token in a match and in what it looks ahead to: whether it is real, or only spelled."""
        if not self._control_tokens:
            return []
        end = match.end("ahead") if match.groupdict().get("ahead") else match.end(token)
        offset = self._length - len(match.string)
        spellings = _any_marker(self._control_tokens).finditer(match.string, match.start(), end)
        return [offset + spelling.start() in self._marker_offsets for spelling in spellings]


@cache
def _any_marker(control_tokens: frozenset[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(control_tokens, key=len, reverse=True))))
