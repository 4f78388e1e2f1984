"""Responses replies. The final response is built from the same parts as the events before it."""

from typing import Any, NamedTuple

import msgspec

from seekgate_rewriters.apis.shared.base import PartWriter, named_event, to_json
from seekgate_rewriters.apis.shared.openai import ERROR_CODES, describe_logprobs
from seekgate_rewriters.errors import BadRequestError, RequestError
from seekgate_rewriters.types.accumulator import Part, ResponseAccumulator
from seekgate_rewriters.types.events import Logprob, Usage


class _ItemKind(NamedTuple):
    type: str
    id_prefix: str
    event_stem: str
    text_field: str


_ITEMS = {
    "reasoning": _ItemKind("reasoning", "rs", "response.reasoning_text", "text"),
    "text": _ItemKind("message", "msg", "response.output_text", "text"),
    "function": _ItemKind("function_call", "fc", "response.function_call_arguments", "arguments"),
    "custom": _ItemKind("custom_tool_call", "ctc", "response.custom_tool_call_input", "input"),
    "search": _ItemKind("tool_search_call", "tsc", "", "arguments"),
}


class ResponsesWriter(PartWriter):
    _sequence = -1
    _delta_head = b""

    def whole(self, choices: list[ResponseAccumulator], usage: Usage) -> dict[str, Any]:
        items = [_describe_item(part, done=True) for part in choices[0].parts]
        if choices[0].finish.reason != "length":
            return self._response("completed", items, usage)
        return self._response("incomplete", items, usage) | {"incomplete_details": {"reason": "max_output_tokens"}}

    def start(self) -> bytes:
        return self._event("response.created", response=self._response("in_progress", [])) + self.keep_alive()

    def opened(self, part: Part) -> None:
        self._emit_for_item("response.output_item.added", item=_describe_item(part, done=False))
        if part.kind != "call":
            self._emit_for_part("response.content_part.added", part, part=_describe_content(part, ""))
        stem = _row(part).event_stem
        # All of a delta event but its last two fields, written once for each part instead of once for each token.
        self._delta_head = named_event({"type": f"{stem}.delta", **self._place(part)})[:-3] if stem else b""

    def grew(self, part: Part, text: str, logprobs: tuple[Logprob, ...]) -> None:
        if self._delta_head:
            self._sequence += 1
            extra = b""
            if part.kind == "text":
                extra = b',"logprobs":%b' % to_json(describe_logprobs(logprobs) if logprobs else ())
            self.emit(
                b'%b%b,"delta":%b,"sequence_number":%d}\n\n' % (self._delta_head, extra, to_json(text), self._sequence)
            )

    def closed(self, part: Part) -> None:
        # Codex runs a call as soon as its item is done.
        if part.cut_off:
            return
        _, _, stem, field = _row(part)
        fields: dict[str, Any] = {field: part.text}
        if part.kind == "text":
            fields["logprobs"] = describe_logprobs(part.logprobs)
        elif part.kind == "call":
            fields["name"] = part.call.name
        if stem:
            self._emit_for_part(f"{stem}.done", part, **fields)
        if part.kind != "call":
            self._emit_for_part("response.content_part.done", part, part=_describe_content(part, fields[field]))
        self._emit_for_item("response.output_item.done", item=_describe_item(part, done=True))

    def keep_alive(self) -> bytes:
        # Codex does not count a comment as a sign of life.
        # An agent's tools and instructions run to tens of kilobytes, too much to repeat in every one.
        response = self._response("in_progress", []) | {"instructions": None, "tools": ()}
        return self._event("response.in_progress", response=response)

    def end(self, usage: Usage) -> bytes:
        response = self.whole([self], usage)
        return self._event(f"response.{response['status']}", response=response)

    def fail(self, error: RequestError) -> bytes:
        code = ERROR_CODES.get(type(error), "invalid_prompt" if isinstance(error, BadRequestError) else "server_error")
        response = self._response("failed", []) | {"error": {"code": code, "message": str(error)}}
        return self._event("response.failed", response=response)

    def _event(self, kind: str, **fields: Any) -> bytes:
        self._sequence += 1
        return named_event({"type": kind, **fields, "sequence_number": self._sequence})

    def _place(self, part: Part) -> dict[str, Any]:
        place = {"item_id": _item_id(part), "output_index": len(self.parts) - 1}
        return place if part.kind == "call" else place | {"content_index": 0}

    def _emit_for_item(self, kind: str, item: dict[str, Any]) -> None:
        self.emit(self._event(kind, output_index=len(self.parts) - 1, item=item))

    def _emit_for_part(self, kind: str, owner: Part, **fields: Any) -> None:
        self.emit(self._event(kind, **self._place(owner), **fields))

    def _response(self, status: str, items: list[dict[str, Any]], usage: Usage | None = None) -> dict[str, Any]:
        return {
            "id": f"resp_{self.id}",
            "object": "response",
            "created_at": self.created,
            "model": self.reply.model,
            "status": status,
            "error": None,
            "incomplete_details": None,
            "output": items,
            "usage": usage and _describe_usage(usage),
            "store": False,
            **self.request.api_fields,
        }


def _row(part: Part) -> _ItemKind:
    return _ITEMS[part.call.kind if part.kind == "call" else part.kind]


def _item_id(part: Part) -> str:
    return f"{_row(part).id_prefix}_{part.id}"


def _describe_item(part: Part, done: bool) -> dict[str, Any]:
    kind, _, _, field = _row(part)
    text = part.text if done else ""
    status = "in_progress" if not done else "incomplete" if part.cut_off else "completed"
    item: dict[str, Any] = {"id": _item_id(part), "type": kind, "status": status}
    if part.kind != "call":
        item["content"] = [_describe_content(part, text)] if done else []
        return item | {"role": "assistant"} if part.kind == "text" else item | {"summary": []}
    item["call_id"] = f"call_{part.id}"
    if part.call.kind == "search":
        return item | {"execution": "client", field: msgspec.Raw(text if status == "completed" else "{}")}
    if part.call.namespace:
        item["namespace"] = part.call.namespace
    return item | {"name": part.call.name, field: text}


def _describe_content(part: Part, text: str) -> dict[str, Any]:
    if part.kind == "reasoning":
        return {"type": "reasoning_text", "text": text}
    return {"type": "output_text", "text": text, "annotations": [], "logprobs": describe_logprobs(part.logprobs)}


def _describe_usage(usage: Usage) -> dict[str, Any]:
    return {
        "input_tokens": usage.input,
        "input_tokens_details": {"cached_tokens": usage.cached, "cache_write_tokens": 0},
        "output_tokens": usage.output,
        "output_tokens_details": {"reasoning_tokens": usage.reasoning},
        "total_tokens": usage.input + usage.output,
    }
