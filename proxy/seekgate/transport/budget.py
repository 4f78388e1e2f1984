"""The memory that the requests in flight share."""

import asyncio
from typing import NamedTuple


class _Waiter(NamedTuple):
    size: int
    granted: asyncio.Future[None]


class MemoryBudget:
    """Bytes that requests reserve and give back. One that does not fit waits, and those that fit may pass it.

    A request that waits asks for all that it will ever need. Whoever was granted last can therefore always finish,
    so requests that each hold a part cannot wait for each other for ever.
    """

    def __init__(self, capacity: int) -> None:
        self.used = 0
        self.peak = 0
        """The most that was in use since `take_peak`."""
        self.largest_reservation = capacity // 2
        self._capacity = capacity
        # Large requests leave room, so that a burst of screenshots does not hold up the other agents.
        self._largest_ordinary = capacity // 32
        self._capacity_for_large = capacity * 7 // 8
        self._waiters: dict[Reservation, _Waiter] = {}

    def take_peak(self) -> int:
        peak = self.peak
        self.peak = self.used
        return peak

    def _fits(self, reservation: "Reservation", size: int) -> bool:
        capacity = self._capacity if size <= self._largest_ordinary else self._capacity_for_large
        return size <= reservation.size or self.used - reservation.size + size <= capacity

    def _assign(self, reservation: "Reservation", size: int) -> None:
        self.used += size - reservation.size
        reservation.size = size
        if self.used > self.peak:
            self.peak = self.used

    def _grant_waiters(self) -> None:
        for reservation, waiter in self._waiters.items():
            if not waiter.granted.done() and self._fits(reservation, waiter.size):
                self._assign(reservation, waiter.size)
                waiter.granted.set_result(None)


class Reservation:
    """One request's part of a `MemoryBudget`."""

    __slots__ = ("_budget", "size")

    def __init__(self, budget: MemoryBudget) -> None:
        self.size = 0
        self._budget = budget

    @property
    def is_waiting(self) -> bool:
        return self in self._budget._waiters

    async def reserve(self, size: int) -> None:
        """Waits until it can hold `size` bytes."""
        budget = self._budget
        size = min(size, budget.largest_reservation)
        if budget._fits(self, size):
            self.resize(size)
            return
        waiter = _Waiter(size, asyncio.get_running_loop().create_future())
        budget._waiters[self] = waiter
        try:
            await waiter.granted
        finally:
            del budget._waiters[self]

    def resize(self, size: int) -> None:
        """Never waits. It is for giving back, and for memory that is in use already."""
        budget = self._budget
        gives_back = size < self.size
        budget._assign(self, size)
        if gives_back and budget._waiters:
            budget._grant_waiters()
