"""The list of a stored response's input items, a page at a time."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

import msgspec

from seekgate_rewriters import jsontext
from seekgate_rewriters.apis.shared.output_formats import NULL
from seekgate_rewriters.errors import BadRequestError
from seekgate_rewriters.state import keys

_HAVE_STATUS = ("message", "function_call", "function_call_output", "custom_tool_call", "custom_tool_call_output")
_QUERY_TYPES = {
    "limit": Annotated[int, msgspec.Meta(ge=1, le=100)],
    "order": Literal["asc", "desc"],
    "after": str,
    "before": str,
}


class PageQuery(msgspec.Struct):
    """Which page of the list a client wants."""

    limit: int = 20
    order: Literal["asc", "desc"] = "desc"
    after: str = ""
    before: str = ""


class _Item(msgspec.Struct):
    """The fields that a list may have to fill in."""

    id: Any = None
    type: str | None = None
    role: Any = None
    status: Any = None
    content: msgspec.Raw = NULL


_ITEM = msgspec.json.Decoder(_Item)
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])


def read_query(query: Mapping[str, str]) -> PageQuery:
    values = {}
    for name in _QUERY_TYPES.keys() & query.keys():
        try:
            values[name] = msgspec.convert(query[name], _QUERY_TYPES[name], strict=False)
        except msgspec.ValidationError as error:
            raise BadRequestError(str(error)[:300], name) from None
    return PageQuery(**values)


def page_body(response_id: str, items: Sequence[bytes], query: PageQuery) -> dict[str, Any]:
    by_id = _by_id(response_id, items)
    ids = list(by_id) if query.order == "asc" else list(reversed(by_id))
    start = _position(ids, query.after, "after") + 1 if query.after else 0
    end = _position(ids, query.before, "before") if query.before else len(ids)
    remaining = ids[start:end]
    page = remaining[: query.limit]
    return {
        "object": "list",
        "data": [_listed(item_id, by_id[item_id]) for item_id in page],
        "first_id": page[0] if page else None,
        "last_id": page[-1] if page else None,
        "has_more": len(remaining) > len(page),
    }


def _by_id(response_id: str, items: Sequence[bytes]) -> dict[str, bytes]:
    """Paging needs ids that differ, so an item without an id of its own gets one."""
    by_id: dict[str, bytes] = {}
    for position, item in enumerate(items):
        item_id = jsontext.read_part(_ITEM, item).id
        if not item_id or not isinstance(item_id, str) or item_id in by_id:
            item_id = keys.input_item_id(response_id, position)
        by_id[item_id] = item
    return by_id


def _position(ids: list[str], item_id: str, field: str) -> int:
    if item_id not in ids:
        raise BadRequestError("the response has no input item with this id", field)
    return ids.index(item_id)


def _listed(item_id: str, data: bytes) -> dict[str, Any]:
    """The item as it was sent, with its short forms written out."""
    item = jsontext.read_part(_ITEM, data)
    listed: dict[str, Any] = jsontext.read_part(_FIELDS, data)
    listed["id"] = item_id
    listed["type"] = item.type or "message"
    if listed["type"] in _HAVE_STATUS:
        listed["status"] = item.status or "completed"
    is_plain_text = bytes(item.content).startswith(b'"')
    if listed["type"] == "message" and is_plain_text:
        part = {"type": "output_text", "annotations": []} if item.role == "assistant" else {"type": "input_text"}
        listed["content"] = [part | {"text": item.content}]
    return listed
