"""A bounded memo, so that the work on a conversation follows what is new in it."""

import random
import sys
import threading
from collections.abc import Hashable, Iterable
from typing import Any

import msgspec

# The bytes of an entry's own objects, and of its places in the dictionary and the list.
_ENTRY_OVERHEAD = 600
# The bytes of a scope's own dictionary, which matter when each request has a salt of its own.
_SCOPE_OVERHEAD = 300
# A dictionary that has only grown takes less than this for each key.
_MAX_BYTES_FOR_A_KEY = 150


class _Entry(msgspec.Struct, gc=False):
    value: Any
    size: int
    scope: Hashable
    key: Hashable
    used_at: int
    """The number of look-ups before its last use."""


class Cache:
    """A memo that is bounded in bytes and safe between threads.

    Eviction is approximate LRU: of two random entries, the one that was used less recently goes. Exact LRU would give
    no hit at all to agents that take turns and do not quite fit.
    """

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self.bytes = 0
        self.hits = 0
        self.misses = 0
        self._by_scope: dict[Hashable, dict[Hashable, _Entry]] = {}
        self._entries: list[_Entry] = []
        self._pick = random.Random(0).randrange
        self._lock = threading.Lock()

    def find(self, scope: Hashable, keys: Iterable[Hashable]) -> list[Any]:
        """The value of each key, or None."""
        values: list[Any] = []
        now = self.hits + self.misses
        misses = 0
        by_key = self._by_scope.get(scope, {})
        for entry in map(by_key.get, keys):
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
        entry = _Entry(value, size + _ENTRY_OVERHEAD, scope, key, self.hits + self.misses)
        # One huge entry must not push out every conversation in progress.
        if entry.size > self.max_bytes // 4:
            return
        with self._lock:
            if scope not in self._by_scope:
                self._by_scope[scope] = {}
                self.bytes += _SCOPE_OVERHEAD
            if self._by_scope[scope].setdefault(key, entry) is entry:
                self.bytes += entry.size
                while self.bytes > self.max_bytes:
                    self._evict()
                self._entries.append(entry)

    def _evict(self) -> None:
        entries = self._entries
        one = self._pick(len(entries))
        other = self._pick(len(entries))
        at = one if entries[one].used_at < entries[other].used_at else other
        evicted = entries[at]
        # The last entry fills the gap, so that no others have to move.
        entries[at] = entries[-1]
        entries.pop()
        self._forget(evicted)

    def _forget(self, entry: _Entry) -> None:
        by_key = self._by_scope[entry.scope]
        del by_key[entry.key]
        self.bytes -= entry.size
        if not by_key:
            del self._by_scope[entry.scope]
            self.bytes -= _SCOPE_OVERHEAD
        elif sys.getsizeof(by_key) > _SCOPE_OVERHEAD + _MAX_BYTES_FOR_A_KEY * len(by_key):
            # A dictionary does not shrink when it loses keys.
            self._by_scope[entry.scope] = dict(by_key)
