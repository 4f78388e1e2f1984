"""Messages replies."""

from typing import Any

import msgspec

from seekgate_rewriters.apis.shared.base import PartWriter, named_event, to_json
from seekgate_rewriters.errors import EngineSetupError, RequestError
from seekgate_rewriters.types.accumulator import Part, ResponseAccumulator
from seekgate_rewriters.types.events import Finish, Logprob, Usage

# Clients send it back unread, and some drop a thinking block that has none.
_SIGNATURE = "seekgate"
_STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use"}
_DELTAS = {
    "reasoning": b'"type":"thinking_delta","thinking"',
    "text": b'"type":"text_delta","text"',
    "call": b'"type":"input_json_delta","partial_json"',
}
_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    500: "api_error",
}


def error_body(error: RequestError) -> dict[str, Any]:
    # After an api_error, Claude Code tries again without streaming.
    kind = _ERROR_TYPES.get(error.status, "invalid_request_error" if error.status < 500 else "overloaded_error")
    if isinstance(error, EngineSetupError):
        kind = "api_error"
    body: dict[str, Any] = {"type": kind, "message": str(error)}
    if error.field == "thread":
        # The SDK's tool runner asks for a thread by default. On this code it sends the whole history instead.
        body["details"] = {"error_code": "thread_unsupported_request"}
    return {"type": "error", "error": body}


class MessagesWriter(PartWriter):
    """Writes a Messages reply."""

    def whole(self, choices: list[ResponseAccumulator], usage: Usage) -> dict[str, Any]:
        # An input must be an object, so a cut-off call could only be sent looking finished.
        content = [_block_body(part, part.text) for part in choices[0].parts if not part.cut_off]
        return self._message(content, usage) | _finish_body(choices[0].finish)

    def start(self) -> bytes:
        return named_event({"type": "message_start", "message": self._message([], Usage(self.reply.input_tokens))})

    def opened(self, part: Part) -> None:
        self._emit_for_block("content_block_start", content_block=_block_body(part, ""))

    def grew(self, part: Part, text: str, logprobs: tuple[Logprob, ...]) -> None:
        self._emit_delta(_DELTAS[part.kind], text)

    def closed(self, part: Part) -> None:
        if part.kind == "reasoning":
            self._emit_delta(b'"type":"signature_delta","signature"', _SIGNATURE)
        self._emit_for_block("content_block_stop")

    def keep_alive(self) -> bytes:
        return named_event({"type": "ping"})

    def end(self, usage: Usage) -> bytes:
        delta = {"type": "message_delta", "delta": _finish_body(self.finish), "usage": _usage_body(usage)}
        return named_event(delta) + named_event({"type": "message_stop"})

    def fail(self, error: RequestError) -> bytes:
        return named_event(error_body(error))

    def _emit_for_block(self, kind: str, **fields: Any) -> None:
        self.emit(named_event({"type": kind, "index": len(self.parts) - 1, **fields}))

    def _emit_delta(self, kind: bytes, text: str) -> None:
        event = b'event: content_block_delta\ndata: {"type":"content_block_delta","index":%d,"delta":{%b:%b}}\n\n'
        self.emit(event % (len(self.parts) - 1, kind, to_json(text)))

    def _message(self, content: list[dict[str, Any]], usage: Usage) -> dict[str, Any]:
        return {
            "id": f"msg_{self.id}",
            "type": "message",
            "role": "assistant",
            "model": self.reply.model,
            "content": content,
            "stop_reason": None,
            "stop_sequence": None,
            "usage": _usage_body(usage),
        }


def _block_body(part: Part, text: str) -> dict[str, Any]:
    if part.kind == "reasoning":
        return {"type": "thinking", "thinking": text, "signature": _SIGNATURE if text else ""}
    if part.kind == "text":
        return {"type": "text", "text": text}
    return {"type": "tool_use", "id": f"toolu_{part.id}", "name": part.call.name, "input": msgspec.Raw(text or "{}")}


def _finish_body(finish: Finish) -> dict[str, Any]:
    if finish.reason == "stop" and finish.stop_string:
        return {"stop_reason": "stop_sequence", "stop_sequence": finish.stop_string}
    if finish.reason == "length" and finish.context_is_full:
        return {"stop_reason": "model_context_window_exceeded", "stop_sequence": None}
    return {"stop_reason": _STOP_REASONS[finish.reason], "stop_sequence": None}


def _usage_body(usage: Usage) -> dict[str, Any]:
    return {
        "input_tokens": usage.input - usage.cached,
        "cache_creation_input_tokens": 0,
        "cache_read_input_tokens": usage.cached,
        "output_tokens": usage.output,
        "output_tokens_details": {"thinking_tokens": usage.reasoning},
    }
