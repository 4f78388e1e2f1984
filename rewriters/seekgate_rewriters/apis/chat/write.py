"""Chat Completions replies."""

from functools import cached_property
from typing import Any

from seekgate_rewriters.apis.base import Writer, to_json
from seekgate_rewriters.apis.openai import describe_error, describe_logprobs
from seekgate_rewriters.errors import RequestError
from seekgate_rewriters.events import Arguments, CallStart, Event, Finish, Reasoning, Text, Usage
from seekgate_rewriters.transcript import Transcript, unique_id

_DONE = b"data: [DONE]\n\n"


class ChatWriter(Writer):
    def whole(self, choices: list[Transcript], usage: Usage) -> dict[str, Any]:
        described = [{"index": index} | self._describe_choice(choice) for index, choice in enumerate(choices)]
        return self._head("chat.completion") | {"choices": described, "usage": _describe_usage(usage)}

    def start(self) -> bytes:
        self._calls = [0] * self.request.choices
        self._reasoning_key = to_json(self.reasoning_field)
        return b"".join(self._chunk(index, b'"role":"assistant","content":""') for index in range(self.request.choices))

    def write(self, choice: int, events: list[Event]) -> bytes:
        chunks = []
        for event in events:
            if type(event) is Reasoning:
                chunks.append(self._chunk(choice, b"%b:%b" % (self._reasoning_key, to_json(event.text))))
            elif type(event) is Text:
                logprobs = to_json(_describe_content_logprobs(event.logprobs)) if event.logprobs else b"null"
                chunks.append(self._chunk(choice, b'"content":%b' % to_json(event.text), logprobs))
            elif type(event) is Arguments:
                delta = b'"tool_calls":[{"index":%d,"function":{"arguments":%b}}]'
                chunks.append(self._chunk(choice, delta % (self._calls[choice] - 1, to_json(event.text))))
            elif type(event) is CallStart:
                call = {"index": self._calls[choice]} | _describe_call(unique_id(), event, "")
                chunks.append(self._chunk(choice, b'"tool_calls":[%b]' % to_json(call)))
                self._calls[choice] += 1
            elif type(event) is Finish:
                chunks.append(self._chunk(choice, b"", finish=to_json(event.reason)))
        return b"".join(chunks)

    def keep_alive(self) -> bytes:
        return b": keep-alive\n\n"

    def end(self, usage: Usage) -> bytes:
        if not self.request.include_usage:
            return _DONE
        return b'%b"choices":[],"usage":%b}\n\n%b' % (self._chunk_head, to_json(_describe_usage(usage)), _DONE)

    def fail(self, error: RequestError) -> bytes:
        return b"data: %b\n\n" % to_json(describe_error(error))

    def _head(self, kind: str) -> dict[str, Any]:
        return {"id": f"chatcmpl-{self.id}", "object": kind, "created": self.created, "model": self.model}

    @cached_property
    def _chunk_head(self) -> bytes:
        return b"data: %b," % to_json(self._head("chat.completion.chunk"))[:-1]

    def _chunk(self, choice: int, delta: bytes, logprobs: bytes = b"null", finish: bytes = b"null") -> bytes:
        chunk = b'%b"choices":[{"index":%d,"delta":{%b},"logprobs":%b,"finish_reason":%b}]}\n\n'
        return chunk % (self._chunk_head, choice, delta, logprobs, finish)

    def _describe_choice(self, choice: Transcript) -> dict[str, Any]:
        calls = [_describe_call(part.id, part.call, part.text) for part in choice.parts if part.kind == "call"]
        message: dict[str, Any] = {"role": "assistant", "content": choice.joined("text") or (None if calls else "")}
        if reasoning := choice.joined("reasoning"):
            message[self.reasoning_field] = reasoning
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
