"""Strict calls as each API's client sees them."""

import json

import pytest

from tests.rewriters.generation.scripted import BLOCK, END, call, rest_of_call
from tests.support.client import PATHS, read_reply
from tests.support.engines import ScriptedEngine
from tests.support.proxy import flags_for, running_proxy

PROFILE = "v4-0731"
SCHEMA = {"type": "object", "properties": {"days": {"enum": [7]}}, "required": ["days"]}
FUNCTION = {"name": "weather", "parameters": SCHEMA, "strict": True}
MESSAGES = [{"role": "user", "content": "Go"}]
BODIES = {
    "chat": {"messages": MESSAGES, "tools": [{"type": "function", "function": FUNCTION}]},
    "responses": {"input": MESSAGES, "tools": [{"type": "function"} | FUNCTION]},
    "messages": {
        "messages": MESSAGES,
        "max_tokens": 999,
        "thinking": {"type": "adaptive"},
        "tools": [{"name": "weather", "input_schema": SCHEMA, "strict": True}],
    },
}


@pytest.fixture(scope="module")
async def served():
    async with (
        ScriptedEngine(PROFILE, own_route=True) as engine,
        running_proxy(*flags_for(engine, PROFILE)) as proxy,
    ):
        yield proxy, engine


async def ask(served, api, stream, days, refuses=None):
    """The model's own choice is 3. After the tool's name has been written for it, it writes `days`."""
    proxy, engine = served
    engine.reset()
    engine.refuses = refuses
    first = f"Hmm.</think>{BLOCK}{call('weather', days=3)}{END}"
    engine.script = lambda prompt, _: rest_of_call(days=days) + END if prompt.endswith('"weather">\n') else first
    async with proxy.http.post(PATHS[api], json=BODIES[api] | {"model": "any", "stream": stream}) as response:
        return await read_reply(api, response)


@pytest.mark.parametrize("api", BODIES)
async def test_a_call_that_fits_is_finished(served, api):
    reply = await ask(served, api, stream=True, days=7)
    assert (reply.finish, reply.arguments) == ("tool_calls", '{"days": 7}')
    assert [list(request.grammar or ()) for request in served[1].requests] == [[], ["structural_tag"]]


@pytest.mark.parametrize("api", BODIES)
async def test_a_call_that_does_not_fit_is_never_finished(served, api):
    reply = await ask(served, api, stream=True, days=3)
    assert "does not fit its schema" in reply.message
    assert "response.function_call_arguments.done" not in str(reply.events)
    assert "}" not in reply.arguments

    reply = await ask(served, api, stream=False, days=3)
    assert reply.status == 502
    assert "does not fit its schema" in reply.message


async def test_a_call_that_fits_is_served_by_an_engine_that_refuses_the_grammar(served):
    def refuses(body):
        return (400, "Invalid structural tag specification.") if "structural_tag" in json.dumps(body) else None

    reply = await ask(served, "chat", stream=False, days=7, refuses=refuses)
    assert reply.calls == [("weather", {"days": 7})]
