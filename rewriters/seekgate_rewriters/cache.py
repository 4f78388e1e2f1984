"""A bounded memo, so that the work on a conversation follows what is new in it."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_ENTRY_OVERHEAD = 600


class Cache:
    """Least recently used entries go first. Keys are compared whole, never by digest. Safe between threads."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self.bytes = self.hits = self.misses = 0
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._lock = threading.Lock()

    def map(self, scope: Hashable, keys: Sequence[K], compute: Callable[[int, K], tuple[V, int]]) -> list[V]:
        """The value of each key. For one that is missing, `compute(index, key)` gives its value and size in bytes.

        Within one scope, the value must depend on the key alone.
        """
        find, refresh = self._entries.get, self._entries.move_to_end
        values: list[V] = []
        missed = 0
        for key in keys:
            scoped = scope, key
            entry = find(scoped)
            if entry is None:
                missed += 1
                entry = self._store(scoped, *compute(len(values), key))
            else:
                with self._lock:
                    if scoped in self._entries:
                        refresh(scoped)
            values.append(entry[0])
        with self._lock:
            self.hits += len(values) - missed
            self.misses += missed
        return values

    def _store(self, key: Hashable, value: Any, size: int) -> tuple[Any, int]:
        entry = value, size + _ENTRY_OVERHEAD
        # One huge entry must not push out every conversation in progress.
        if entry[1] <= self.max_bytes // 4:
            with self._lock:
                if self._entries.setdefault(key, entry) is entry:
                    self.bytes += entry[1]
                while self.bytes > self.max_bytes:
                    self.bytes -= self._entries.popitem(last=False)[1][1]
        return entry
