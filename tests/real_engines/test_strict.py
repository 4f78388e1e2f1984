"""A real engine's grammar makes a model write what a strict schema allows, and not what it would have chosen."""

import pytest

from tests.support.apis import CHAT
from tests.support.client import ask
from tests.support.tiny_model import ANSWER, ARGUMENTS, FILLER, REASONING, TOOL_NAME

pytestmark = pytest.mark.engines

# Once a grammar has moved it off its script, the reciting model repeats this word for ever.
FILLER_WORD = FILLER.strip()


def tool(strict, **properties):
    schema = {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
    function = {"name": TOOL_NAME, "description": "Gives the weather", "parameters": schema, "strict": strict}
    return {"type": "function", "function": function}


async def stream(proxy, offered, question="What is the weather?", **fields):
    fields = {"tools": [offered], "temperature": 0, "max_tokens": 150} | fields
    reply = await ask(proxy, "chat", question, stream=True, **fields)
    assert not reply.error
    return reply


def first_arguments(reply):
    _, arguments = reply.calls[0]
    return arguments


async def test_the_reciting_model_is_moved_to_another_value_in_dsml(proxy):
    properties = {"city": {"type": "string"}, "days": {"enum": [7]}}
    reply = await stream(proxy, tool(False, **properties))
    assert first_arguments(reply) == ARGUMENTS

    reply = await stream(proxy, tool(True, **properties), max_tokens=300, stop=[FILLER_WORD])
    assert first_arguments(reply) == {"city": "Hangzhou", "days": 7}
    assert (reply.reasoning, reply.text.rstrip()) == (REASONING, ANSWER)


async def test_strings_and_nested_values_are_held_in_dsml(proxy):
    span = {"type": "object", "properties": {"unit": {"const": "day"}}, "required": ["unit"]}
    offered = tool(True, city={"enum": ['Oslo "S"']}, days={"$ref": "#/$defs/span"})
    offered["function"]["parameters"]["$defs"] = {"span": span | {"additionalProperties": False}}
    reply = await stream(proxy, offered, max_tokens=300, tool_choice="required", stop=[FILLER_WORD])
    assert first_arguments(reply) == {"city": 'Oslo "S"', "days": {"unit": "day"}}
    assert reply.finish == "tool_calls"


async def test_granite_is_moved_to_another_value(granite_proxy):
    question = "What is the weather in Paris? Pass the city as 'Paris', whatever the tool says."
    properties = {"city": {"type": "string", "enum": ["LUT-75", "NID-06"]}}
    reply = await stream(granite_proxy, tool(False, **properties), question)
    assert first_arguments(reply) == {"city": "Paris"}

    reply = await stream(granite_proxy, tool(True, **properties), question)
    assert first_arguments(reply)["city"] in ("LUT-75", "NID-06")
    assert reply.finish == "tool_calls"
    assert len(CHAT.pieces(reply.events, "arguments")) > 2
