"""Seeded text of several kinds.

Tokenizers remember the words they have seen, so a repeated paragraph would flatter them. Prose is drawn afresh from
tens of thousands of words, at Zipf's frequencies.
"""

import json
import re
import sysconfig
from collections.abc import Callable
from functools import cache
from itertools import accumulate
from pathlib import Path
from random import Random

from benchmarks.models import V4, tokenizer_of

Text = Callable[[Random, int], str]
"""Gives that many characters."""


def code(rng: Random, size: int) -> str:
    """A cut from the Python standard library's source."""
    source = _standard_library()
    start = rng.randrange(len(source) - size)
    return source[start : start + size]


def english(rng: Random, size: int) -> str:
    def sentence() -> str:
        *words, stem, suffix = _draw(rng, " [a-z]+", rng.randint(6, 24))
        # A compound stands for the names and rare words that take several tokens.
        return f"{' '.join(words).capitalize()} {stem}{suffix}{rng.choice(_ENGLISH_ENDS)}"

    return _fill(size, sentence)


def plain_words(rng: Random, size: int) -> str:
    """With nothing that could begin a marker, so no parser has to hold a token back."""
    return _fill(size, lambda: " ".join(_draw(rng, " [a-z]+", 10)) + " ").strip()


def chinese(rng: Random, size: int) -> str:
    return _fill(size, lambda: "".join(_draw(rng, "[一-鿿]+", rng.randint(3, 10))) + rng.choice("，，，。。\n"))


def records(rng: Random, size: int) -> str:
    """Lines of JSON, as a tool would return them."""

    def record() -> str:
        owner, *tags = _draw(rng, " [a-z]+", 4)
        numbers = {"size": rng.randrange(10**7), "score": round(rng.random(), 5)}
        return json.dumps({"id": f"{rng.getrandbits(64):016x}", "owner": owner, "tags": tags, **numbers}) + "\n"

    return _fill(size, record)


@cache
def characters_per_token(text: Text) -> float:
    rng = Random(0)
    sample = "".join(text(rng, 2000) for _ in range(100))
    return len(sample) / len(tokenizer_of(V4).encode(sample))


_ENGLISH_ENDS = (". ", ". ", ", ", "? ", ".\n\n")


def _fill(size: int, make_piece: Callable[[], str]) -> str:
    pieces = []
    length = 0
    while length < size:
        pieces.append(make_piece())
        length += len(pieces[-1])
    return "".join(pieces)[:size]


def _draw(rng: Random, pattern: str, count: int) -> list[str]:
    words, weights = _lexicon(pattern)
    return rng.choices(words, cum_weights=weights, k=count)


@cache
def _lexicon(pattern: str) -> tuple[list[str], list[float]]:
    """The vocabulary's words that fit, and their cumulative weights. A lower id is a commoner word."""
    tokenizer = tokenizer_of(V4)
    tokens = (tokenizer.decode([token]) for token in range(tokenizer.get_vocab_size()))
    words = [token.strip() for token in tokens if re.fullmatch(pattern, token)]
    return words, list(accumulate(1 / (rank + 10) for rank in range(len(words))))


@cache
def _standard_library() -> str:
    files = sorted(Path(sysconfig.get_paths()["stdlib"]).glob("*.py"))
    return "".join(file.read_text("utf-8", "replace") for file in files)
