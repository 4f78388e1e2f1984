"""Puts each token's log probability on the text that it became. Reasoning, markup and calls get none."""

from collections import deque
from itertools import groupby

import msgspec

from seekgate_rewriters.types.events import Event, Logprob, Text

# The most characters that tokens with no spelling of their own, such as the bytes of emoji, can stand for in a row.
_MAX_UNSPELLED = 64


def split_by_token(text: str, tokens: list[Logprob]) -> list[str]:
    """Each token's share of `text`.

    Engines list the end token but leave it out of the text, and have no spelling for part of a character. Text that
    no token spells goes to the token before the next one that is found.
    """
    starts: list[int | None] = []
    position = 0
    for token in tokens:
        found = text.find(token.token, position, position + _MAX_UNSPELLED + len(token.token))
        if token.token and found >= 0:
            starts.append(found)
            position = found + len(token.token)
        else:
            starts.append(None)
    # The end token must not take the character that the tokens before it spelled in parts.
    last = tokens[-1].token
    if len(tokens) > 1 and starts[-1] is None and last and "\ufffd" not in last:
        starts[-1] = len(text)
    shares: list[str] = []
    position = 0
    for token, start, next_start in zip(tokens, starts, [*starts[1:], len(text)], strict=True):
        own_end = position if start is None else start + len(token.token)
        end = own_end if next_start is None else next_start
        shares.append(text[position:end])
        position = end
    return shares


class _PlacedToken(msgspec.Struct, gc=False):
    start: int
    end: int
    logprob: Logprob


class ContentLogprobs:
    """Follows an output token by token, and finds in it the text of each `Text` event."""

    def __init__(self) -> None:
        self._tokens: deque[_PlacedToken] = deque()
        self._length = 0
        self._unplaced: list[str] = []
        """The end of the output, from where text could still come."""
        self._is_in_text = False

    def add(self, text: str, logprob: Logprob) -> None:
        self._tokens.append(_PlacedToken(self._length, self._length + len(text), logprob))
        self._length += len(text)
        self._unplaced.append(text)

    def attach(self, events: list[Event], held_length: int) -> list[Event]:
        """`held_length` is how many characters at the end of the output are not yet part of any event."""
        if not events:
            return events
        attached: list[Event] = []
        for kind, run in groupby(events, type):
            if kind is Text:
                text = "".join([event.text for event in run if type(event) is Text])
                attached.append(Text(text, self._claim(text, held_length)))
            else:
                attached += run
            self._is_in_text = kind is Text
        if not self._is_in_text:
            self._forget_all_but(held_length)
        return attached

    def _claim(self, text: str, held_length: int) -> tuple[Logprob, ...]:
        unplaced = "".join(self._unplaced)
        follows_on = self._is_in_text and unplaced.startswith(text)
        offset = 0 if follows_on else max(unplaced.rfind(text, 0, len(unplaced) - held_length), 0)
        self._unplaced = [unplaced[offset + len(text) :]]
        start = self._length - len(unplaced) + offset
        claimed: list[Logprob] = []
        while self._tokens and self._tokens[0].start < start + len(text):
            token = self._tokens.popleft()
            # The first bytes of a character have a place but no length.
            if token.end > start or token.start == start:
                claimed.append(token.logprob)
        return tuple(claimed)

    def _forget_all_but(self, held_length: int) -> None:
        unplaced = "".join(self._unplaced)
        self._unplaced = [unplaced[max(len(unplaced) - held_length, 0) :]]
        while self._tokens and self._tokens[0].end < self._length - held_length:
            self._tokens.popleft()
