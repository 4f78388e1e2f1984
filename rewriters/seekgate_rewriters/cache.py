"""A bounded memo, so that the work on a conversation follows what is new in it."""

import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterable
from itertools import repeat
from typing import Any

import msgspec

_ENTRY_OVERHEAD = 600


class _Entry(msgspec.Struct, gc=False):
    value: Any
    size: int
    key: Hashable
    queued_at: int = 0
    """How many bytes had ever been stored when it last went to the back of the queue."""


class Cache:
    """Entries that have long been unused go first. Safe between threads."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self.bytes = self.hits = self.misses = 0
        self._ever_stored = 0
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()
        self._lock = threading.Lock()

    def find(self, scope: Hashable, keys: Iterable[Hashable]) -> list[Any]:
        """The value of each key, or None."""
        values: list[Any] = []
        # Moving an entry costs as much as finding it, so one that is near the back of the queue stays where it is.
        long_ago = self._ever_stored - self.max_bytes // 16
        misses = 0
        for entry in map(self._entries.get, zip(repeat(scope), keys)):
            if entry is None:
                misses += 1
                values.append(None)
            else:
                if entry.queued_at < long_ago:
                    self._requeue(entry)
                values.append(entry.value)
        with self._lock:
            self.hits += len(values) - misses
            self.misses += misses
        return values

    def store(self, scope: Hashable, key: Hashable, value: Any, size: int) -> None:
        """`size` is the bytes that the key and the value keep alive. A key that is there already keeps its value."""
        entry = _Entry(value, size + _ENTRY_OVERHEAD, (scope, key))
        # One huge entry must not push out every conversation in progress.
        if entry.size > self.max_bytes // 4:
            return
        with self._lock:
            if self._entries.setdefault(entry.key, entry) is entry:
                self.bytes += entry.size
                entry.queued_at = self._ever_stored = self._ever_stored + entry.size
            while self.bytes > self.max_bytes:
                self.bytes -= self._entries.popitem(last=False)[1].size

    def _requeue(self, entry: _Entry) -> None:
        with self._lock:
            if entry.key in self._entries:  # another thread may just have evicted it
                self._entries.move_to_end(entry.key)
                entry.queued_at = self._ever_stored
