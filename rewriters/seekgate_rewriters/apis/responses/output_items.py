"""Each part of a reply as a Responses item."""

from typing import Any, Literal, NamedTuple

import msgspec

from seekgate_rewriters.state import encrypted_content
from seekgate_rewriters.types.accumulator import Part

Status = Literal["in_progress", "completed", "incomplete"]


class TextSlot(NamedTuple):
    """Where an item that is not a call holds its text."""

    list_field: str
    index_field: str
    part_type: str
    part_events: str


class ItemKind(NamedTuple):
    """How one kind of part is spelled, as an item and in the events about it."""

    type: str
    id_prefix: str
    text_events: str
    """The start of the names of its `delta` and `done` events. Empty if it has none."""
    text_field: str
    slot: TextSlot | None = None


_ANSWER_SLOT = TextSlot("content", "content_index", "output_text", "response.content_part")
_REASONING_SLOT = TextSlot("content", "content_index", "reasoning_text", "response.content_part")
_SUMMARY_SLOT = TextSlot("summary", "summary_index", "summary_text", "response.reasoning_summary_part")

ANSWER = ItemKind("message", "msg", "response.output_text", "text", _ANSWER_SLOT)
_REASONING = ItemKind("reasoning", "rs", "response.reasoning_text", "text", _REASONING_SLOT)
_SUMMARY = ItemKind("reasoning", "rs", "response.reasoning_summary_text", "text", _SUMMARY_SLOT)
_CALLS = {
    "function": ItemKind("function_call", "fc", "response.function_call_arguments", "arguments"),
    "custom": ItemKind("custom_tool_call", "ctc", "response.custom_tool_call_input", "input"),
    "search": ItemKind("tool_search_call", "tsc", "", "arguments"),
}


class OutputItem:
    """A part of the reply, as an item."""

    __slots__ = ("id", "kind", "part")

    def __init__(self, part: Part, wants_summary: bool) -> None:
        self.part = part
        if part.kind == "call":
            self.kind = _CALLS[part.call.kind]
        elif part.kind == "text":
            self.kind = ANSWER
        else:
            # Never both, because Codex and Microsoft's Agent Framework would show the reasoning twice.
            self.kind = _SUMMARY if wants_summary else _REASONING
        self.id = f"{self.kind.id_prefix}_{part.id}"

    def body(self, status: Status, logprobs: msgspec.Raw) -> dict[str, Any]:
        """An item in progress is empty. Only an answer has `logprobs`."""
        item: dict[str, Any] = {"id": self.id, "type": self.kind.type, "status": status}
        slot = self.kind.slot
        if slot is None:
            return item | self._call_fields(status)
        item |= {"role": "assistant", "content": []} if self.kind is ANSWER else {"summary": [], "content": []}
        if status == "in_progress":
            return item
        item[slot.list_field] = [self.text_part(slot, logprobs)]
        if self.kind is not ANSWER:
            # Always sent: LangChain and Vercel's SDK do not ask for it, but may send back nothing else.
            item["encrypted_content"] = encrypted_content.encode(self.part.text)
        return item

    def text_part(self, slot: TextSlot, logprobs: msgspec.Raw) -> dict[str, Any]:
        """With the text so far."""
        text_part: dict[str, Any] = {"type": slot.part_type, "text": self.part.text}
        if self.kind is ANSWER:
            text_part["annotations"] = []
            text_part["logprobs"] = logprobs
        return text_part

    def _call_fields(self, status: Status) -> dict[str, Any]:
        call = self.part.call
        fields: dict[str, Any] = {"call_id": f"call_{self.part.id}"}
        if call.kind == "search":
            arguments = _on_one_line(self.part.text) if status == "completed" else {}
            return fields | {"execution": "client", "arguments": arguments}
        if call.namespace:
            fields["namespace"] = call.namespace
        return fields | {"name": call.name, self.kind.text_field: self.part.text}


def _on_one_line(json: str) -> msgspec.Raw:
    """A line break would end a server-sent event. In valid JSON, one can only stand between values."""
    return msgspec.Raw(json.replace("\r", " ").replace("\n", " "))
