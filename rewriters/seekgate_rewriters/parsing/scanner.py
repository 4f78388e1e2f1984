"""Cuts text that arrives in pieces into tokens and the text between them."""

import re
from abc import ABC, abstractmethod
from functools import cache

from seekgate_rewriters.parsing.lexicon import Lexeme, Lexicon, NoToken
from seekgate_rewriters.types.events import Event
from seekgate_rewriters.types.marker import Marker

_UNDECIDED = NoToken.UNDECIDED


class Scanner(ABC):
    """The loop under the parser. A subclass acts on text and tokens, and sets the lexicon for what follows."""

    def __init__(self, lexicon: Lexicon, control_tokens: frozenset[str]) -> None:
        self._lexicon = lexicon
        self._read = Lexicon.read
        self._events: list[Event] = []
        self._held = ""
        self._to_rescan: str | None = None
        self._control_tokens = control_tokens
        # Offsets count characters from the start of the output.
        self._length = 0
        self._token_offset = 0
        self._marker_offsets: set[int] = set()

    def feed(self, text: str) -> list[Event]:
        """Takes the next piece of output, and gives the events that it settles."""
        if type(text) is Marker:
            self._marker_offsets.add(self._length)
        self._length += len(text)
        text = self._held + text
        self._held = ""
        self._events = []
        done = 0
        searched = 0
        while candidate := self._lexicon.find_candidate(text, searched):
            at = candidate.start()
            found = self._read(self._lexicon, text, at)
            if found is _UNDECIDED:
                self._held = text[at:]
                text = text[:at]
                break
            searched = at + 1
            if type(found) is not Lexeme:
                continue
            if done < at:
                self._on_text(text[done:at])
                done = at
            self._token_offset = self._length - len(text) + at
            if self._on_token(found):
                done = at + len(found.text)
                searched = done
            elif self._to_rescan is not None:
                # Only the part that came in earlier pieces has to be put back.
                earlier = max(len(self._to_rescan) - at, 0)
                text = self._to_rescan[:earlier] + text
                done = at + earlier - len(self._to_rescan)
                searched = done
                self._to_rescan = None
        if rest := text[done:]:
            self._on_text(rest)
        return self._events

    @abstractmethod
    def _on_text(self, text: str) -> None:
        """Acts on text that holds no token."""

    @abstractmethod
    def _on_token(self, lexeme: Lexeme) -> bool:
        """Acts on a token. False leaves its first character as text, or goes back over `_to_rescan` if that is set."""

    def _scan_rest(self) -> None:
        """Scans what is held or to be rescanned, now that no more can follow, and adds to the events."""
        self._read = Lexicon.read_final
        self._held = (self._to_rescan or "") + self._held
        self._to_rescan = None
        if self._held:
            earlier = self._events
            self._events = earlier + self.feed("")

    def _drop_held(self) -> None:
        self._length -= len(self._held)
        self._held = ""

    def _is_spelled(self, lexeme: Lexeme) -> bool:
        """Whether the current token, or what it looks ahead to, has a control token in ordinary tokens."""
        return not self._marker_offsets.issuperset(self._spelling_offsets(lexeme))

    def _is_real(self, lexeme: Lexeme) -> bool:
        """Whether the current token has control tokens, and all are real."""
        offsets = self._spelling_offsets(lexeme)
        return bool(offsets) and self._marker_offsets.issuperset(offsets)

    def _spelling_offsets(self, lexeme: Lexeme) -> list[int]:
        if not self._control_tokens:
            return []
        spellings = _any_of(self._control_tokens).finditer(lexeme.text + lexeme.groups.get("ahead", ""))
        return [self._token_offset + spelling.start() for spelling in spellings]


@cache
def _any_of(control_tokens: frozenset[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(control_tokens, key=len, reverse=True))))
