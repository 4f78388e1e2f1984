"""Chat Completions."""

from collections import defaultdict

from openai.types.chat import ChatCompletion, ChatCompletionChunk

from tests.support.apis.base import PARAMETERS, QUESTION, OpenAiApi, Reply, finished_arguments

KEEP_ALIVE = ": keep-alive"
DONE = "data: [DONE]"


class Chat(OpenAiApi):
    name = "chat"
    path = "/v1/chat/completions"
    history = "messages"
    limit_field = "max_completion_tokens"

    def request(self, thinking):
        effort = "high" if thinking else "none"
        return {"messages": [QUESTION], "reasoning_effort": effort, "stream_options": {"include_usage": True}}

    def tools(self, *names):
        return {"tools": [{"type": "function", "function": {"name": n, "parameters": PARAMETERS}} for n in names]}

    def named_choice(self, name):
        return {"tool_choice": {"type": "function", "function": {"name": name}}}

    def json_output(self, schema):
        with_schema = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
        return {"response_format": with_schema if schema else {"type": "json_object"}}

    def prefix(self, text):
        return {"messages": [QUESTION, {"role": "assistant", "content": text, "prefix": True}]}

    def read(self, body):
        """The first choice, with the usage of all."""
        choice = self._typed(ChatCompletion, body)["choices"][0]
        message = choice["message"]
        reply = Reply(message.get("reasoning_content", ""), message["content"] or "", body=body)
        reply.finish = choice["finish_reason"]
        for call in message.get("tool_calls", ()):
            function = call["function"]
            reply.arguments += function["arguments"]
            if (arguments := finished_arguments(function["arguments"])) is not None:
                reply.add_call(call["id"], function["name"], arguments)
        if usage := body.get("usage"):
            assert usage["total_tokens"] == usage["prompt_tokens"] + usage["completion_tokens"]
            reply.usage = {
                "input": usage["prompt_tokens"],
                "cached": usage["prompt_tokens_details"]["cached_tokens"],
                "output": usage["completion_tokens"],
                "reasoning": usage["completion_tokens_details"]["reasoning_tokens"],
            }
        return reply

    def pieces(self, events, part):
        """The first choice's "reasoning", "text" or "arguments", as the stream cut them."""
        deltas = [choice["delta"] for choice in _choices(_chunks(events)) if choice["index"] == 0]
        if part == "arguments":
            return [call["function"]["arguments"] for delta in deltas for call in delta.get("tool_calls", ())]
        key = {"reasoning": "reasoning_content", "text": "content"}[part]
        return [delta[key] for delta in deltas if key in delta]

    def count_keep_alives(self, events):
        return events.count(KEEP_ALIVE)

    def _stream_error(self, events):
        chunks = [self._typed(ChatCompletionChunk, chunk) for chunk in _chunks(events)]
        if events[-1] == DONE:
            return None
        choices = _choices(chunks)
        finished = {choice["index"] for choice in choices if choice["finish_reason"]}
        assert not choices or finished != {choice["index"] for choice in choices}, events
        return self.read_error(events[-1])

    def _add_up(self, events):
        chunks = _chunks(events)
        assert len({chunk["id"] for chunk in chunks}) == 1
        assert all(len(chunk["choices"]) == 1 for chunk in chunks[:-1])
        streamed = _choices(chunks)
        indexes = sorted({choice["index"] for choice in streamed})
        choices = [_add_up_choice([choice for choice in streamed if choice["index"] == index]) for index in indexes]
        return chunks[-1] | {"object": "chat.completion", "choices": choices}


def _chunks(events):
    """All but the last event, which is `[DONE]` or an error."""
    return [event for event in events[:-1] if event != KEEP_ALIVE]


def _choices(chunks):
    return [choice for chunk in chunks for choice in chunk["choices"]]


def _add_up_choice(steps):
    *earlier, last = steps
    assert last["finish_reason"], steps
    assert not any(step["finish_reason"] for step in earlier), steps
    texts = defaultdict(list)
    calls = []
    logprobs = []
    for step in steps:
        logprobs += step["logprobs"]["content"] if step["logprobs"] else []
        for key, value in step["delta"].items():
            if key == "tool_calls":
                _add_to_calls(calls, value)
            else:
                texts[key].append(value)
    message = {key: "".join(pieces) for key, pieces in texts.items()}
    if calls:
        message["tool_calls"] = calls
    return {
        "index": last["index"],
        "message": message,
        "finish_reason": last["finish_reason"],
        "logprobs": {"content": logprobs},
    }


def _add_to_calls(calls, deltas):
    for delta in deltas:
        if "id" in delta:
            assert delta["index"] == len(calls)
            calls.append({"id": delta["id"], "type": delta["type"], "function": dict(delta["function"])})
        else:
            calls[delta["index"]]["function"]["arguments"] += delta["function"]["arguments"]
