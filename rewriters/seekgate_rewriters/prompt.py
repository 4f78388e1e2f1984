"""A plan's token ids, kept as ready JSON so that a long conversation is joined, not encoded again."""

from typing import NamedTuple

import msgspec
import orjson

from seekgate_rewriters.cache import Cache
from seekgate_rewriters.errors import ContextOverflowError
from seekgate_rewriters.formats.base import Block, render
from seekgate_rewriters.plan import Plan
from seekgate_rewriters.vocabulary import Vocabulary

# Real text has three to five characters a token. Far past that it cannot fit, and is not worth the seconds and
# gigabytes that tokenizing it could take.
CHARACTERS_PER_TOKEN = 10
MIN_CHARACTERS = 4_000_000

_pack = msgspec.msgpack.Encoder(enc_hook=lambda function: None).encode


class Prompt(NamedTuple):
    runs: tuple[bytes, ...]
    """Runs of comma-separated ids."""
    length: int

    def json(self) -> bytes:
        """The ids as the inside of a JSON array."""
        return b",".join(filter(None, self.runs))


def encode_prompt(vocabulary: Vocabulary, pieces: list[str]) -> Prompt:
    run, length = _encode_run(vocabulary, pieces)
    return Prompt((run,), length)


def _encode_run(vocabulary: Vocabulary, pieces: list[str]) -> tuple[bytes, int]:
    ids = vocabulary.encode(pieces)
    return orjson.dumps(ids, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1], len(ids)


class Prompter:
    """Encodes one plan's prompts: its blocks once, through the cache, and then any tail."""

    def __init__(self, plan: Plan, vocabulary: Vocabulary, cache: Cache, context_length: int) -> None:
        self.vocabulary, self.context_length = vocabulary, context_length
        self._characters_left = max(MIN_CHARACTERS, CHARACTERS_PER_TOKEN * context_length)
        # A tenant's salt keeps others from timing what it has sent.
        blocks = cache.map((vocabulary, plan.options.get("cache_salt")), plan.blocks, self._encode_block)
        runs, lengths = zip((b"", 0), *blocks, strict=True)
        self._head = Prompt(runs, sum(lengths))
        self.first = self.ending_in(self._admit(plan.first_tail))

    def ending_in(self, tail: list[str]) -> Prompt:
        run, length = _encode_run(self.vocabulary, tail)
        return Prompt((*self._head.runs, run), self._head.length + length)

    def _admit(self, pieces: list[str]) -> list[str]:
        characters = sum(map(len, pieces))
        self._characters_left -= characters
        if self._characters_left < 0:
            raise ContextOverflowError(max(characters // 4, self.context_length), self.context_length)
        return pieces

    def _encode_block(self, _: int, block: Block) -> tuple[tuple[bytes, int], int]:
        encoded = _encode_run(self.vocabulary, self._admit(render(block)))
        # The key keeps its messages alive, and Python may hold their text in two encodings.
        return encoded, len(encoded[0]) + 2 * len(_pack(block))
