"""Messages."""

import itertools
import json
from collections import defaultdict

from anthropic.types import ErrorResponse, Message, RawMessageStreamEvent

from tests.support.apis.base import PARAMETERS, QUESTION, Api, Reply, finished_arguments

PING = {"type": "ping"}
FINISHES = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "tool_use": "tool_calls",
}


class Messages(Api):
    name = "messages"
    path = "/v1/messages"
    count_path = "/v1/messages/count_tokens"
    history = "messages"
    limit_field = "max_tokens"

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
        reply = Reply(finish=FINISHES[self._typed(Message, body)["stop_reason"]], body=body)
        for block in body["content"]:
            reply.reasoning += block.get("thinking", "")
            reply.text += block.get("text", "")
            if block["type"] == "tool_use":
                reply.arguments += json.dumps(block["input"])
                reply.add_call(block["id"], block["name"], block["input"])
        usage = body["usage"]
        reply.usage = {
            "input": usage["input_tokens"] + usage["cache_read_input_tokens"],
            "cached": usage["cache_read_input_tokens"],
            "output": usage["output_tokens"],
            "reasoning": usage["output_tokens_details"]["thinking_tokens"],
        }
        return reply

    def read_error(self, body):
        assert body["type"] == "error", body
        error = self._typed(ErrorResponse, body)["error"]
        assert error.keys() - {"details"} == {"type", "message"}, body
        assert error["message"], body
        return error

    def pieces(self, events, part):
        """The "reasoning", "text" or "arguments", as the stream cut them."""
        key = {"reasoning": "thinking", "text": "text", "arguments": "partial_json"}[part]
        return [event["delta"][key] for event in events if key in event.get("delta", ())]

    def count_keep_alives(self, events):
        return events.count(PING)

    def _stream_error(self, events):
        types = [self._typed(RawMessageStreamEvent, event)["type"] for event in events[:-1] if event != PING]
        assert types[0] == "message_start", events
        if events[-1] == {"type": "message_stop"}:
            return None
        assert not {"message_delta", "message_stop"} & set(types), events
        return self.read_error(events[-1])

    def _add_up(self, events):
        start, *about_blocks, delta, _ = [event for event in events if event != PING]
        assert delta["type"] == "message_delta"
        blocks = []
        for index, about_block in itertools.groupby(about_blocks, lambda event: event["index"]):
            assert index == len(blocks)
            blocks.append(_add_up_block(about_block))
        content = [block for block in blocks if block["type"] != "tool_use" or block["input"] is not None]
        return start["message"] | delta["delta"] | {"content": content, "usage": delta["usage"]}


def _add_up_block(events):
    """The `input` of a call that was cut off is None."""
    start, *deltas, stop = events
    assert (start["type"], stop["type"]) == ("content_block_start", "content_block_stop")
    texts = defaultdict(list)
    for event in deltas:
        (key,) = event["delta"].keys() - {"type"}
        texts[key].append(event["delta"][key])
    block = dict(start["content_block"])
    for key, pieces in texts.items():
        block[key] = block.get(key, "") + "".join(pieces)
    if "partial_json" in block:
        block["input"] = finished_arguments(block.pop("partial_json"))
    return block
