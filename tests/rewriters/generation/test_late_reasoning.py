"""gpt-oss can go back to its reasoning after a preamble."""

import json

import msgspec

from seekgate_rewriters import APIS, ResponseAccumulator
from seekgate_rewriters.apis.shared.base import Reply
from seekgate_rewriters.types.events import Finish, Usage
from tests.rewriters.generation.scripted import ASK, Run
from tests.rewriters.rig import plan

NEXT = "<|end|><|start|>assistant<|channel|>"
OUTPUT = f"One.{NEXT}commentary<|message|>Wait.{NEXT}analysis<|message|>Two.{NEXT}final<|message|>Done."


def written(api, body):
    """The reply whole, and the data of its streamed events."""
    events = [*Run(ASK, OUTPUT, dialect="gpt-oss").events, Finish("stop")]
    reply = Reply(plan(body, api=api), "model", 1)
    accumulator = ResponseAccumulator()
    accumulator.add(events)
    writer = APIS[api].writer(reply)
    stream = writer.start() + writer.write(0, events) + writer.end(Usage())
    data = [json.loads(line[6:]) for line in stream.splitlines() if line.startswith(b"data: {")]
    return APIS[api].writer(reply).whole([accumulator], Usage()), data


def test_messages_gives_a_block_for_each_part_in_order():
    whole, stream = written("messages", ASK | {"max_tokens": 99, "thinking": {"type": "adaptive"}})
    blocks = [(block["type"], block[block["type"]]) for block in whole["content"]]
    assert blocks == [("thinking", "One."), ("text", "Wait."), ("thinking", "Two."), ("text", "Done.")]
    opened = [(event["index"], event["content_block"]["type"]) for event in stream if "content_block" in event]
    assert opened == list(enumerate(["thinking", "text", "thinking", "text"]))


def test_responses_gives_an_item_for_each_part_in_order():
    whole, stream = written("responses", {"input": "Go"})
    for response in (whole, stream[-1]["response"]):
        output = json.loads(msgspec.json.encode(response["output"]))
        items = [(item["type"], item["content"][0]["text"]) for item in output]
        assert items == [("reasoning", "One."), ("message", "Wait."), ("reasoning", "Two."), ("message", "Done.")]
        assert len({item["id"] for item in output}) == len(output)
