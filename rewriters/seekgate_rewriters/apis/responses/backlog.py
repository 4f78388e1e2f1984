"""Keeps a long answer's log probabilities from holding up other requests.

A stream repeats them in four events once the answer is complete, and they can run to tens of megabytes. So each event
is encoded with a gap in their place, which is filled from the runs that are already encoded, a piece at a time.
"""

from collections import deque
from collections.abc import Iterator

from msgspec import Raw

NO_LOGPROBS = Raw(b"[]")
# JSON can hold this byte only as an escape.
_GAP = b"\0"
_PIECE_BYTES = 256 << 10


class Backlog:
    """The bytes of a reply that are still to be sent, in order."""

    def __init__(self) -> None:
        self.waiting: deque[bytes] = deque()
        self.unfilled: deque[list[bytes]] = deque()
        """The runs for each gap that has not yet come back through `add`."""

    def gap_for(self, runs: list[bytes]) -> Raw:
        """What to encode in place of an array of log probabilities."""
        if not runs:
            return NO_LOGPROBS
        self.unfilled.append(runs)
        return Raw(b"[%b]" % _GAP)

    def add(self, data: bytes) -> None:
        """Takes all that is encoded, in the order in which its gaps were asked for."""
        before_gaps, *after_each_gap = data.split(_GAP)
        self.waiting.append(before_gaps)
        for after in after_each_gap:
            first, *others = self.unfilled.popleft()
            self.waiting.append(first)
            for run in others:
                self.waiting += b",", run
            self.waiting.append(after)

    def take_piece(self) -> bytes:
        taken: list[bytes] = []
        size = 0
        while self.waiting and size < _PIECE_BYTES:
            taken.append(self.waiting.popleft())
            size += len(taken[-1])
        return b"".join(taken)

    def take_all(self) -> Iterator[bytes]:
        while self.waiting:
            yield self.take_piece()
