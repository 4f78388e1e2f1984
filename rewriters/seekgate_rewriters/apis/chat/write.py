"""Chat Completions replies."""

from typing import Any

from seekgate_rewriters.apis.shared.base import Writer, data_event, to_json
from seekgate_rewriters.apis.shared.openai import describe_error, describe_logprobs
from seekgate_rewriters.errors import RequestError
from seekgate_rewriters.types.accumulator import ResponseAccumulator
from seekgate_rewriters.types.events import Arguments, CallStart, Event, Finish, Reasoning, Text, Usage


def _delta_end(logprobs: dict[str, Any] | None = None, finish: str | None = None) -> bytes:
    return b'},"logprobs":%b,"finish_reason":%b}]}\n\n' % (to_json(logprobs), to_json(finish))


_PLAIN_END = _delta_end()
_DONE = b"data: [DONE]\n\n"


class ChatWriter(Writer):
    def whole(self, choices: list[ResponseAccumulator], usage: Usage) -> dict[str, Any]:
        described = [{"index": index} | self._describe_choice(choice) for index, choice in enumerate(choices)]
        return self._head("chat.completion") | {"choices": described, "usage": _describe_usage(usage)}

    def start(self) -> bytes:
        choices = range(self.request.choices)
        self._calls = [0 for _ in choices]
        self._reasoning_key = b"%b:" % to_json(self.reply.reasoning_field)
        self._chunk_head = b"data: %b," % to_json(self._head("chat.completion.chunk"))[:-1]
        self._delta_heads = [b'%b"choices":[{"index":%d,"delta":{' % (self._chunk_head, index) for index in choices]
        return b"".join([head + b'"role":"assistant","content":""' + _PLAIN_END for head in self._delta_heads])

    def write(self, choice: int, events: list[Event]) -> bytes:
        head = self._delta_heads[choice]
        pieces: list[bytes] = []
        for event in events:
            if type(event) is Reasoning:
                pieces += head, self._reasoning_key, to_json(event.text), _PLAIN_END
            elif type(event) is Text:
                end = _delta_end(logprobs=_describe_content_logprobs(event.logprobs)) if event.logprobs else _PLAIN_END
                pieces += head, b'"content":', to_json(event.text), end
            elif type(event) is Arguments:
                delta = b'"tool_calls":[{"index":%d,"function":{"arguments":%b}}]'
                pieces += head, delta % (self._calls[choice] - 1, to_json(event.text)), _PLAIN_END
            elif type(event) is CallStart:
                call = {"index": self._calls[choice]} | _describe_call(event.id, event, "")
                pieces += head, b'"tool_calls":', to_json([call]), _PLAIN_END
                self._calls[choice] += 1
            elif type(event) is Finish:
                pieces += head, _delta_end(finish=event.reason)
        return b"".join(pieces)

    def keep_alive(self) -> bytes:
        return b": keep-alive\n\n"

    def end(self, usage: Usage) -> bytes:
        if not self.request.include_usage:
            return _DONE
        return b'%b"choices":[],"usage":%b}\n\n%b' % (self._chunk_head, to_json(_describe_usage(usage)), _DONE)

    def fail(self, error: RequestError) -> bytes:
        return data_event(describe_error(error))

    def _head(self, kind: str) -> dict[str, Any]:
        return {"id": f"chatcmpl-{self.id}", "object": kind, "created": self.created, "model": self.reply.model}

    def _describe_choice(self, choice: ResponseAccumulator) -> dict[str, Any]:
        calls = [_describe_call(part.id, part.call, part.text) for part in choice.parts if part.kind == "call"]
        message: dict[str, Any] = {"role": "assistant", "content": choice.joined("text") or (None if calls else "")}
        if reasoning := choice.joined("reasoning"):
            message[self.reply.reasoning_field] = reasoning
        if calls:
            message["tool_calls"] = calls
        logprobs = None
        if self.request.logprobs is not None:
            logprobs = _describe_content_logprobs([entry for part in choice.parts for entry in part.logprobs])
        return {"message": message, "logprobs": logprobs, "finish_reason": choice.finish.reason}


def _describe_call(call_id: str, call: CallStart, arguments: str) -> dict[str, Any]:
    described = {"id": f"call_{call_id}", "type": "function", "function": {"name": call.name, "arguments": arguments}}
    return described | {"namespace": call.namespace} if call.namespace else described


def _describe_content_logprobs(logprobs: Any) -> dict[str, Any]:
    return {"content": describe_logprobs(logprobs), "refusal": None}


def _describe_usage(usage: Usage) -> dict[str, Any]:
    return {
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "total_tokens": usage.input + usage.output,
        "prompt_tokens_details": {"cached_tokens": usage.cached},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
    }
