"""Token ids to text, for a route on which the engine does not detokenize."""

from bisect import bisect_left, bisect_right
from codecs import utf_8_decode
from collections.abc import Iterable
from itertools import accumulate

from seekgate_rewriters.families.dialect import OutputDialect
from seekgate_rewriters.prompt.tokenizer import Tokenizer
from seekgate_rewriters.types.marker import Marker


class TokenDecoder:
    """Decodes one output as its ids arrive.

    A token that ends inside a character waits as a whole for the rest of it, as it does in the engines' own decoders.
    """

    def __init__(self, tokenizer: Tokenizer, dialect: OutputDialect) -> None:
        control_ids = tokenizer.control_ids
        spellings = (*dialect.preserved_tokens, *dialect.end_tokens)
        self.markers = {control_ids[text]: Marker(text) for text in spellings if text in control_ids}
        self._token_bytes = tokenizer.token_bytes
        self._undecoded = bytearray()

    def decode(self, ids: list[int]) -> list[str]:
        """Each of the dialect's markers as a `Marker`, and the runs of text between them."""
        pieces: list[str] = []
        undecoded = self._undecoded
        for token_id in ids:
            if token_id not in self.markers:
                undecoded += self._token_bytes(token_id)
                continue
            if undecoded:
                pieces.append(undecoded.decode(errors="replace"))
                undecoded.clear()
            pieces.append(self.markers[token_id])
        text, length = utf_8_decode(undecoded, "replace", False)
        if length < len(undecoded):
            text, length = utf_8_decode(undecoded[: self._token_start(length, ids)], "replace", False)
        if text:
            pieces.append(text)
            del undecoded[:length]
        return pieces

    def _token_start(self, position: int, newest_ids: list[int]) -> int:
        """Where the token begins that holds this undecoded byte. 0 if it came before `newest_ids`."""
        start = len(self._undecoded)
        for token_id in reversed(newest_ids):
            start -= len(self._token_bytes(token_id))
            if start <= position:
                return start
        return 0


def count_tokens_of(text: str, ids: Iterable[int], tokenizer: Tokenizer) -> int | None:
    """How many of `ids` have a part in `text`. None if they do not spell it in one run."""
    tokens = list(map(tokenizer.token_bytes, ids))
    wanted = text.encode()
    start = b"".join(tokens).find(wanted)
    if start < 0:
        return None
    ends = list(accumulate(map(len, tokens)))
    first = bisect_right(ends, start)
    last = bisect_left(ends, start + len(wanted))
    return last - first + 1
