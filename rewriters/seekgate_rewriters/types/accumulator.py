"""A whole reply, as a fold over the event stream."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from seekgate_rewriters.types.events import (
    Arguments,
    CallEnd,
    CallStart,
    Event,
    Finish,
    Logprob,
    Reasoning,
    Text,
    unique_id,
)
from seekgate_rewriters.types.logprobs import encode_logprobs

PartKind = Literal["reasoning", "text", "call"]
# What Python needs for a bytes object and its place in a list.
_RUN_OVERHEAD = 64


@dataclass(slots=True)
class Part:
    """A run of reasoning, a run of text, or one call with its arguments."""

    kind: PartKind
    call: CallStart = CallStart("")  # noqa: RUF009 (immutable)
    id: str = field(default_factory=unique_id)
    utf8: bytearray = field(default_factory=bytearray)
    """The text so far. A string for each token would take many times the memory."""
    encoded_logprobs: list[bytes] = field(default_factory=list)
    """For `logprob_array`: one run for each piece that has any."""
    cut_off: bool = False

    @property
    def text(self) -> str:
        return self.utf8.decode()


class ResponseAccumulator:
    """Collects one choice's events into parts. A stream writer follows along through the three hooks."""

    def __init__(self) -> None:
        self.parts: list[Part] = []
        self.finish = Finish("stop")
        self.logprob_bytes = 0
        """The memory that the parts' log probabilities take."""
        self._open: Part | None = None

    def add(self, events: Iterable[Event]) -> None:
        for event in events:
            if type(event) is Reasoning:
                self._extend("reasoning", event.text)
            elif type(event) is Text:
                self._extend("text", event.text, event.logprobs)
            elif type(event) is Arguments:
                self._extend("call", event.text)
            elif type(event) is CallStart:
                self._begin(Part("call", event, event.id))
            elif type(event) is CallEnd:
                self.parts[-1].cut_off = event.outcome == "cut_off"
                self._end()
            elif type(event) is Finish:
                self.finish = event
                self._end()

    def joined(self, kind: PartKind) -> str:
        return "".join(part.text for part in self.parts if part.kind == kind)

    def opened(self, part: Part) -> None:
        """`part` has become the last of `parts`."""

    def grew(self, part: Part, text: str, logprobs: tuple[Logprob, ...]) -> None:
        """`text` has been added to `part`."""

    def closed(self, part: Part) -> None:
        """`part` is complete."""

    def _extend(self, kind: PartKind, text: str, logprobs: tuple[Logprob, ...] = ()) -> None:
        part = self._open
        if part is None or part.kind != kind:
            part = self._begin(Part(kind))
        part.utf8 += text.encode()
        if logprobs:
            run = encode_logprobs(logprobs)
            part.encoded_logprobs.append(run)
            self.logprob_bytes += len(run) + _RUN_OVERHEAD
        self.grew(part, text, logprobs)

    def _begin(self, part: Part) -> Part:
        self._end()
        self._open = part
        self.parts.append(part)
        self.opened(part)
        return part

    def _end(self) -> None:
        if self._open is not None:
            self.closed(self._open)
            self._open = None
