"""A bounded memo, so that the work on a conversation follows what is new in it."""

import random
import threading
from collections.abc import Hashable, Iterable
from itertools import repeat
from typing import Any

import msgspec

_ENTRY_OVERHEAD = 600


class _Entry(msgspec.Struct, gc=False):
    value: Any
    size: int
    key: Hashable
    used_at: int


class Cache:
    """When it is full, the longer unused of two random entries goes. Safe between threads.

    Always evicting the longest unused would give no hit at all to agents that take turns and do not quite fit.
    """

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self.bytes = self.hits = self.misses = 0
        self._by_key: dict[Hashable, _Entry] = {}
        self._entries: list[_Entry] = []
        self._pick = random.Random(0).randrange
        self._lock = threading.Lock()

    def find(self, scope: Hashable, keys: Iterable[Hashable]) -> list[Any]:
        """The value of each key, or None."""
        values: list[Any] = []
        now, misses = self.hits + self.misses, 0
        for entry in map(self._by_key.get, zip(repeat(scope), keys)):
            if entry is None:
                misses += 1
                values.append(None)
            else:
                entry.used_at = now
                values.append(entry.value)
        with self._lock:
            self.hits += len(values) - misses
            self.misses += misses
        return values

    def store(self, scope: Hashable, key: Hashable, value: Any, size: int) -> None:
        """`size` is the bytes that the key and the value keep alive. A key that is there already keeps its value."""
        entry = _Entry(value, size + _ENTRY_OVERHEAD, (scope, key), self.hits + self.misses)
        # One huge entry must not push out every conversation in progress.
        if entry.size > self.max_bytes // 4:
            return
        with self._lock:
            if self._by_key.setdefault(entry.key, entry) is entry:
                self.bytes += entry.size
                while self.bytes > self.max_bytes:
                    self._evict()
                self._entries.append(entry)

    def _evict(self) -> None:
        entries = self._entries
        one, other = self._pick(len(entries)), self._pick(len(entries))
        at = one if entries[one].used_at < entries[other].used_at else other
        entries[at], entries[-1] = entries[-1], entries[at]
        evicted = entries.pop()
        del self._by_key[evicted.key]
        self.bytes -= evicted.size
