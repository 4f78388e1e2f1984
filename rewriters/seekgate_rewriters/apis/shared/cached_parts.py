"""Validates and converts only those parts of a request that have not been seen before."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec
from msgspec import Raw
from xxhash import xxh3_64_intdigest

from seekgate_rewriters import jsontext
from seekgate_rewriters.cache import Cache
from seekgate_rewriters.errors import BadRequestError


class _ReadPart(msgspec.Struct, gc=False):
    json: Raw
    value: Any


class CachedPartReader(msgspec.Struct, gc=False):
    """Reads one request's messages, items and tools through the cache."""

    cache: Cache
    salt: str | None

    def each[T](
        self,
        field: str,
        parts: Sequence[Raw],
        read: Callable[[bytes], T],
        has_attachment: Callable[[T], bool] | None = None,
    ) -> list[T]:
        """`field` has a place for the index. A part with an attachment is not kept, or it would fill the cache."""
        scope = read, self.salt
        digests = list(map(xxh3_64_intdigest, parts))
        values: list[T] = []
        for part, known in zip(parts, self.cache.find(scope, digests), strict=True):
            # Digests can collide, so only the whole text settles it.
            if known is not None and known.json == part:
                values.append(known.value)
                continue
            index = len(values)
            data = bytes(part)
            value = _read_part(read, data, field, index)
            if not (has_attachment and has_attachment(value)):
                # The part, and its text in up to two encodings.
                self.cache.store(scope, digests[index], _ReadPart(Raw(data), value), 3 * len(data))
            values.append(value)
        return values

    def one[T](self, field: str, part: Raw, read: Callable[[bytes], T]) -> T:
        return self.each(field, [part], read)[0]


def _read_part[T](read: Callable[[bytes], T], data: bytes, field: str, index: int) -> T:
    """An error names the field from the top of the request."""
    try:
        return read(data)
    except RecursionError:
        raise BadRequestError(jsontext.TOO_DEEP, field.format(index)) from None
    except BadRequestError as error:
        raise error.inside(field.format(index)) from None
