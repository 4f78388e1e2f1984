"""What every store provides."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from seekgate.telemetry.record import STORE_UNAVAILABLE
from seekgate_rewriters.errors import UnavailableError


class StoreError(UnavailableError):
    """The store is down, slow or full."""

    kind = STORE_UNAVAILABLE


class Store(Protocol):
    """Entries of bytes that expire. An owner sees only its own, and any entry may be lost at any time."""

    async def get(self, owner: str, keys: Sequence[str]) -> list[bytes | None]:
        """The value of each key, or None."""

    async def put(
        self, owner: str, new: Mapping[str, bytes], shared: Mapping[str, bytes], used: Sequence[str] = ()
    ) -> None:
        """Gives every entry a full lifetime.

        A `shared` entry may be there already, and is then not written again. A `used` one that is gone stays gone.
        """

    async def delete(self, owner: str, keys: Sequence[str]) -> None: ...

    async def close(self) -> None: ...


def require_room(size: int, max_bytes: int) -> None:
    """Refuses a write that would push out every other entry and still not fit."""
    if size > max_bytes:
        raise StoreError("the conversation is larger than store_mib")
