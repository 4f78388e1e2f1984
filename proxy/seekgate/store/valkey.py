"""The store that replicas share: a Valkey or Redis server."""

import asyncio
import hashlib
import math
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from itertools import chain

import msgspec
from valkey.asyncio import BlockingConnectionPool, Valkey
from valkey.exceptions import OutOfMemoryError, ValkeyError

from seekgate.store.base import StoreError, require_room
from seekgate_rewriters.errors import SetupError

TIMEOUT_SECONDS = 2
_MAX_CONNECTIONS = 32
# The client holds the event loop while it writes or parses one round trip.
_KEYS_IN_A_ROUND_TRIP = 2000

# Renews the entries that are there, and returns the keys of the others.
# The keys come as one JSON argument, because the client takes longer over a command for each than a whole turn takes.
_RENEW = """
local absent = {}
for _, key in ipairs(cjson.decode(ARGV[3])) do
    if redis.call('PEXPIRE', ARGV[1] .. key, ARGV[2]) == 0 then
        table.insert(absent, key)
    end
end
return absent
"""


class ValkeyStore:
    """A store on a server. The server's `maxmemory` bounds its size, and `max_bytes` bounds one write."""

    def __init__(self, url: str, max_bytes: int, ttl: float) -> None:
        try:
            pool = BlockingConnectionPool.from_url(url, max_connections=_MAX_CONNECTIONS, timeout=None)
            # This opens no socket. It tries the URL's options, which would otherwise fail with the first request.
            pool.make_connection()  # type: ignore[no-untyped-call]
        except TypeError, ValueError, ValkeyError:
            raise SetupError("store: the URL has a port or an option that the valkey library does not take") from None
        self._client = Valkey.from_pool(pool)
        self._renew = self._client.register_script(_RENEW)
        self._max_bytes = max_bytes
        self._ttl_ms = math.ceil(ttl * 1000)
        self._recovery: asyncio.Task[None] | None = None
        """Runs from an operation's timeout until the server answers again."""

    async def get(self, owner: str, keys: Sequence[str]) -> list[bytes | None]:
        if not keys:
            return []
        prefix = _prefix(owner)
        values: list[bytes | None] = []
        async with self._guarded():
            for batch in _batches(keys):
                values += await self._client.mget([prefix + key for key in batch])
        return values

    async def put(
        self, owner: str, new: Mapping[str, bytes], shared: Mapping[str, bytes], used: Sequence[str] = ()
    ) -> None:
        require_room(sum(map(len, chain(new.values(), shared.values()))), self._max_bytes)
        prefix = _prefix(owner)
        async with self._guarded():
            absent = await self._renew_present(prefix, [*shared, *used]) if shared or used else []
            # The new entries name the shared ones, so they go last.
            entries = {key: shared[key] for key in absent if key in shared} | dict(new)
            for batch in _batches(list(entries)):
                # As a transaction, a full server takes all of the batch or none.
                writes = self._client.pipeline(transaction=True)
                for key in batch:
                    writes.set(prefix + key, entries[key], px=self._ttl_ms)
                await writes.execute()

    async def delete(self, owner: str, keys: Sequence[str]) -> None:
        prefix = _prefix(owner)
        async with self._guarded():
            await self._client.delete(*[prefix + key for key in keys])

    async def close(self) -> None:
        if self._recovery:
            self._recovery.cancel()
        await self._client.aclose()

    @asynccontextmanager
    async def _guarded(self) -> AsyncIterator[None]:
        """Bounds the wait. The library's messages hold the server's address and users' text, so none is passed on."""
        if self._recovery:
            raise StoreError("the store has stopped answering")
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                yield
        except TimeoutError:
            self._recovery = self._recovery or asyncio.create_task(self._recover())
            raise StoreError(f"the store did not answer within {TIMEOUT_SECONDS} seconds") from None
        except OutOfMemoryError:
            raise StoreError("the store is full") from None
        except (ValkeyError, OSError) as error:
            raise StoreError(f"the store failed with {type(error).__name__}") from None

    async def _recover(self) -> None:
        """Waits for the server, so that no request has to."""
        try:
            while await self._is_silent():
                pass
        finally:
            self._recovery = None

    async def _is_silent(self) -> bool:
        try:
            await asyncio.wait_for(self._client.ping(), TIMEOUT_SECONDS)
        except TimeoutError:
            return True
        except ValkeyError, OSError:
            # A quick failure holds up no request.
            pass
        return False

    async def _renew_present(self, prefix: str, keys: list[str]) -> list[str]:
        """Returns the keys that the server does not have."""
        absent = await self._renew(args=[prefix, self._ttl_ms, msgspec.json.encode(keys)])
        return [key.decode() for key in absent]


def _batches(keys: Sequence[str]) -> list[Sequence[str]]:
    return [keys[start : start + _KEYS_IN_A_ROUND_TRIP] for start in range(0, len(keys), _KEYS_IN_A_ROUND_TRIP)]


def _prefix(owner: str) -> str:
    """A client's name can hold any character, so only its digest goes into a key."""
    return f"seekgate:{hashlib.sha256(owner.encode()).hexdigest()[:32]}:"
