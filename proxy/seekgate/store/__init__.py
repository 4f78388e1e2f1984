"""Where responses and reasoning are kept between requests: in memory, or on a server that replicas share."""

from seekgate.store.base import Store, StoreError
from seekgate.store.memory import MemoryStore

__all__ = ["Store", "StoreError", "open_store"]


def open_store(location: str, max_bytes: int, ttl: float) -> Store | None:
    """`location` is `none`, `memory` or a server's URL. No connection is made until the store is used."""
    if location == "none":
        return None
    if location == "memory":
        return MemoryStore(max_bytes, ttl)
    # The client library would add to the memory and start-up time of every proxy that does not use it.
    from seekgate.store.valkey import ValkeyStore

    return ValkeyStore(location, max_bytes, ttl)
