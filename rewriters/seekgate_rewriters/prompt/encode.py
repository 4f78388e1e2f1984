"""A plan's token ids, kept as ready JSON so that a long conversation is joined, not encoded again."""

from itertools import chain
from typing import NamedTuple

import msgspec
import orjson

from seekgate_rewriters.cache import Cache
from seekgate_rewriters.errors import ContextOverflowError
from seekgate_rewriters.families.renderer import render
from seekgate_rewriters.prompt.plan import Plan
from seekgate_rewriters.prompt.tokenizer import Ids, Tokenizer
from seekgate_rewriters.types.engine import Prompt, TokenChunk

# Real text has three to five characters a token. Far past that it cannot fit, and is not worth the seconds and
# gigabytes that tokenizing it could take.
CHARACTERS_PER_TOKEN = 10
MIN_CHARACTERS = 4_000_000

# Packing a block is the quickest way to learn the size of all its text.
_pack = msgspec.msgpack.Encoder(enc_hook=lambda function: None).encode


def encode_prompt(tokenizer: Tokenizer, pieces: list[str]) -> Prompt:
    return Prompt([_as_chunk(tokenizer.encode(pieces))])


def _as_chunk(ids: Ids) -> TokenChunk:
    return TokenChunk(orjson.dumps(ids, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1], len(ids))


class EncodedPrompt(NamedTuple):
    """One plan's prompts, which differ only in their tails."""

    tokenizer: Tokenizer
    context_length: int
    first: Prompt

    def ending_in(self, tail: list[str]) -> Prompt:
        return Prompt([*self.first.chunks[:-1], _as_chunk(self.tokenizer.encode(tail))])


class PromptEncoder:
    """A plan's ids as far as the cache has them. `unseen_bytes` tells how much work `encode` will be."""

    def __init__(self, plan: Plan, tokenizer: Tokenizer, cache: Cache) -> None:
        self.plan, self._tokenizer, self._cache = plan, tokenizer, cache
        # A tenant's salt keeps others from timing what it has sent.
        self._scope = tokenizer, plan.options.get("cache_salt")
        self._chunks: list[TokenChunk] = cache.find(self._scope, plan.blocks)
        self._unseen = {at: len(_pack(plan.blocks[at])) for at, chunk in enumerate(self._chunks) if chunk is None}
        self.unseen_bytes = sum(self._unseen.values()) + sum(map(len, plan.first_tail))

    def encode(self, context_length: int) -> EncodedPrompt:
        blocks, chunks = self.plan.blocks, self._chunks
        unseen = [*(render(blocks[at]) for at in self._unseen), self.plan.first_tail]
        characters = sum(map(len, chain.from_iterable(unseen)))
        if characters > max(MIN_CHARACTERS, CHARACTERS_PER_TOKEN * context_length):
            raise ContextOverflowError(max(characters // 4, context_length), context_length)
        *new_chunks, tail = map(_as_chunk, self._tokenizer.encode_each(unseen))
        for (at, size), chunk in zip(self._unseen.items(), new_chunks, strict=True):
            chunks[at] = chunk
            # The key keeps its messages alive, and Python may hold their text in two encodings.
            self._cache.store(self._scope, blocks[at], chunk, len(chunk.json) + 2 * size)
        return EncodedPrompt(self._tokenizer, context_length, Prompt([*chunks, tail]))
