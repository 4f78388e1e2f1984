"""Reads stored responses and their items. A conversation comes back whole, or not at all."""

from collections.abc import Awaitable, Callable, Mapping, Sequence

from seekgate.store.base import Store
from seekgate_rewriters.apis.shared.fields import MAX_MESSAGES
from seekgate_rewriters.errors import NotFoundError, TooLargeError
from seekgate_rewriters.state import keys
from seekgate_rewriters.state.responses import ResponseRecord, read_record

_WHY_NOT_FOUND = "It may have expired, been deleted or never been stored."


class History:
    """One client's stored responses, as one request reads them.

    It may read `max_bytes` of items in all, and awaits `reserve` with the size of each lot before it fetches it.
    """

    def __init__(self, store: Store, owner: str, max_bytes: int, reserve: Callable[[int], Awaitable[None]]) -> None:
        self.bytes_read = 0
        self.references_used: list[str] = []
        """The entries that resolved item references, which should live as long as the conversation does."""
        self._store = store
        self._owner = owner
        self._max_bytes = max_bytes
        self._reserve = reserve
        self._items_read = 0

    async def record(self, response_id: str) -> ResponseRecord:
        key = keys.response_key(response_id)
        if key:
            [value] = await self._store.get(self._owner, [key])
            if value is not None:
                return read_record(value)
        raise NotFoundError(f"Response with id {response_id[:100]!r} not found. {_WHY_NOT_FOUND}")

    async def delete(self, response_id: str) -> None:
        record = await self.record(response_id)
        await self._store.delete(self._owner, record.own_keys)

    async def item_keys(self, record: ResponseRecord) -> list[str]:
        """The response's input and then its output."""
        return record.item_keys(await self.contents(record.pages))

    async def contents(self, content_keys: Sequence[str]) -> list[bytes]:
        found = await self._fetch_contents(content_keys)
        try:
            return [found[key] for key in content_keys]
        except KeyError:
            raise NotFoundError("Part of the response's conversation has left the store.") from None

    async def referenced(self, references: Mapping[int, str]) -> dict[int, bytes]:
        """The item for each id. Both are given by their place in the request's input."""
        item_ids = set(references.values())
        content_keys = await self._resolve_outputs(item_ids) | await self._resolve_inputs(item_ids)
        found = await self._fetch_contents([content_keys[id] for id in references.values() if id in content_keys])
        items: dict[int, bytes] = {}
        for position, item_id in references.items():
            if item_id not in content_keys or content_keys[item_id] not in found:
                reason = f"Item with id {item_id[:100]!r} not found. {_WHY_NOT_FOUND}"
                raise NotFoundError(reason, f"input[{position}].id")
            items[position] = found[content_keys[item_id]]
        return items

    async def _resolve_outputs(self, item_ids: set[str]) -> dict[str, str]:
        """The content key of each output item that is known."""
        pointers = {item_id: key for item_id in item_ids if (key := keys.output_item_key(item_id))}
        found = await self._fetch(list(pointers.values()))
        self.references_used += found
        return {item_id: found[key].decode() for item_id, key in pointers.items() if key in found}

    async def _resolve_inputs(self, item_ids: set[str]) -> dict[str, str]:
        """The content key of each input item whose response is still stored."""
        places = {item_id: place for item_id in item_ids if (place := keys.input_item_place(item_id))}
        found = await self._fetch(list({place.response_key for place in places.values()}))
        records = {key: read_record(value) for key, value in found.items()}
        places = {item_id: place for item_id, place in places.items() if place.response_key in records}
        page_keys = {records[place.response_key].page_of(place.position) for place in places.values()}
        pages = await self._fetch_contents([key for key in page_keys if key])
        self.references_used += [*records, *pages]
        return {
            item_id: key
            for item_id, place in places.items()
            if (key := records[place.response_key].input_key(place.position, pages))
        }

    async def _fetch_contents(self, content_keys: Sequence[str]) -> dict[str, bytes]:
        # A few bytes of a request can name any amount of stored text, so it is held to the limits of a body.
        size = sum(map(keys.content_size, content_keys))
        self.bytes_read += size
        self._items_read += len(content_keys)
        if self.bytes_read > self._max_bytes:
            raise TooLargeError(f"the stored conversation is larger than {self._max_bytes >> 20} MiB")
        if self._items_read > MAX_MESSAGES:
            raise TooLargeError(f"the stored conversation has more than {MAX_MESSAGES} items")
        await self._reserve(size)
        return await self._fetch(list(dict.fromkeys(content_keys)))

    async def _fetch(self, wanted: list[str]) -> dict[str, bytes]:
        values = await self._store.get(self._owner, wanted)
        return {key: value for key, value in zip(wanted, values, strict=True) if value is not None}
