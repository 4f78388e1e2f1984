"""Calls that are held back until what follows shows whether the model meant them."""

from enum import Enum, auto
from itertools import groupby

from seekgate_rewriters.types.events import Arguments, Event, Text


class Cause(Enum):
    """Why a call is in doubt."""

    IN_REASONING = auto()  # it is a draft if more reasoning follows
    IN_CODE = auto()  # it is a quotation if the inline code or the fence closes after it
    NO_NAME = auto()  # it is text unless a name turns up in its envelope


class Doubt:
    """Both readings of the output since a doubtful call began: as text, and as events."""

    def __init__(self, cause: Cause) -> None:
        self.cause = cause
        self.events: list[Event] = []
        self.length = 0
        self._text: list[str] = []
        self._body_start = 0
        self._first_event = 0

    @property
    def text(self) -> str:
        return "".join(self._text)

    def joined_events(self) -> list[Event]:
        """The events with neighbouring pieces joined, so that a long wait does not end in a long burst."""
        joined: list[Event] = []
        for kind, run in groupby(self.events, type):
            if kind is Arguments or kind is Text:
                joined.append(kind("".join(piece.text for piece in run if isinstance(piece, Arguments | Text))))
            else:
                joined += run
        return joined

    def add_text(self, text: str) -> None:
        self._text.append(text)
        self.length += len(text)

    def begin_call(self, opener: str) -> None:
        self.add_text(opener)
        self._body_start = len(self._text)
        self._first_event = len(self.events)

    def take_call_body(self) -> str:
        """Removes the text that came after the last call's opener."""
        body = "".join(self._text[self._body_start :])
        del self._text[self._body_start :]
        return body

    def take_call_events(self) -> list[Event]:
        """Removes the last call's events."""
        events = self.events[self._first_event :]
        del self.events[self._first_event :]
        return events
