"""The client's side of each API: a conversation as its request, and its reply as an `Answer`."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import msgspec

from benchmarks.answers import Answer
from benchmarks.workloads import Conversation, Json

MODEL = "DeepSeek-V4-Pro"

Pieces = Iterator[tuple[str, str | None]]
"""Text for the fields of an `Answer`."""


@dataclass(frozen=True)
class Api:
    path: str
    limit_field: str
    write: Callable[[Conversation], Json]
    read_event: Callable[[Json], Pieces]
    read_whole: Callable[[Json], Pieces]

    def body(self, conversation: Conversation, max_tokens: int, stream: bool, extra: Json | None = None) -> bytes:
        fields = {"model": MODEL, **self.write(conversation), "stream": stream, self.limit_field: max_tokens}
        return msgspec.json.encode(fields | (extra or {}))

    def answer(self, raw: bytes, stream: bool) -> Answer:
        if not stream:
            return _join(self.read_whole(msgspec.json.decode(raw)))
        return _join(piece for event in stream_events(raw) for piece in self.read_event(event))


def stream_events(raw: bytes) -> Iterator[Json]:
    lines = (line for line in raw.split(b"\n") if line.startswith(b"data: {"))
    return (msgspec.json.decode(line.removeprefix(b"data: ")) for line in lines)


def _join(pieces: Iterable[tuple[str, str | None]]) -> Answer:
    found: defaultdict[str, list[str]] = defaultdict(list)
    for field, text in pieces:
        if text:
            found[field].append(text)
    joined = defaultdict(str, {field: "".join(texts) for field, texts in found.items()})
    return Answer(
        reasoning=joined["reasoning"],
        # The peers leave the blank line before a call in the text.
        text=joined["text"].rstrip(),
        tool=joined["tool"],
        arguments=json.loads(joined["arguments"] or "null"),
        finished=joined["finish"] in ("tool_calls", "tool_use", "completed"),
        call_id=joined["call_id"],
        response_id=joined["response_id"],
    )


def _write_chat(conversation: Conversation) -> Json:
    return {
        "messages": conversation.messages,
        "tools": [{"type": "function", "function": function} for function in conversation.functions],
        "thinking": {"type": "enabled"},
        "chat_template_kwargs": {"thinking": True},
    }


def _read_chat(reply: Json) -> Pieces:
    for choice in reply.get("choices", ()):
        message = choice.get("delta") or choice.get("message") or {}
        yield "reasoning", message.get("reasoning_content") or message.get("reasoning")
        yield "text", message.get("content")
        yield "finish", choice.get("finish_reason")
        for call in message.get("tool_calls") or ():
            yield "call_id", call.get("id")
            yield "tool", call["function"].get("name")
            yield "arguments", call["function"].get("arguments")


def _write_messages(conversation: Conversation) -> Json:
    system = [message["content"] for message in conversation.messages if message["role"] == "system"]
    return {
        "system": "".join(system),
        "messages": [_messages_turn(message) for message in conversation.messages[len(system) :]],
        "tools": [
            {"input_schema" if key == "parameters" else key: value for key, value in function.items()}
            for function in conversation.functions
        ],
        "thinking": {"type": "adaptive"},
    }


def _messages_turn(message: Json) -> Json:
    if message["role"] == "tool":
        content = _with_images_as(_messages_image, message["content"])
        result = {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": content}
        return {"role": "user", "content": [result]}
    blocks: list[Json] = [{"type": "text", "text": message["content"]}]
    if reasoning := message.get("reasoning_content"):
        blocks.insert(0, {"type": "thinking", "thinking": reasoning, "signature": "none"})
    for call in message.get("tool_calls", ()):
        arguments = json.loads(call["function"]["arguments"])
        blocks.append({"type": "tool_use", "id": call["id"], "name": call["function"]["name"], "input": arguments})
    return {"role": message["role"], "content": blocks}


def _with_images_as(write_image: Callable[[str], Json], content: str | list[Json]) -> str | list[Json]:
    """A tool's result is text, or a list of images."""
    return content if isinstance(content, str) else [write_image(part["image_url"]["url"]) for part in content]


def _messages_image(url: str) -> Json:
    return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": url.partition(",")[2]}}


def _read_messages_event(event: Json) -> Pieces:
    return _read_block(event.get("content_block") or event.get("delta") or {})


def _read_messages_whole(reply: Json) -> Pieces:
    yield "finish", reply["stop_reason"]
    for block in reply["content"]:
        yield from _read_block(block)
        yield "arguments", json.dumps(block["input"]) if "input" in block else None


def _read_block(block: Json) -> Pieces:
    keys = {"reasoning": "thinking", "text": "text", "tool": "name", "arguments": "partial_json"}
    return ((field, block.get(key)) for field, key in (keys | {"call_id": "id", "finish": "stop_reason"}).items())


def _write_responses(conversation: Conversation) -> Json:
    return {
        "input": [item for message in conversation.messages for item in _responses_items(message)],
        "tools": [{"type": "function", **function} for function in conversation.functions],
    }


def _responses_items(message: Json) -> Iterator[Json]:
    if message["role"] == "tool":
        output = _with_images_as(lambda url: {"type": "input_image", "image_url": url}, message["content"])
        yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": output}
        return
    if reasoning := message.get("reasoning_content"):
        yield {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": reasoning}]}
    kind = "output_text" if message["role"] == "assistant" else "input_text"
    yield {"type": "message", "role": message["role"], "content": [{"type": kind, "text": message["content"]}]}
    for call in message.get("tool_calls", ()):
        yield {"type": "function_call", "call_id": call["id"], **call["function"]}


_RESPONSES_FIELDS = {"reasoning_text": "reasoning", "output_text": "text", "function_call_arguments": "arguments"}


def _read_responses_event(event: Json) -> Pieces:
    match event["type"].split(".")[1:]:
        case [kind, "delta"]:
            yield _RESPONSES_FIELDS[kind], event["delta"]
        case ["output_item", "added"]:
            yield "call_id", event["item"].get("call_id")
            yield "tool", event["item"].get("name")
        case ["completed"]:
            yield "response_id", event["response"]["id"]
            yield "finish", event["response"]["status"]


def _read_responses_whole(reply: Json) -> Pieces:
    yield "finish", reply["status"]
    for item in reply["output"]:
        yield "tool", item.get("name")
        yield "arguments", item.get("arguments")
        for part in item.get("content", ()):
            yield _RESPONSES_FIELDS[part["type"]], part["text"]


CHAT = Api("/v1/chat/completions", "max_tokens", _write_chat, _read_chat, _read_chat)
MESSAGES = Api("/v1/messages", "max_tokens", _write_messages, _read_messages_event, _read_messages_whole)
RESPONSES = Api("/v1/responses", "max_output_tokens", _write_responses, _read_responses_event, _read_responses_whole)
