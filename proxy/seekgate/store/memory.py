"""The default store, in the proxy's own memory."""

import time
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from itertools import chain

import msgspec

from seekgate.store.base import require_room

# What Python needs for an entry beside its value: the key, the record and the dictionary's slot.
_ENTRY_OVERHEAD = 360


class _Entry(msgspec.Struct, gc=False):
    value: bytes
    expires_at: float


class MemoryStore:
    """A store of at most `max_bytes`. When it is full, the entries that are nearest to expiring go first."""

    def __init__(self, max_bytes: int, ttl: float, clock: Callable[[], float] = time.monotonic) -> None:
        self.size = 0
        self._max_bytes = max_bytes
        self._ttl = ttl
        self._clock = clock
        # Every entry gets the same lifetime, so the order of writing is also the order of expiry.
        self._entries: OrderedDict[tuple[str, str], _Entry] = OrderedDict()

    async def get(self, owner: str, keys: Sequence[str]) -> list[bytes | None]:
        self._evict(self._clock())
        entries = [self._entries.get((owner, key)) for key in keys]
        return [None if entry is None else entry.value for entry in entries]

    async def put(
        self, owner: str, new: Mapping[str, bytes], shared: Mapping[str, bytes], used: Sequence[str] = ()
    ) -> None:
        values = [*new.values(), *shared.values()]
        require_room(sum(map(len, values)) + _ENTRY_OVERHEAD * len(values), self._max_bytes)
        now = self._clock()
        expires_at = now + self._ttl
        for key in chain(shared, used):
            place = (owner, key)
            if entry := self._entries.get(place):
                entry.expires_at = expires_at
                self._entries.move_to_end(place)
            elif key in shared:
                self._add(place, _Entry(shared[key], expires_at))
        for key, value in new.items():
            place = (owner, key)
            if place in self._entries:
                self._remove(place)
            self._add(place, _Entry(value, expires_at))
        self._evict(now)

    async def delete(self, owner: str, keys: Sequence[str]) -> None:
        for key in keys:
            self._remove((owner, key))

    async def close(self) -> None:
        self._entries.clear()
        self.size = 0

    def _add(self, place: tuple[str, str], entry: _Entry) -> None:
        self._entries[place] = entry
        self.size += len(entry.value) + _ENTRY_OVERHEAD

    def _remove(self, place: tuple[str, str]) -> None:
        entry = self._entries.pop(place, None)
        if entry is not None:
            self.size -= len(entry.value) + _ENTRY_OVERHEAD

    def _evict(self, now: float) -> None:
        while self._entries:
            place, oldest = next(iter(self._entries.items()))
            if self.size <= self._max_bytes and oldest.expires_at > now:
                return
            self._remove(place)
