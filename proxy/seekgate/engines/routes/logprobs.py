"""Log probabilities, from each of the shapes that engines send."""

from collections.abc import Iterable
from itertools import zip_longest

import msgspec

from seekgate_rewriters.types.events import Logprob

# OpenAI's value for a token that is all but impossible, which JSON cannot hold as minus infinity.
_FLOOR = -9999.0


def token_logprob(token: str | bytes, logprob: float | None, alternatives: tuple[Logprob, ...] = ()) -> Logprob:
    """A token that is given as bytes may be only part of a character."""
    finite = _FLOOR if logprob is None else logprob
    if isinstance(token, str):
        return Logprob(token, finite, alternatives)
    try:
        return Logprob(token.decode(), finite, alternatives)
    except UnicodeDecodeError:
        return Logprob(token.decode(errors="replace"), finite, alternatives, token)


def likeliest(tokens: Iterable[Logprob], count: int) -> tuple[Logprob, ...]:
    """Engines add the chosen token to the alternatives, or give one where none was asked for."""
    return tuple(sorted(tokens, key=lambda token: -token.logprob)[:count])


class _Entry(msgspec.Struct, gc=False):
    token: str
    logprob: float | None = None
    utf8: list[int] | None = msgspec.field(default=None, name="bytes")
    top_logprobs: list[_Entry] = []

    def read(self, alternatives: int) -> Logprob:
        others = likeliest([other.read(0) for other in self.top_logprobs], alternatives)
        return token_logprob(bytes(self.utf8) if self.utf8 else self.token, self.logprob, others)


class TextLogprobs(msgspec.Struct):
    """On `/v1/completions`, llama.cpp fills `content` and the other engines fill the parallel lists."""

    content: list[_Entry] = []
    tokens: list[str] = []
    token_logprobs: list[float | None] = []
    top_logprobs: list[dict[str, float | None] | None] | None = None

    def read(self, alternatives: int) -> list[Logprob]:
        logprobs = [entry.read(alternatives) for entry in self.content]
        for token, logprob, top in zip_longest(self.tokens, self.token_logprobs, self.top_logprobs or ()):
            others = [token_logprob(text, value) for text, value in (top or {}).items()]
            logprobs.append(token_logprob(token or "", logprob, likeliest(others, alternatives)))
        return logprobs
