"""A plan's token ids, kept as ready JSON so that a long conversation is joined, not encoded again."""

from itertools import chain
from typing import NamedTuple

import msgspec
import orjson

from seekgate_rewriters.cache import Cache
from seekgate_rewriters.errors import ContextOverflowError
from seekgate_rewriters.families.renderer import render
from seekgate_rewriters.prompt.plan import Plan
from seekgate_rewriters.prompt.tokenizer import Ids, Vocabulary

# Real text has three to five characters a token. Far past that it cannot fit, and is not worth the seconds and
# gigabytes that tokenizing it could take.
CHARACTERS_PER_TOKEN = 10
MIN_CHARACTERS = 4_000_000

# Packing a block is the quickest way to learn the size of all its text.
_pack = msgspec.msgpack.Encoder(enc_hook=lambda function: None).encode


class Run(msgspec.Struct, frozen=True, gc=False):
    json: bytes
    """Comma-separated ids."""
    length: int


class Prompt:
    def __init__(self, runs: list[Run]) -> None:
        self.runs = runs
        self.length = sum([run.length for run in runs])

    def json(self) -> bytes:
        """The ids as the inside of a JSON array."""
        return b",".join([run.json for run in self.runs if run.length])


def encode_prompt(vocabulary: Vocabulary, pieces: list[str]) -> Prompt:
    return Prompt([_as_run(vocabulary.encode(pieces))])


def _as_run(ids: Ids) -> Run:
    return Run(orjson.dumps(ids, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1], len(ids))


class Prompter(NamedTuple):
    """One plan's prompts, which differ only in their tails."""

    vocabulary: Vocabulary
    context_length: int
    first: Prompt

    def ending_in(self, tail: list[str]) -> Prompt:
        return Prompt([*self.first.runs[:-1], _as_run(self.vocabulary.encode(tail))])


class Draft:
    """A plan's ids as far as the cache has them. `unseen_bytes` tells how much work `encode` will be."""

    def __init__(self, plan: Plan, vocabulary: Vocabulary, cache: Cache) -> None:
        self.plan, self._vocabulary, self._cache = plan, vocabulary, cache
        # A tenant's salt keeps others from timing what it has sent.
        self._scope = vocabulary, plan.options.get("cache_salt")
        self._runs: list[Run] = cache.find(self._scope, plan.blocks)
        self._unseen = {at: len(_pack(plan.blocks[at])) for at, run in enumerate(self._runs) if run is None}
        self.unseen_bytes = sum(self._unseen.values()) + sum(map(len, plan.first_tail))

    def encode(self, context_length: int) -> Prompter:
        blocks, runs = self.plan.blocks, self._runs
        unseen = [*(render(blocks[at]) for at in self._unseen), self.plan.first_tail]
        characters = sum(map(len, chain.from_iterable(unseen)))
        if characters > max(MIN_CHARACTERS, CHARACTERS_PER_TOKEN * context_length):
            raise ContextOverflowError(max(characters // 4, context_length), context_length)
        *encoded, tail = map(_as_run, self._vocabulary.encode_each(unseen))
        for (at, size), run in zip(self._unseen.items(), encoded, strict=True):
            runs[at] = run
            # The key keeps its messages alive, and Python may hold their text in two encodings.
            self._cache.store(self._scope, blocks[at], run, len(run.json) + 2 * size)
        return Prompter(self._vocabulary, context_length, Prompt([*runs, tail]))
