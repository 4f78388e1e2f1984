"""The three APIs as a client sees them. Reading a reply asserts that it is either finished or an explicit error."""

import json
from dataclasses import dataclass, field

PATHS = {"chat": "/v1/chat/completions", "messages": "/v1/messages", "responses": "/v1/responses"}


@dataclass
class Reply:
    status: int
    headers: dict
    text: str = ""
    reasoning: str = ""
    arguments: str = ""
    usage: dict = field(default_factory=dict)  # input (cached included), cached, output, reasoning
    error: dict | None = None

    @property
    def message(self):
        return self.error["message"]


def request_body(api, text="Hello", stream=False, **fields):
    body = {"input": text} if api == "responses" else {"messages": [{"role": "user", "content": text}]}
    if api == "chat" and stream:
        body["stream_options"] = {"include_usage": True}
    return body | {"stream": stream} | fields


def body_for(path, stream=False):
    api = next((api for api in PATHS if PATHS[api] == path), None)
    return request_body(api, stream=stream) if api else {"prompt": "Hello", "stream": stream}


def post(proxy, api, text="Hello", stream=False, headers=None, **fields):
    return proxy.http.post(PATHS[api], json=request_body(api, text, stream, **fields), headers=headers)


async def ask(proxy, api="chat", text="Hello", stream=False, headers=None, **fields):
    async with post(proxy, api, text, stream, headers, **fields) as response:
        return await read_reply(api, response)


async def read_reply(api, response, already_read=b""):
    body = already_read + await response.content.read()
    reply = Reply(response.status, response.headers)
    if response.status != 200:
        assert response.content_type == "application/json", body
        reply.error = read_error(api, json.loads(body))
    elif response.content_type == "text/event-stream":
        assert body.endswith(b"\n\n"), body[-200:]
        _STREAM_READERS[api](reply, [line[6:] for line in body.split(b"\n") if line.startswith(b"data: ")])
    else:
        _WHOLE_READERS[api](reply, json.loads(body))
    return reply


def read_error(api, body):
    if api == "messages":
        assert body["type"] == "error" and body["error"].keys() == {"type", "message"}, body
    else:
        assert body.keys() == {"error"} and body["error"].keys() == {"message", "type", "param", "code"}, body
    assert body["error"]["message"], body
    return body["error"]


def _add_chat(reply, body):
    for choice in body["choices"]:
        message = choice.get("message") or choice["delta"]
        reply.text += message.get("content") or ""
        reply.reasoning += message.get("reasoning_content") or ""
        reply.arguments += "".join(call["function"]["arguments"] for call in message.get("tool_calls", ()))
    if usage := body.get("usage"):
        reply.usage = {
            "input": usage["prompt_tokens"],
            "cached": usage["prompt_tokens_details"]["cached_tokens"],
            "output": usage["completion_tokens"],
            "reasoning": usage["completion_tokens_details"]["reasoning_tokens"],
        }


def _read_chat_stream(reply, events):
    chunks = [json.loads(event) for event in events[:-1]]
    for chunk in chunks:
        _add_chat(reply, chunk)
    if events[-1] == b"[DONE]":
        assert any(choice["finish_reason"] for chunk in chunks for choice in chunk["choices"]), events
    else:
        reply.error = read_error("chat", json.loads(events[-1]))


def _add_messages(reply, body):
    for block in body.get("content", ()):
        reply.text += block.get("text", "")
        reply.reasoning += block.get("thinking", "")
        reply.arguments += json.dumps(block["input"]) if "input" in block else block.get("partial_json", "")
    if usage := body.get("usage"):
        reply.usage = {
            "input": usage["input_tokens"] + usage["cache_read_input_tokens"],
            "cached": usage["cache_read_input_tokens"],
            "output": usage["output_tokens"],
            "reasoning": usage["output_tokens_details"]["thinking_tokens"],
        }


def _read_messages_stream(reply, events):
    *earlier, last = map(json.loads, events)
    assert earlier[0]["type"] == "message_start", events
    for event in earlier:
        _add_messages(reply, {"content": [event.get("delta", {})], "usage": event.get("usage")})
    if last["type"] != "message_stop":
        assert not reply.usage, events
        reply.error = read_error("messages", last)


def _add_responses(reply, body):
    for item in body["output"]:
        text = "".join(part["text"] for part in item.get("content", ()))
        reply.text += text if item["type"] == "message" else ""
        reply.reasoning += text if item["type"] == "reasoning" else ""
        reply.arguments += item["arguments"] if item["type"] == "function_call" else ""
    reply.usage = {
        "input": body["usage"]["input_tokens"],
        "cached": body["usage"]["input_tokens_details"]["cached_tokens"],
        "output": body["usage"]["output_tokens"],
        "reasoning": body["usage"]["output_tokens_details"]["reasoning_tokens"],
    }


def _read_responses_stream(reply, events):
    *earlier, last = events = [json.loads(event) for event in events]
    assert [event["sequence_number"] for event in events] == list(range(len(events))), events
    deltas = [
        "".join(event["delta"] for event in earlier if event["type"] == f"response.{kind}.delta")
        for kind in ("output_text", "reasoning_text", "function_call_arguments")
    ]
    if last["type"] == "response.failed":
        reply.text, reply.reasoning, reply.arguments = deltas
        reply.error = last["response"]["error"]
    else:
        assert last["type"] in ("response.completed", "response.incomplete"), last
        _add_responses(reply, last["response"])
        assert deltas == [reply.text, reply.reasoning, reply.arguments], events


_WHOLE_READERS = {"chat": _add_chat, "messages": _add_messages, "responses": _add_responses}
_STREAM_READERS = {"chat": _read_chat_stream, "messages": _read_messages_stream, "responses": _read_responses_stream}
