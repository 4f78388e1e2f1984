"""Keeps large work off the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy

T = TypeVar("T")

# Even degenerate text of this size takes only milliseconds.
_INLINE_BYTES = 32 << 10
# Reading costs far less for each byte, and some microseconds for each object.
_INLINE_JSON_BYTES, _INLINE_OBJECTS = 1 << 20, 5000
# The tokenizer keeps about 18 MB for each thread that has used it. Threads start only when those there are busy.
_workers = ThreadPoolExecutor(4, "render")
# Past this size degenerate text takes seconds, so such requests take turns and cannot hold up ordinary ones.
_ORDINARY_BYTES = 4 << 20
_huge_worker = ThreadPoolExecutor(1, "render-huge")


async def run_sized(size: int, work: Callable[[], T]) -> T:
    if size <= _INLINE_BYTES:
        return work()
    return await asyncio.get_running_loop().run_in_executor(_workers if size <= _ORDINARY_BYTES else _huge_worker, work)


async def run_on_json(body: bytes, work: Callable[[], T]) -> T:
    """For work that reads `body` but does not tokenize it. A thread would cost an agent's usual turn a fifth more."""
    if _INLINE_BYTES < len(body) <= _INLINE_JSON_BYTES and _count_braces(body) <= _INLINE_OBJECTS:
        return work()
    return await run_sized(len(body), work)


def _count_braces(body: bytes) -> int:
    """Ten times as fast as `bytes.count`."""
    return int(numpy.count_nonzero(numpy.frombuffer(body, numpy.uint8) == ord("{")))
