"""Log probabilities, from either of the shapes that engines send."""

from itertools import zip_longest

import msgspec

from seekgate_rewriters.types.events import Logprob

# OpenAI's value for a token that is all but impossible, which JSON cannot hold as minus infinity.
_FLOOR = -9999.0


class _Entry(msgspec.Struct):
    token: str
    logprob: float | None = None
    top_logprobs: "list[_Entry]" = []


class EngineLogprobs(msgspec.Struct):
    """llama.cpp fills `content`; the others fill the parallel lists."""

    content: list[_Entry] = []
    tokens: list[str] = []
    token_logprobs: list[float | None] = []
    top_logprobs: list[dict[str, float | None] | None] | None = None

    def read(self, alternatives: int) -> list[Logprob]:
        rows = [(e.token, e.logprob, [(top.token, top.logprob) for top in e.top_logprobs]) for e in self.content]
        for token, logprob, top in zip_longest(self.tokens, self.token_logprobs, self.top_logprobs or ()):
            rows.append((token or "", logprob, list((top or {}).items())))
        return [Logprob(token, _finite(logprob), _best(top, alternatives)) for token, logprob, top in rows]


def _best(top: list[tuple[str, float | None]], count: int) -> tuple[Logprob, ...]:
    return tuple(
        sorted((Logprob(token, _finite(logprob)) for token, logprob in top), key=lambda entry: -entry.logprob)[:count]
    )


def _finite(logprob: float | None) -> float:
    return _FLOOR if logprob is None else logprob
