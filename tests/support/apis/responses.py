"""Responses."""

import json

from openai.types.responses import Response, ResponseStreamEvent

from tests.support.apis.base import PARAMETERS, QUESTION, OpenAiApi, Reply


class Responses(OpenAiApi):
    name = "responses"
    path = "/v1/responses"
    count_path = "/v1/responses/input_tokens"
    history = "input"
    limit_field = "max_output_tokens"

    def request(self, thinking):
        return {"input": [QUESTION], "reasoning": {"effort": "high" if thinking else "none"}}

    def tools(self, *names):
        return {"tools": [{"type": "function", "name": name, "parameters": PARAMETERS} for name in names]}

    def named_choice(self, name):
        return {"tool_choice": {"type": "function", "name": name}}

    def json_output(self, schema):
        with_schema = {"type": "json_schema", "name": "answer", "schema": schema}
        return {"text": {"format": with_schema if schema else {"type": "json_object"}}}

    def prefix(self, text):
        return {"input": [QUESTION, {"role": "assistant", "content": text}], "continue_final_message": True}

    def read(self, body):
        reply = Reply(body=body)
        for item in self._typed(Response, body)["output"]:
            if item["type"] == "reasoning":
                reply.reasoning += _text_of(item)
            elif item["type"] == "message":
                reply.text += _text_of(item)
            elif item["type"] == "function_call":
                reply.arguments += item["arguments"]
                if item["status"] == "completed":
                    reply.add_call(item["call_id"], item["name"], json.loads(item["arguments"]))
            elif item["status"] == "completed":
                reply.add_call(item["call_id"], item.get("name"), _text_of(item))
        reply.finish = {"completed": "tool_calls" if reply.calls else "stop", "incomplete": "length"}[body["status"]]
        usage = body["usage"]
        assert usage["total_tokens"] == usage["input_tokens"] + usage["output_tokens"]
        reply.usage = {
            "input": usage["input_tokens"],
            "cached": usage["input_tokens_details"]["cached_tokens"],
            "output": usage["output_tokens"],
            "reasoning": usage["output_tokens_details"]["reasoning_tokens"],
        }
        return reply

    def pieces(self, events, part):
        """The "reasoning", "text" or "arguments", as the stream cut them."""
        kind = {"reasoning": "reasoning_text", "text": "output_text", "arguments": "function_call_arguments"}[part]
        return [event["delta"] for event in events if event["type"] == f"response.{kind}.delta"]

    def count_keep_alives(self, events):
        return sum(event["type"] == "response.in_progress" for event in events[2:])

    def _stream_error(self, events):
        numbers = [self._typed(ResponseStreamEvent, event)["sequence_number"] for event in events]
        assert numbers == list(range(len(events)))
        assert [event["type"] for event in events[:2]] == ["response.created", "response.in_progress"]
        assert len({event["response"]["id"] for event in events if "response" in event}) == 1
        response = events[-1]["response"]
        assert events[-1]["type"] == f"response.{response['status']}"
        return response["error"]

    def _add_up(self, events):
        """The last event holds the whole response, so this checks that the others tell the same story."""
        response = events[-1]["response"]
        about_items = [event for event in events if "output_index" in event]
        order = [event["output_index"] for event in about_items]
        assert order == sorted(order)
        assert set(order) == set(range(len(response["output"])))
        for index, item in enumerate(response["output"]):
            _check_item(item, [event for event in about_items if event["output_index"] == index])
        return response


def _text_of(item):
    """An item's text, or a call's arguments or input."""
    return item["content"][0]["text"] if "content" in item else item.get("arguments", item.get("input"))


def _check_item(item, events):
    added, *rest = events
    assert (added["type"], added["item"]["id"]) == ("response.output_item.added", item["id"])
    is_unfinished_call = "call_id" in item and item["status"] != "completed"
    assert [event["item"] for event in rest if "item" in event] == ([] if is_unfinished_call else [item])
    assert {event["item_id"] for event in rest if "item" not in event} <= {item["id"]}
    if item["type"] != "tool_search_call":
        text = _text_of(item)
        assert "".join(event.get("delta", "") for event in rest) == text
        assert {event[key] for event in rest for key in event.keys() & {"text", "arguments", "input"}} <= {text}
