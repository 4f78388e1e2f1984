"""How a response is stored.

Each item is an entry of its own, as the JSON that crossed the wire. A response's record lists the items of its whole
conversation, so it does not depend on the responses before it. Long lists are cut into pages, which are entries too
and which the later responses of a conversation share.
"""

import secrets
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import msgspec
from xxhash import xxh3_128_intdigest

from seekgate_rewriters.cache import Cache
from seekgate_rewriters.state import keys

_PAGE_LENGTH = 32
# It is secret, so that a client cannot work out the fingerprint of any bytes.
_FINGERPRINT_SEED = secrets.randbits(64)


class Blob:
    """Bytes that are stored under their own digest, which is worked out once and only when it is needed."""

    def __init__(self, data: bytes) -> None:
        self.data = data

    @cached_property
    def key(self) -> str:
        return keys.content_key(self.data)

    def recall_key(self, cache: Cache, salt: str | None) -> None:
        """For large bytes that come again with every turn. Recognising them is many times quicker than their digest."""
        scope = Blob, salt
        fingerprint = xxh3_128_intdigest(self.data, _FINGERPRINT_SEED)
        [known] = cache.find(scope, [fingerprint])
        if known:
            self.key = known
        else:
            cache.store(scope, fingerprint, self.key, len(self.key))


class ResponseRecord(msgspec.Struct, kw_only=True):
    """The entry under a response's id. What is large stands in it as a content key."""

    fields: msgspec.Raw
    """The response without its instructions, tools and output."""
    instructions: str
    tools: str
    pages: list[str]
    last_items: list[str]
    """The items after the last full page."""
    input_count: int
    """How many of the items are input. The rest are the output."""
    own_keys: list[str]
    """The entries that deleting the response removes: this one, and those that only it leads to."""

    def item_keys(self, pages: Sequence[bytes]) -> list[str]:
        """All of the conversation's items, given the values of `self.pages`."""
        return [key for page in pages for key in _PAGE.decode(page)] + self.last_items

    def page_of(self, position: int) -> str | None:
        """The key of the page that lists an item, or None for one of `last_items`."""
        number = position // _PAGE_LENGTH
        return self.pages[number] if number < len(self.pages) else None

    def input_key(self, position: int, pages: Mapping[str, bytes]) -> str | None:
        """None if there is no such input item, or if its page is not among `pages`."""
        page = self.page_of(position)
        if position >= self.input_count or (page and page not in pages):
            return None
        item_keys = _PAGE.decode(pages[page]) if page else self.last_items
        return item_keys[position % _PAGE_LENGTH]

    def response(self, instructions: bytes, tools: bytes, output: Sequence[bytes]) -> dict[str, Any]:
        """The response as its client first got it."""
        return _FIELDS.decode(self.fields) | {
            "instructions": msgspec.Raw(instructions),
            "tools": msgspec.Raw(tools),
            "output": [msgspec.Raw(item) for item in output],
        }


_RECORD = msgspec.json.Decoder(ResponseRecord)
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_PAGE = msgspec.json.Decoder(list[str])


def read_record(value: bytes) -> ResponseRecord:
    return _RECORD.decode(value)


class Entries(msgspec.Struct):
    """What one response leaves in the store."""

    new: dict[str, bytes]
    shared: dict[str, bytes]
    """Entries that an earlier request may have stored already."""


class FinishedResponse(msgspec.Struct, kw_only=True):
    """A response and its conversation, as JSON."""

    id: str
    fields: bytes
    instructions: Blob
    tools: Blob
    input: list[Blob]
    output: dict[str, Blob]
    """By item id."""

    @property
    def size(self) -> int:
        return sum([len(item.data) for item in (*self.input, *self.output.values())])

    def entries(self, reasoning: dict[str, bytes]) -> Entries:
        """`reasoning` holds the entries that restore this turn's reasoning, which are deleted with the response."""
        items = [*self.input, *self.output.values()]
        item_keys = [item.key for item in items]
        paged = len(items) - len(items) % _PAGE_LENGTH
        pages = [
            Blob(msgspec.json.encode(item_keys[start : start + _PAGE_LENGTH]))
            for start in range(0, paged, _PAGE_LENGTH)
        ]
        shared = {content.key: content.data for content in (*items, *pages, self.instructions, self.tools)}
        new = dict(reasoning)
        for item_id, item in self.output.items():
            new[_own(keys.output_item_key(item_id))] = item.key.encode()
        record_key = _own(keys.response_key(self.id))
        record = ResponseRecord(
            fields=msgspec.Raw(self.fields),
            instructions=self.instructions.key,
            tools=self.tools.key,
            pages=[page.key for page in pages],
            last_items=item_keys[paged:],
            input_count=len(self.input),
            own_keys=[record_key, *new],
        )
        new[record_key] = msgspec.json.encode(record)
        return Entries(new, shared)


def _own(key: str | None) -> str:
    assert key, "an id that was made here has a key"
    return key
