"""Replicas share nothing, so any of them may serve any turn of a conversation."""

import contextlib
import itertools
import json

import pytest

from tests.support.dsml import Dsml
from tests.support.engines import ScriptedEngine
from tests.support.proxy import flags_for, running_proxy

PROFILE, TURNS = "v4-0731", 4
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
# Long enough to be worth caching, and with a marker that must stay text.
FILE = "def greet():\n    return '你好 </think>'\n" * 200


def read_two_files(prompt, _):
    turn = prompt.count("<tool_result>") // 2
    calls = [("read", {"path": f"{turn}{name}.py"}) for name in "ab"]
    return f"Thought {turn}.</think>Reading." + Dsml(PROFILE).calls(*calls)


def contents(arguments):
    return f"# {arguments['path']}\n{FILE}"


# Each of these sends the history, and returns what an agent adds to it. Results go in reverse, so that only the
# call ids, which another replica may have issued, can put them in order.
async def chat_turn(proxy, history):
    tools = [{"type": "function", "function": {"name": "read", "parameters": SCHEMA}}]
    status, reply = await proxy.post("/v1/chat/completions", {"model": "m", "messages": history, "tools": tools})
    assert status == 200, reply
    message = reply["choices"][0]["message"]
    results = [
        {"role": "tool", "tool_call_id": call["id"], "content": contents(json.loads(call["function"]["arguments"]))}
        for call in reversed(message["tool_calls"])
    ]
    return [message, *results]


async def messages_turn(proxy, history):
    body = {"model": "m", "messages": history, "max_tokens": 4096, "thinking": {"type": "adaptive"}}
    status, reply = await proxy.post("/v1/messages", body | {"tools": [{"name": "read", "input_schema": SCHEMA}]})
    assert status == 200, reply
    results = [
        {"type": "tool_result", "tool_use_id": block["id"], "content": contents(block["input"])}
        for block in reversed(reply["content"])
        if block["type"] == "tool_use"
    ]
    return [{"role": "assistant", "content": reply["content"]}, {"role": "user", "content": results}]


async def responses_turn(proxy, history):
    tools = [{"type": "function", "name": "read", "parameters": SCHEMA}]
    status, reply = await proxy.post("/v1/responses", {"model": "m", "input": history, "tools": tools, "store": False})
    assert status == 200, reply
    results = [
        {"type": "function_call_output", "call_id": item["call_id"], "output": contents(json.loads(item["arguments"]))}
        for item in reversed(reply["output"])
        if item["type"] == "function_call"
    ]
    return [*reply["output"], *results]


@pytest.fixture(scope="module")
async def deployment():
    """One engine behind three proxies: two replicas, and one that serves every turn, to compare them with."""
    async with ScriptedEngine(PROFILE) as engine, contextlib.AsyncExitStack() as stack:
        flags = flags_for(engine, PROFILE)
        yield engine, [await stack.enter_async_context(running_proxy(*flags)) for _ in range(3)]


@pytest.mark.slow
@pytest.mark.parametrize("take_turn", [chat_turn, messages_turn, responses_turn])
async def test_two_replicas_serve_alternate_turns_with_identical_prompts(deployment, take_turn):
    engine, (alone, *replicas) = deployment

    async def converse(proxies):
        engine.reset()
        engine.script = read_two_files
        history = [{"role": "user", "content": "Review the project."}]
        for proxy in itertools.islice(itertools.cycle(proxies), TURNS):
            history += await take_turn(proxy, history)
        return engine.requests

    alternating, expected = await converse(replicas), await converse([alone])

    assert len(alternating) == TURNS
    assert [request.ids for request in alternating] == [request.ids for request in expected]
    for turn, (earlier, later) in enumerate(itertools.pairwise(alternating)):
        assert later.ids[: len(earlier.ids)] == earlier.ids, "the engine's prefix cache stays warm"
        assert f"Thought {turn}." in later.prompt
        assert later.prompt.index(f"# {turn}a.py") < later.prompt.index(f"# {turn}b.py")
