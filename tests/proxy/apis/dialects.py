"""The three APIs behind one face: how each spells a request, and what its replies amount to.

Reading a reply also checks its types and the order of its events.
"""

import json
from dataclasses import dataclass, field

from anthropic import types as anthropic
from openai.types import ErrorObject
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseStreamEvent

from tests.proxy.apis.wire import conforming

QUESTION = {"role": "user", "content": "Weather?"}
PARAMETERS = {"type": "object", "properties": {"city": {"type": "string"}, "days": {"type": "integer"}}}


@dataclass
class Answer:
    reasoning: str = ""
    text: str = ""
    calls: list = field(default_factory=list)  # of (name, arguments), the finished ones
    finish: str = "stop"
    usage: tuple = field(default=(), compare=False)  # tokens: input, of which cached, output, of which reasoning
    call_ids: list = field(default_factory=list, compare=False)
    body: dict = field(default=None, compare=False, repr=False)  # as sent whole, or as the events add up
    events: list = field(default=None, compare=False, repr=False)

    def add_call(self, call_id, name, arguments):
        self.calls.append((name, arguments))
        self.call_ids.append(call_id)


def _parsed(arguments):
    try:
        return json.loads(arguments)
    except ValueError:
        return None


class OpenAi:
    def read_error(self, body):
        return conforming(ErrorObject, body["error"])["message"]

    def one_call_only(self):
        return {"parallel_tool_calls": False}

    def budget(self, tokens):
        return {"thinking_token_budget": tokens}

    def stop(self, string):
        return {"stop": [string]}


class Chat(OpenAi):
    name, path, history, limit_field = "chat", "/v1/chat/completions", "messages", "max_completion_tokens"

    def request(self, thinking):
        effort = "high" if thinking else "none"
        return {"messages": [QUESTION], "reasoning_effort": effort, "stream_options": {"include_usage": True}}

    def tools(self, *names):
        return {"tools": [{"type": "function", "function": {"name": n, "parameters": PARAMETERS}} for n in names]}

    def choice(self, mode):
        return {"tool_choice": mode}

    def named_choice(self, name):
        return {"tool_choice": {"type": "function", "function": {"name": name}}}

    def json_output(self, schema):
        with_schema = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
        return {"response_format": with_schema if schema else {"type": "json_object"}}

    def prefix(self, text):
        return {"messages": [QUESTION, {"role": "assistant", "content": text, "prefix": True}]}

    def read(self, body):
        (choice,), usage = conforming(ChatCompletion, body)["choices"], body["usage"]
        message = choice["message"]
        answer = Answer(message.get("reasoning_content", ""), message["content"] or "", [], choice["finish_reason"])
        for call in message.get("tool_calls", ()):
            if (arguments := _parsed(call["function"]["arguments"])) is not None:
                answer.add_call(call["id"], call["function"]["name"], arguments)
        assert usage["total_tokens"] == usage["prompt_tokens"] + usage["completion_tokens"]
        answer.usage = (
            *(usage["prompt_tokens"], usage["prompt_tokens_details"]["cached_tokens"]),
            *(usage["completion_tokens"], usage["completion_tokens_details"]["reasoning_tokens"]),
        )
        return answer

    def add_up(self, events):
        assert events[-1] == "data: [DONE]"
        *chunks, last = [conforming(ChatCompletionChunk, event) for event in events[:-1] if event != ": keep-alive"]
        assert {chunk["id"] for chunk in chunks} == {last["id"]}
        message, logprobs, finish = {}, [], None
        for (choice,) in (chunk["choices"] for chunk in chunks):
            assert finish is None
            finish = choice["finish_reason"]
            logprobs += choice["logprobs"]["content"] if choice["logprobs"] else []
            for key, value in choice["delta"].items():
                if key != "tool_calls":
                    message[key] = message.get(key, "") + value
                elif "id" in (call := value[0]):
                    assert call["index"] == len(message.setdefault(key, []))
                    message[key].append({"id": call["id"], "type": call["type"], "function": dict(call["function"])})
                else:
                    message[key][call["index"]]["function"]["arguments"] += call["function"]["arguments"]
        choice = {"index": 0, "message": message, "finish_reason": finish, "logprobs": {"content": logprobs}}
        return last | {"object": "chat.completion", "choices": [choice]}

    def read_failure(self, events):
        for event in events[:-1]:
            assert event == ": keep-alive" or not conforming(ChatCompletionChunk, event)["choices"][0]["finish_reason"]
        return self.read_error(events[-1])

    def count_keep_alives(self, events):
        return events.count(": keep-alive")


class Messages:
    name, path, history, limit_field = "messages", "/v1/messages", "messages", "max_tokens"
    count_path = "/v1/messages/count_tokens"

    def request(self, thinking):
        return {"messages": [QUESTION], "max_tokens": 1000} | ({"thinking": {"type": "adaptive"}} if thinking else {})

    def tools(self, *names):
        return {"tools": [{"name": name, "input_schema": PARAMETERS} for name in names]}

    def choice(self, mode):
        return {"tool_choice": {"type": "any" if mode == "required" else mode}}

    def named_choice(self, name):
        return {"tool_choice": {"type": "tool", "name": name}}

    def one_call_only(self):
        return {"tool_choice": {"type": "auto", "disable_parallel_tool_use": True}}

    def json_output(self, schema):
        return {"output_config": {"format": {"type": "json_schema", "schema": schema or {"type": "object"}}}}

    def prefix(self, text):
        return {"messages": [QUESTION, {"role": "assistant", "content": text}]}

    def budget(self, tokens):
        return {"thinking": {"type": "enabled", "budget_tokens": tokens}}

    def stop(self, string):
        return {"stop_sequences": [string]}

    def read(self, body):
        finishes = {"end_turn": "stop", "stop_sequence": "stop", "max_tokens": "length", "tool_use": "tool_calls"}
        answer, usage = Answer(finish=finishes[conforming(anthropic.Message, body)["stop_reason"]]), body["usage"]
        for block in body["content"]:
            answer.reasoning += block.get("thinking", "")
            answer.text += block.get("text", "")
            if block["type"] == "tool_use":
                answer.add_call(block["id"], block["name"], block["input"])
        answer.usage = (
            *(usage["input_tokens"] + usage["cache_read_input_tokens"], usage["cache_read_input_tokens"]),
            *(usage["output_tokens"], usage["output_tokens_details"]["thinking_tokens"]),
        )
        return answer

    def add_up(self, events):
        start, *middle, delta, stop = self._typed(events)
        assert [start["type"], delta["type"], stop["type"]] == ["message_start", "message_delta", "message_stop"]
        blocks, block = [], None
        for event in middle:
            assert event["index"] == len(blocks)
            assert (block is None) == (event["type"] == "content_block_start")
            if block is None:
                block = dict(event["content_block"])
            elif event["type"] == "content_block_delta":
                (key,) = event["delta"].keys() - {"type"}
                block[key] = block.get(key, "") + event["delta"][key]
            else:
                blocks.append(block)
                block = None
        assert block is None
        for block in blocks:
            if "partial_json" in block:
                block["input"] = _parsed(block.pop("partial_json"))
        content = [block for block in blocks if block.get("input", {}) is not None]
        return start["message"] | delta["delta"] | {"content": content, "usage": delta["usage"]}

    def read_error(self, body):
        return conforming(anthropic.ErrorResponse, body)["error"]["message"]

    def read_failure(self, events):
        assert not {event["type"] for event in self._typed(events[:-1])} & {"message_delta", "message_stop"}
        return self.read_error(events[-1])

    def count_keep_alives(self, events):
        return events.count({"type": "ping"})

    def _typed(self, events):
        return [conforming(anthropic.RawMessageStreamEvent, event) for event in events if event != {"type": "ping"}]


class Responses(OpenAi):
    name, path, history, limit_field = "responses", "/v1/responses", "input", "max_output_tokens"
    count_path = "/v1/responses/input_tokens"

    def request(self, thinking):
        return {"input": [QUESTION], "reasoning": {"effort": "high" if thinking else "none"}}

    def tools(self, *names):
        return {"tools": [{"type": "function", "name": name, "parameters": PARAMETERS} for name in names]}

    def choice(self, mode):
        return {"tool_choice": mode}

    def named_choice(self, name):
        return {"tool_choice": {"type": "function", "name": name}}

    def json_output(self, schema):
        with_schema = {"type": "json_schema", "name": "answer", "schema": schema}
        return {"text": {"format": with_schema if schema else {"type": "json_object"}}}

    def prefix(self, text):
        return {"input": [QUESTION, {"role": "assistant", "content": text}], "continue_final_message": True}

    def read(self, body):
        answer, usage = Answer(), conforming(Response, body)["usage"]
        for item in body["output"]:
            if item["type"] == "reasoning":
                answer.reasoning += item["content"][0]["text"]
            elif item["type"] == "message":
                answer.text += item["content"][0]["text"]
            elif item["status"] == "completed":
                arguments = item.get("arguments", item.get("input"))
                arguments = json.loads(arguments) if item["type"] == "function_call" else arguments
                answer.add_call(item["call_id"], item.get("name"), arguments)
        finishes = {"completed": "tool_calls" if answer.calls else "stop", "incomplete": "length"}
        answer.finish = finishes[body["status"]]
        assert usage["total_tokens"] == usage["input_tokens"] + usage["output_tokens"]
        answer.usage = (
            *(usage["input_tokens"], usage["input_tokens_details"]["cached_tokens"]),
            *(usage["output_tokens"], usage["output_tokens_details"]["reasoning_tokens"]),
        )
        return answer

    def add_up(self, events):
        """The last event holds the whole response, so this checks that the others tell the same story."""
        response = self._last_response(events)
        assert events[-1]["type"] == f"response.{response['status']}"
        about_items = [event for event in events if "output_index" in event]
        order = [event["output_index"] for event in about_items]
        assert order == sorted(order)
        assert set(order) == set(range(len(response["output"])))
        for index, item in enumerate(response["output"]):
            added, *rest = [event for event in about_items if event["output_index"] == index]
            assert (added["type"], added["item"]["id"]) == ("response.output_item.added", item["id"])
            assert [event["item"] for event in rest if "item" in event] == [item] * (
                item["status"] == "completed" or "call_id" not in item
            )
            assert {event["item_id"] for event in rest if "item" not in event} <= {item["id"]}
            if item["type"] != "tool_search_call":
                text = item["content"][0]["text"] if "content" in item else item.get("arguments", item.get("input"))
                assert "".join(event.get("delta", "") for event in rest) == text
                assert {event[key] for event in rest for key in event.keys() & {"text", "arguments", "input"}} <= {text}
        return response

    def read_failure(self, events):
        assert events[-1]["type"] == "response.failed"
        return self._last_response(events)["error"]["message"]

    def count_keep_alives(self, events):
        return sum(event["type"] == "response.in_progress" for event in events[2:])

    def _last_response(self, events):
        numbers = [conforming(ResponseStreamEvent, event)["sequence_number"] for event in events]
        assert numbers == list(range(len(events)))
        assert [event["type"] for event in events[:2]] == ["response.created", "response.in_progress"]
        assert len({event["response"]["id"] for event in events if "response" in event}) == 1
        return events[-1]["response"]


CHAT, MESSAGES, RESPONSES = DIALECTS = Chat(), Messages(), Responses()
