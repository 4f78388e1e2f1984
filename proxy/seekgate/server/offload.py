"""Keeps large work off the event loop. A thread costs an agent's usual turn a fifth more, so small work stays on it."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor

# Tokenizing even degenerate text of this size takes only milliseconds.
_INLINE_BYTES = 32 << 10
# The work between two turns of the loop while no other request waits. It holds the longest tool results of agents.
SLICE_BYTES = 128 << 10
# Reading JSON costs far less for each byte than tokenizing, but several microseconds for each object.
_READING_IS_CHEAPER_BY = 32
_BYTES_FOR_AN_OBJECT = 6
# Objects are counted in a window of every stretch of the body. Counting them all would cost a turn 3% of its time.
_WINDOW = 512
_STRETCH = 64 * _WINDOW
# Past this size degenerate text takes seconds, so such work takes turns apart and cannot hold up ordinary work.
_ORDINARY_BYTES = 2 << 20
# The tokenizer keeps a table of this size for each thread that has used it, until the thread ends.
_THREAD_BYTES = 16 << 20
# A new thread takes milliseconds to fill that table, so a thread outlasts the pauses between an agent's turns.
_IDLE_SECONDS = 120


class _Worker:
    """One thread, which ends when it has long been idle, to give back the tokenizer's table."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._executor: ThreadPoolExecutor | None = None
        self._jobs = 0
        self._idle_seconds = 0

    @property
    def memory(self) -> int:
        return _THREAD_BYTES if self._executor else 0

    async def run[T](self, work: Callable[[], T]) -> T:
        if self._executor is None:
            self._executor = ThreadPoolExecutor(1, self._name)
        self._jobs += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._executor, work)
        finally:
            self._jobs -= 1
            self._idle_seconds = 0

    def end_if_idle(self) -> None:
        self._idle_seconds += 1
        if self._executor and not self._jobs and self._idle_seconds > _IDLE_SECONDS:
            self._executor.shutdown(wait=False)
            self._executor = None


_ordinary = _Worker("render")
_huge = _Worker("render-huge")


async def run_sized[T](size: int, work: Callable[[], T]) -> T:
    """`size` is the bytes that `work` will tokenize, or a `reading_size`."""
    if size <= _INLINE_BYTES:
        return work()
    return await (_ordinary if size <= _ORDINARY_BYTES else _huge).run(work)


def can_be_sliced(size: int) -> bool:
    """Whether work is too large for one turn of the loop, and small enough for a few."""
    return _INLINE_BYTES < size <= _ORDINARY_BYTES


def end_of_stage() -> Awaitable[None]:
    """Lets the other requests that are ready run first.

    Requests that arrive together then take each stage together, which keeps its code in the processor's cache.
    """
    return asyncio.sleep(0)


def memory_of_threads() -> int:
    return _ordinary.memory + _huge.memory


def end_idle_threads() -> None:
    """Ends the threads that have long had no work. Call it once a second."""
    _ordinary.end_if_idle()
    _huge.end_if_idle()


def reading_size(body: bytes) -> int:
    """The work of reading a JSON body, as the bytes that could be tokenized in the same time."""
    if not _INLINE_BYTES < len(body) <= _INLINE_BYTES * _READING_IS_CHEAPER_BY:
        return len(body)
    # Each window's place is random, so that a regular body is unlikely to have all its objects between them.
    windows = [start + int(random.random() * _STRETCH) for start in range(0, len(body), _STRETCH)]
    objects = sum([body.count(b"{", start, start + _WINDOW) for start in windows]) * _STRETCH // _WINDOW
    return max(len(body) // _READING_IS_CHEAPER_BY, objects * _BYTES_FOR_AN_OBJECT)
