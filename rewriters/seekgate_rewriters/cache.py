"""A bounded memo, so that the work on a conversation follows what is new in it."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import msgspec

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_ENTRY_OVERHEAD = 600


class _Entry(msgspec.Struct, gc=False):
    key: Hashable
    value: Any
    size: int


class Cache:
    """Least recently used entries go first. Keys are compared whole, never by digest. Safe between threads."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self.bytes = self.hits = self.misses = 0
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()
        self._lock = threading.Lock()

    def map(self, scope: Hashable, keys: Sequence[K], compute: Callable[[int, K], tuple[V, int]]) -> list[V]:
        """The value of each key. For one that is missing, `compute(index, key)` gives its value and size in bytes.

        Within one scope, the value must depend on the key alone.
        """
        find = self._entries.get
        values: list[V] = []
        found: list[Hashable] = []
        for key in keys:
            scoped = scope, key
            entry = find(scoped)
            if entry is None:
                entry = self._store(scoped, *compute(len(values), key))
            else:
                # The stored key is found again by identity, without comparing its text a second time.
                found.append(entry.key)
            values.append(entry.value)
        with self._lock:
            self.hits += len(found)
            self.misses += len(values) - len(found)
            for stored in found:
                if stored in self._entries:
                    self._entries.move_to_end(stored)
        return values

    def _store(self, key: Hashable, value: Any, size: int) -> _Entry:
        entry = _Entry(key, value, size + _ENTRY_OVERHEAD)
        # One huge entry must not push out every conversation in progress.
        if entry.size <= self.max_bytes // 4:
            with self._lock:
                if self._entries.setdefault(key, entry) is entry:
                    self.bytes += entry.size
                while self.bytes > self.max_bytes:
                    self.bytes -= self._entries.popitem(last=False)[1].size
        return entry
