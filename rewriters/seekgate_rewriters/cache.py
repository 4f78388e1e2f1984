"""A bounded memo, so that the work on a conversation follows what is new in it."""

import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable, Sequence
from itertools import repeat
from operator import attrgetter
from typing import Any, TypeVar

import msgspec

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_ENTRY_OVERHEAD = 600
_key_of = attrgetter("key")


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
        # Nearly every key is a hit, so the loops over all of them are left to C.
        with self._lock:
            entries = list(map(self._entries.get, zip(repeat(scope), keys)))
            hits = list(filter(None, entries))
            # A stored key is found again by identity, without comparing its text a second time.
            deque(map(self._entries.move_to_end, map(_key_of, hits)), maxlen=0)
            self.hits += len(hits)
            self.misses += len(entries) - len(hits)
        return [
            (entry or self._store((scope, keys[at]), *compute(at, keys[at]))).value for at, entry in enumerate(entries)
        ]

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
