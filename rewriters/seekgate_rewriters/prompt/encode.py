"""A plan's token ids, kept as ready JSON so that a long conversation is joined, not encoded again."""

from array import array
from collections.abc import Sequence
from itertools import chain

import msgspec
import numpy
import orjson

from seekgate_rewriters.cache import Cache
from seekgate_rewriters.errors import ContextOverflowError
from seekgate_rewriters.families.renderer import RenderUnit, unit
from seekgate_rewriters.prompt.plan import Plan
from seekgate_rewriters.prompt.tokenizer import Tokenizer
from seekgate_rewriters.types.conversation import Image
from seekgate_rewriters.types.engine import Prompt, TokenChunk

# Real text has three to five characters a token. Far past that it cannot fit, and is not worth the seconds and
# gigabytes that tokenizing it could take.
CHARACTERS_PER_TOKEN = 10
MIN_CHARACTERS = 4_000_000

# Packing a unit is the quickest way to learn the size of all its text. Its function is packed as nothing.
_pack = msgspec.msgpack.Encoder(enc_hook=lambda function: None).encode


def encode_prompt(tokenizer: Tokenizer, pieces: list[str], images: tuple[Image, ...] = ()) -> Prompt:
    """A prompt that is not worth caching."""
    return Prompt([_encode_chunk(tokenizer, pieces)], images)


def refuse_endless_text(characters: int, context_length: int) -> None:
    if characters > max(MIN_CHARACTERS, CHARACTERS_PER_TOKEN * context_length):
        raise ContextOverflowError(max(characters // 4, context_length), context_length)


class EncodedPrompt(msgspec.Struct, frozen=True):
    """One plan's prompts, which differ only in their tails."""

    tokenizer: Tokenizer
    context_length: int
    first: Prompt

    def ending_in(self, tail: Sequence[str | list[int]]) -> Prompt:
        """A list in `tail` holds ids that the model wrote, which are sent back as they are."""
        return Prompt([*self.first.chunks[:-1], _encode_chunk(self.tokenizer, tail)], self.first.images)


class _UnseenUnit(msgspec.Struct, gc=False):
    unit: RenderUnit
    place: int
    text_bytes: int
    work: int


class PromptEncoder:
    """A plan's ids as far as the cache has them. `unseen_bytes` tells how much work `encode` will be."""

    def __init__(self, plan: Plan, tokenizer: Tokenizer, cache: Cache) -> None:
        self.plan = plan
        self.unseen_bytes = 0
        self._tokenizer = tokenizer
        self._cache = cache
        self._new_characters = 0
        # A tenant's salt keeps others from timing what it has sent.
        self._scope = (tokenizer, plan.options.get("cache_salt"))
        units = [*plan.units, _tail_unit(plan.first_tail)]
        self._chunks: list[TokenChunk] = cache.find(self._scope, units)
        self._unseen: list[_UnseenUnit] = []
        for place, chunk in enumerate(self._chunks):
            if chunk is None:
                text_bytes = len(_pack(units[place]))
                work = text_bytes + plan.renderer.work_of(units[place])
                self._unseen.append(_UnseenUnit(units[place], place, text_bytes, work))
                self.unseen_bytes += work

    def encode(self, context_length: int) -> EncodedPrompt:
        self._encode_next([each.unit.render() for each in self._unseen], context_length)
        return EncodedPrompt(self._tokenizer, context_length, Prompt(self._chunks, self.plan.images))

    def encode_slice(self, max_bytes: int, context_length: int) -> bool:
        """Does up to that much of the work of `encode` ahead of it. False if the next unit alone is more."""
        rendered = []
        room = max_bytes
        for each in self._unseen:
            if each.work > room:
                break
            pieces = each.unit.render()
            # A template can write far more than it was given.
            room -= max(each.work, sum(map(len, pieces)))
            if room < 0:
                break
            rendered.append(pieces)
        self._encode_next(rendered, context_length)
        return bool(rendered)

    def _encode_next(self, rendered: list[list[str]], context_length: int) -> None:
        """`rendered` holds the pieces of the first unseen units."""
        self._new_characters += sum(map(len, chain.from_iterable(rendered)))
        refuse_endless_text(self._new_characters, context_length)
        for each, packed_ids in zip(self._unseen, self._tokenizer.encode_packed(rendered), strict=False):
            chunk = _as_chunk(packed_ids)
            self._chunks[each.place] = chunk
            # The key keeps its messages alive, and Python may hold their text in two encodings.
            self._cache.store(self._scope, each.unit, chunk, len(chunk.json) + 2 * each.text_bytes)
            self.unseen_bytes -= each.work
        del self._unseen[: len(rendered)]


def _tail_unit(pieces: list[str]) -> RenderUnit:
    """A marker equals the text that spells it, so the types are part of the key."""
    return unit(_as_given, tuple(pieces), tuple(map(type, pieces)))


def _as_given(pieces: tuple[str, ...], _types: tuple[type, ...]) -> list[str]:
    return list(pieces)


def _encode_chunk(tokenizer: Tokenizer, items: Sequence[str | list[int]]) -> TokenChunk:
    ids = array("I")
    pieces: list[str] = []
    for item in items:
        if isinstance(item, str):
            pieces.append(item)
        else:
            ids.extend(tokenizer.encode(pieces))
            ids.extend(item)
            pieces = []
    ids.extend(tokenizer.encode(pieces))
    return _as_chunk(ids.tobytes())


def _as_chunk(packed_ids: bytes) -> TokenChunk:
    if not packed_ids:
        return TokenChunk(b"", 0)
    # Only orjson writes ids as JSON without making a Python object of each, and only from a numpy array.
    ids = numpy.frombuffer(packed_ids, numpy.uint32)
    return TokenChunk(orjson.dumps(ids, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1] + b",", len(ids))
