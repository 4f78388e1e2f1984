"""The store's keys. Each starts with the version of the stored formats, so no release reads an entry of another.

Only hexadecimal ids and digests go into a key, never a client's text.
"""

import hashlib
import re
from typing import NamedTuple

_VERSION = "v1"
_RESPONSE = f"{_VERSION}:response:"
# What `unique_id` makes.
_OWN_ID = "[0-9a-f]{24}"
_RESPONSE_ID = re.compile(f"resp_({_OWN_ID})")
_OUTPUT_ITEM_ID = re.compile(f"[a-z]+_({_OWN_ID})")
_INPUT_ITEM_ID = re.compile(f"item_({_OWN_ID})_([0-9]{{1,9}})")
# Gateways and frameworks put their own text around a call's id.
_CALL_ID = re.compile(f"(?<![0-9a-f]){_OWN_ID}(?![0-9a-f])")


class InputPlace(NamedTuple):
    """Where an input item is: in which response's record, and how far into its items."""

    response_key: str
    position: int


def content_key(data: bytes) -> str:
    """Equal bytes have one key, so they are held once. The key tells their size before they are fetched."""
    return f"{_VERSION}:content:{hashlib.sha256(data).hexdigest()[:32]}_{len(data)}"


def content_size(key: str) -> int:
    return int(key.rpartition("_")[2])


def response_key(response_id: str) -> str | None:
    """None for an id that was not made here."""
    own = _RESPONSE_ID.fullmatch(response_id)
    return _RESPONSE + own[1] if own else None


def output_item_key(item_id: str) -> str | None:
    """The entry that holds the item's content key. None for an id that was not made here."""
    own = _OUTPUT_ITEM_ID.fullmatch(item_id)
    return f"{_VERSION}:item:{own[1]}" if own else None


def input_item_id(response_id: str, position: int) -> str:
    """An id for an item that came without one. It leads through the response, so it is deleted with it."""
    return f"item_{response_id.removeprefix('resp_')}_{position}"


def input_item_place(item_id: str) -> InputPlace | None:
    """None for anything but an `input_item_id`."""
    own = _INPUT_ITEM_ID.fullmatch(item_id)
    return InputPlace(_RESPONSE + own[1], int(own[2])) if own else None


def call_key(call_id: str) -> str | None:
    """The same on every API. None for an id that was not made here."""
    own = _CALL_ID.search(call_id)
    return f"{_VERSION}:call:{own[0]}" if own else None


def answer_key(digest: str) -> str:
    return f"{_VERSION}:answer:{digest}"
