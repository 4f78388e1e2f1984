"""A plan's token ids, kept as ready JSON so that a long conversation is joined, not encoded again."""

from typing import NamedTuple

import msgspec

from seekgate_rewriters.cache import Cache
from seekgate_rewriters.formats.base import Block, render
from seekgate_rewriters.plan import Plan
from seekgate_rewriters.vocabulary import Vocabulary

_pack = msgspec.msgpack.Encoder(enc_hook=lambda function: None).encode


class Prompt(NamedTuple):
    runs: list[bytes]
    """Runs of comma-separated ids."""
    length: int

    def json(self) -> bytes:
        """The ids as the inside of a JSON array."""
        return b",".join(self.runs)


def encode_prompt(vocabulary: Vocabulary, pieces: list[str]) -> Prompt:
    ids = vocabulary.encode(pieces)
    return Prompt([msgspec.json.encode(ids)[1:-1]] if ids else [], len(ids))


class Prompter:
    """Encodes one plan's prompts: its blocks once, through the cache, and then any tail."""

    def __init__(self, plan: Plan, vocabulary: Vocabulary, cache: Cache) -> None:
        self.vocabulary = vocabulary
        # A tenant's salt keeps others from timing what it has sent.
        blocks = cache.map((vocabulary, plan.options.get("cache_salt")), plan.blocks, self._encode_block)
        self._head = Prompt([run for runs, _ in blocks for run in runs], sum([length for _, length in blocks]))
        self.first = self.ending_in(plan.first_tail)

    def ending_in(self, tail: list[str]) -> Prompt:
        runs, length = encode_prompt(self.vocabulary, tail)
        return Prompt(self._head.runs + runs, self._head.length + length)

    def _encode_block(self, _: int, block: Block) -> tuple[Prompt, int]:
        encoded = encode_prompt(self.vocabulary, render(block))
        # The key keeps its messages alive, and Python may hold their text in two encodings.
        return encoded, len(encoded.json()) + 2 * len(_pack(block))
