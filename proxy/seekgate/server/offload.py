"""Keeps large work off the event loop. A thread costs an agent's usual turn a fifth more, so small work stays on it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy

T = TypeVar("T")

# Tokenizing even degenerate text of this size takes only milliseconds.
_INLINE_BYTES = 32 << 10
# Reading JSON costs far less for each byte, but up to these microseconds for each object, array, value and escape.
_MICROSECONDS = numpy.array([{"{": 6, "[": 0.5, ",": 0.2, "\\": 0.2}.get(chr(byte), 0) for byte in range(256)])
_LIGHT_JSON_BYTES, _LIGHT_JSON_MICROSECONDS = 1 << 20, 30_000
# A prime, so that the sample does not keep step with repeated items.
_SAMPLE_STEP = 127
# The tokenizer keeps about 17 MB for each thread that has used it. Threads start only when those there are busy.
_workers = ThreadPoolExecutor(4, "render")
# Past this size degenerate text takes seconds, so such requests take turns and cannot hold up ordinary ones.
_ORDINARY_BYTES = 4 << 20
_huge_worker = ThreadPoolExecutor(1, "render-huge")


async def run_sized(size: int, work: Callable[[], T]) -> T:
    """`size` is the bytes that `work` will tokenize, or a `reading_size`."""
    if size <= _INLINE_BYTES:
        return work()
    return await asyncio.get_running_loop().run_in_executor(_workers if size <= _ORDINARY_BYTES else _huge_worker, work)


def reading_size(body: bytes) -> int:
    """The size of work that reads a JSON body but does not tokenize it."""
    if not _INLINE_BYTES < len(body) <= _LIGHT_JSON_BYTES:
        return len(body)
    sample = numpy.frombuffer(body, numpy.uint8)[::_SAMPLE_STEP]
    return 0 if _MICROSECONDS.take(sample).sum() * _SAMPLE_STEP <= _LIGHT_JSON_MICROSECONDS else len(body)
