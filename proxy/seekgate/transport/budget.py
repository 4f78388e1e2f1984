"""The memory that the requests in flight share."""

import asyncio
from collections.abc import Hashable
from typing import NamedTuple


class _Waiter(NamedTuple):
    size: int
    granted: asyncio.Future[None]


class MemoryBudget:
    """Bytes that holders reserve and give back. One that does not fit waits, and those that fit may pass it.

    A holder that waits asks for all that it will ever need. Whoever was granted last can therefore always finish,
    so holders that each have a part cannot wait for each other for ever.
    """

    def __init__(self, capacity: int) -> None:
        self.used = 0
        self._peak = 0
        self._capacity = capacity
        # A larger reservation would have to wait for a moment with no other traffic.
        self.largest = capacity // 2
        # Large requests leave room, so that a burst of screenshots does not hold up the other agents.
        self._largest_ordinary = capacity // 32
        self._capacity_for_large = capacity * 7 // 8
        self._held: dict[Hashable, int] = {}
        self._waiters: dict[Hashable, _Waiter] = {}
        self._granting: asyncio.Handle | None = None

    def fits(self, holder: Hashable, size: int) -> bool:
        growth = min(size, self.largest) - self._held.get(holder, 0)
        capacity = self._capacity if size <= self._largest_ordinary else self._capacity_for_large
        return growth <= 0 or self.used + growth <= capacity

    def is_waiting(self, holder: Hashable) -> bool:
        return holder in self._waiters

    async def reserve(self, holder: Hashable, size: int) -> None:
        """Waits until `holder` can have `size` bytes in all."""
        size = min(size, self.largest)
        if self.fits(holder, size):
            self.resize(holder, size)
            return
        waiter = _Waiter(size, asyncio.get_running_loop().create_future())
        self._waiters[holder] = waiter
        try:
            await waiter.granted
        finally:
            del self._waiters[holder]

    def resize(self, holder: Hashable, size: int) -> None:
        """Never waits. It is for giving back, and for memory that is in use already."""
        growth = size - self._held.pop(holder, 0)
        if size:
            self._held[holder] = size
        self.used += growth
        if self.used > self._peak:
            self._peak = self.used
        if growth < 0 and self._waiters and self._granting is None:
            # Once for each turn of the loop, since there may be thousands of waiters and of holders that give back.
            self._granting = asyncio.get_running_loop().call_soon(self._grant_waiters)

    def shrink(self, holder: Hashable, size: int) -> None:
        """Gives back whatever `holder` has beyond `size`."""
        self.resize(holder, min(size, self._held.get(holder, 0)))

    def take_peak(self) -> int:
        """The most that was in use since the last call."""
        peak = self._peak
        self._peak = self.used
        return peak

    def _grant_waiters(self) -> None:
        self._granting = None
        for holder, waiter in self._waiters.items():
            if not waiter.granted.done() and self.fits(holder, waiter.size):
                waiter.granted.set_result(None)
                self.resize(holder, waiter.size)
