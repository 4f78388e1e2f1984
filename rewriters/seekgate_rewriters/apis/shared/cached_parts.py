"""Validates and converts only those parts of a request that have not been seen before."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Raw
from xxhash import xxh3_64_intdigest

from seekgate_rewriters import jsontext
from seekgate_rewriters.cache import Cache
from seekgate_rewriters.errors import BadRequestError

T = TypeVar("T")


class CachedPartReader(NamedTuple):
    cache: Cache
    salt: str | None

    def each(self, field: str, items: Sequence[Raw], read: Callable[[bytes], T]) -> list[T]:
        """`field` has a place for the index."""
        scope, digests = (read, self.salt), list(map(xxh3_64_intdigest, items))
        values: list[T] = []
        for item, seen in zip(items, self.cache.find(scope, digests), strict=True):
            # Digests can collide, so only the whole text settles it.
            if seen is None or seen.item != item:
                data, index = bytes(item), len(values)
                seen = _Seen(Raw(data), _read_in_place(read, data, field, index))
                # The item, and its text in up to two encodings.
                self.cache.store(scope, digests[index], seen, 3 * len(data))
            values.append(seen.value)
        return values

    def one(self, field: str, item: Raw, read: Callable[[bytes], T]) -> T:
        return self.each(field, [item], read)[0]


class _Seen(msgspec.Struct, gc=False):
    item: Raw
    value: Any


def _read_in_place(read: Callable[[bytes], T], data: bytes, field: str, index: int) -> T:
    """An error names the field from the top of the request."""
    try:
        return read(data)
    except RecursionError:
        raise BadRequestError(jsontext.TOO_DEEP, field.format(index)) from None
    except BadRequestError as error:
        inner = error.field or ""
        path = field.format(index) + ("" if inner[:1] in "[" else ".") + inner
        raise BadRequestError(error.reason, path) from None
