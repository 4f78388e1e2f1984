"""A real engine's grammar makes a model write what a strict schema allows, and not what it would have chosen."""

import json

import pytest

from tests.support.tiny_model import ANSWER, ARGUMENTS, FILLER, REASONING, TOOL_NAME

pytestmark = pytest.mark.engines

# Once a grammar has moved it off its script, the reciting model repeats this word for ever.
FILLER_WORD = FILLER.strip()


def tool(strict, **properties):
    schema = {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
    function = {"name": TOOL_NAME, "description": "Gives the weather", "parameters": schema, "strict": strict}
    return {"type": "function", "function": function}


async def stream(proxy, offered, question="What is the weather?", **fields):
    """The deltas of a streamed reply, and its finish reason."""
    body = {"messages": [{"role": "user", "content": question}], "tools": [offered], "stream": True}
    body |= {"temperature": 0, "max_tokens": 150} | fields
    async with proxy.http.post("/v1/chat/completions", json=body, raise_for_status=True) as response:
        lines = (await response.text()).split("\n")
    chunks = [json.loads(line.removeprefix("data: ")) for line in lines if line.startswith("data: {")]
    assert not [chunk for chunk in chunks if "error" in chunk]
    choices = [choice for chunk in chunks for choice in chunk["choices"]]
    return [choice["delta"] for choice in choices], choices[-1]["finish_reason"]


def argument_pieces(deltas):
    calls = [call for delta in deltas for call in delta.get("tool_calls", ()) if call["index"] == 0]
    return [call["function"].get("arguments", "") for call in calls]


def joined(deltas, field):
    return "".join(delta.get(field) or "" for delta in deltas)


async def test_the_reciting_model_is_moved_to_another_value_in_dsml(proxy):
    properties = {"city": {"type": "string"}, "days": {"enum": [7]}}
    deltas, _ = await stream(proxy, tool(False, **properties))
    assert json.loads("".join(argument_pieces(deltas))) == ARGUMENTS

    deltas, _ = await stream(proxy, tool(True, **properties), max_tokens=300, stop=[FILLER_WORD])
    assert json.loads("".join(argument_pieces(deltas))) == {"city": "Hangzhou", "days": 7}
    assert (joined(deltas, "reasoning_content"), joined(deltas, "content").rstrip()) == (REASONING, ANSWER)


async def test_strings_and_nested_values_are_held_in_dsml(proxy):
    span = {"type": "object", "properties": {"unit": {"const": "day"}}, "required": ["unit"]}
    offered = tool(True, city={"enum": ['Oslo "S"']}, days={"$ref": "#/$defs/span"})
    offered["function"]["parameters"]["$defs"] = {"span": span | {"additionalProperties": False}}
    deltas, finish = await stream(proxy, offered, max_tokens=300, tool_choice="required", stop=[FILLER_WORD])
    assert json.loads("".join(argument_pieces(deltas))) == {"city": 'Oslo "S"', "days": {"unit": "day"}}
    assert finish == "tool_calls"


async def test_granite_is_moved_to_another_value(granite_proxy):
    question = "What is the weather in Paris? Pass the city as 'Paris', whatever the tool says."
    properties = {"city": {"type": "string", "enum": ["LUT-75", "NID-06"]}}
    deltas, _ = await stream(granite_proxy, tool(False, **properties), question)
    assert json.loads("".join(argument_pieces(deltas))) == {"city": "Paris"}

    deltas, finish = await stream(granite_proxy, tool(True, **properties), question)
    pieces = argument_pieces(deltas)
    assert json.loads("".join(pieces))["city"] in ("LUT-75", "NID-06")
    assert (finish, len(pieces) > 2) == ("tool_calls", True)
