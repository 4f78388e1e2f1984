"""Keeps large work off the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

# Even degenerate text of this size takes only milliseconds.
_INLINE_BYTES = 32 << 10
# The tokenizer keeps about 18 MB for each thread that has used it. Threads start only when those there are busy.
_workers = ThreadPoolExecutor(4, "render")
# Past this size degenerate text takes seconds, so such requests take turns and cannot hold up ordinary ones.
_ORDINARY_BYTES = 4 << 20
_huge_worker = ThreadPoolExecutor(1, "render-huge")


async def run_sized(size: int, work: Callable[[], T]) -> T:
    if size <= _INLINE_BYTES:
        return work()
    return await asyncio.get_running_loop().run_in_executor(_workers if size <= _ORDINARY_BYTES else _huge_worker, work)
