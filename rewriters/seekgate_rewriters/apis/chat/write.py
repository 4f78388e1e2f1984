"""Chat Completions replies."""

from collections.abc import Iterable, Iterator
from typing import Any, get_args

import msgspec

from seekgate_rewriters.apis.shared.base import Writer, data_event, to_json
from seekgate_rewriters.apis.shared.openai import error_body
from seekgate_rewriters.errors import RequestError
from seekgate_rewriters.types.accumulator import ResponseAccumulator
from seekgate_rewriters.types.events import Arguments, CallStart, Event, Finish, FinishReason, Reasoning, Text, Usage
from seekgate_rewriters.types.logprobs import encode_logprobs, logprob_array


def _delta_end(logprobs: dict[str, Any] | None = None, finish: str | None = None) -> bytes:
    return b'},"logprobs":%b,"finish_reason":%b}]}\n\n' % (to_json(logprobs), to_json(finish))


_PLAIN_END = _delta_end()
_FINISH_ENDS = {reason: _delta_end(finish=reason) for reason in get_args(FinishReason)}
_ROLE = b'"role":"assistant","content":""' + _PLAIN_END
_EMPTY_LOGPROBS = b'"logprobs":{"content":[]'
_DONE = b"data: [DONE]\n\n"


class _StreamedChoice(msgspec.Struct, gc=False):
    """The start of each of a choice's chunks, written once and not for every token."""

    head: bytes
    arguments_head: bytes = b""
    calls: int = 0


class ChatWriter(Writer):
    """Writes a Chat Completions reply."""

    def whole(self, choices: list[ResponseAccumulator], usage: Usage) -> dict[str, Any]:
        bodies = [self._choice_body(index, choice, _logprob_runs(choice)) for index, choice in enumerate(choices)]
        return self._head("chat.completion") | {"choices": bodies, "usage": _usage_body(usage)}

    def whole_in_pieces(self, choices: list[ResponseAccumulator], usage: Usage) -> Iterator[bytes]:
        before, _, after = to_json(self.whole([], usage)).rpartition(b"[]")
        for index, choice in enumerate(choices):
            yield b"," if index else before + b"["
            # The array of log probabilities is left empty, and its runs go out one by one.
            head, array, tail = to_json(self._choice_body(index, choice, runs=())).rpartition(_EMPTY_LOGPROBS)
            yield head + array.removesuffix(b"]")
            for position, run in enumerate(_logprob_runs(choice)):
                yield b"," + run if position else run
            yield b"]" + tail if array else tail
        yield b"]" + after

    def start(self) -> bytes:
        self._reasoning_key = b"%b:" % to_json(self.reply.reasoning_field)
        self._chunk_head = b"data: %b," % to_json(self._head("chat.completion.chunk"))[:-1]
        self._choices: list[_StreamedChoice] = []
        first_chunks = b""
        for index in range(self.request.choices):
            head = b'%b"choices":[{"index":%d,"delta":{' % (self._chunk_head, index)
            self._choices.append(_StreamedChoice(head))
            first_chunks += head + _ROLE
        return first_chunks

    def write(self, choice: int, events: list[Event]) -> bytes:
        streamed = self._choices[choice]
        head = streamed.head
        pieces: list[bytes] = []
        for event in events:
            if type(event) is Reasoning:
                pieces += head, self._reasoning_key, to_json(event.text), _PLAIN_END
            elif type(event) is Text:
                end = _delta_end(_logprobs_body([encode_logprobs(event.logprobs)])) if event.logprobs else _PLAIN_END
                pieces += head, b'"content":', to_json(event.text), end
            elif type(event) is Arguments:
                pieces += head, streamed.arguments_head, to_json(event.text), b"}}]", _PLAIN_END
            elif type(event) is CallStart:
                call = {"index": streamed.calls} | _call_body(event, "")
                pieces += head, b'"tool_calls":', to_json([call]), _PLAIN_END
                field = b'"custom":{"input"' if event.kind == "custom" else b'"function":{"arguments"'
                streamed.arguments_head = b'"tool_calls":[{"index":%d,%b:' % (streamed.calls, field)
                streamed.calls += 1
            elif type(event) is Finish:
                pieces += head, _FINISH_ENDS[event.reason]
        return b"".join(pieces)

    def keep_alive(self) -> bytes:
        return b": keep-alive\n\n"

    def end(self, usage: Usage) -> bytes:
        if not self.request.include_usage:
            return _DONE
        return b'%b"choices":[],"usage":%b}\n\n%b' % (self._chunk_head, to_json(_usage_body(usage)), _DONE)

    def fail(self, error: RequestError) -> bytes:
        return data_event(error_body(error))

    def _head(self, kind: str) -> dict[str, Any]:
        return {"id": f"chatcmpl-{self.id}", "object": kind, "created": self.created, "model": self.reply.model}

    def _choice_body(self, index: int, choice: ResponseAccumulator, runs: Iterable[bytes]) -> dict[str, Any]:
        # Free text has no closing brace to leave out, so a cut-off custom call would look finished.
        parts = [part for part in choice.parts if not (part.cut_off and part.call.kind == "custom")]
        calls = [_call_body(part.call, part.text) for part in parts if part.kind == "call"]
        message: dict[str, Any] = {"role": "assistant", "content": choice.joined("text") or (None if calls else "")}
        if reasoning := choice.joined("reasoning"):
            message[self.reply.reasoning_field] = reasoning
        if calls:
            message["tool_calls"] = calls
        logprobs = None
        if self.request.logprobs is not None:
            logprobs = _logprobs_body(runs)
        return {"index": index, "message": message, "logprobs": logprobs, "finish_reason": choice.finish.reason}


def _call_body(call: CallStart, arguments: str) -> dict[str, Any]:
    body: dict[str, Any] = {"id": f"call_{call.id}"}
    if call.kind == "custom":
        body |= {"type": "custom", "custom": {"name": call.name, "input": arguments}}
    else:
        body |= {"type": "function", "function": {"name": call.name, "arguments": arguments}}
    if call.namespace:
        body["namespace"] = call.namespace
    return body


def _logprob_runs(choice: ResponseAccumulator) -> Iterator[bytes]:
    return (run for part in choice.parts for run in part.encoded_logprobs)


def _logprobs_body(runs: Iterable[bytes]) -> dict[str, Any]:
    return {"content": logprob_array(runs), "refusal": None}


def _usage_body(usage: Usage) -> dict[str, Any]:
    return {
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "total_tokens": usage.input + usage.output,
        "prompt_tokens_details": {"cached_tokens": usage.cached},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
    }
