"""Log probabilities, from each of the shapes that engines send."""

import re
from collections.abc import Iterable
from itertools import zip_longest

import msgspec

from seekgate_rewriters.types.events import Logprob

# OpenAI's value for a token that is all but impossible, which JSON cannot hold as minus infinity.
_FLOOR = -9999.0
_LATIN_1 = re.compile(r"[\x00-\x7f]*[\x80-\xff][\x00-\xff]*")
# A control character, or a UTF-8 lead byte before a continuation byte: no word in a Latin script has either.
_NEVER_IN_WORDS = re.compile(r"[\x80-\x9f]|[\xc2-\xf4][\xa0-\xbf]")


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
    top_logprobs: "list[_Entry]" = []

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


def restore_bytes(chosen: Logprob, text: str) -> Logprob:
    """Undoes the spelling of a partial character as Latin-1, in which the byte E9 looks like the letter é.

    The chosen token is a letter if the decoded `text` has it. An alternative can be judged only by its looks.
    """
    is_partial = chosen.token not in text

    def restore(token: Logprob, alternatives: tuple[Logprob, ...] = ()) -> Logprob:
        is_bytes = is_partial if token.token == chosen.token else _NEVER_IN_WORDS.search(token.token)
        if is_bytes and _LATIN_1.fullmatch(token.token):
            return token_logprob(token.token.encode("latin-1"), token.logprob, alternatives)
        return token_logprob(token.token, token.logprob, alternatives)

    return restore(chosen, tuple(map(restore, chosen.alternatives)))
