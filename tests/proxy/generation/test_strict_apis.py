"""Strict calls as each API's client sees them."""

import json
import re

import pytest

from tests.rewriters.generation.scripted import BLOCK, END, call, rest_of_call
from tests.support.checkpoints import checkpoint
from tests.support.engines import ScriptedEngine
from tests.support.proxy import running_proxy

PROFILE = "v4-0731"
SCHEMA = {"type": "object", "properties": {"days": {"enum": [7]}}, "required": ["days"]}
FUNCTION = {"name": "weather", "parameters": SCHEMA, "strict": True}
MESSAGES = [{"role": "user", "content": "Go"}]
BODIES = {
    "/v1/chat/completions": {"messages": MESSAGES, "tools": [{"type": "function", "function": FUNCTION}]},
    "/v1/responses": {"input": MESSAGES, "tools": [{"type": "function"} | FUNCTION]},
    "/v1/messages": {
        "messages": MESSAGES,
        "max_tokens": 999,
        "thinking": {"type": "adaptive"},
        "tools": [{"name": "weather", "input_schema": SCHEMA, "strict": True}],
    },
}
# What tells each API's client that a call is whole.
FINISHED = re.compile(r'"(finish|stop)_reason": ?"tool_|function_call_arguments\.done|response\.completed')


@pytest.fixture(scope="module")
async def served():
    async with (
        ScriptedEngine(PROFILE, own_route=True) as engine,
        running_proxy("--backend", engine.url, "--profile", PROFILE, "--tokenizer", checkpoint(PROFILE)) as proxy,
    ):
        yield proxy, engine


async def ask(served, path, stream, days, refuses=None):
    """The model's own choice is 3. After the tool's name has been written for it, it writes `days`."""
    proxy, engine = served
    engine.reset()
    engine.refuses = refuses
    first = f"Hmm.</think>{BLOCK}{call('weather', days=3)}{END}"
    engine.script = lambda prompt, _: rest_of_call(days=days) + END if prompt.endswith('"weather">\n') else first
    async with proxy.http.post(path, json=BODIES[path] | {"model": "any", "stream": stream}) as response:
        return response.status, await response.text()


def streamed_arguments(stream):
    pieces = re.findall(r'"(?:arguments|partial_json|delta)": ?("(?:\\.|[^"\\])*")', stream)
    return "".join(map(json.loads, pieces)).removeprefix("Hmm.")


@pytest.mark.parametrize("path", BODIES)
async def test_a_call_that_fits_is_finished(served, path):
    status, stream = await ask(served, path, stream=True, days=7)
    assert (status, bool(FINISHED.search(stream))) == (200, True)
    assert streamed_arguments(stream).startswith('{"days": 7}')
    assert [list(request.grammar or ()) for request in served[1].requests] == [[], ["structural_tag"]]


@pytest.mark.parametrize("path", BODIES)
async def test_a_call_that_does_not_fit_is_never_finished(served, path):
    _, stream = await ask(served, path, stream=True, days=3)
    assert "does not fit its schema" in stream
    assert not FINISHED.search(stream)
    assert "}" not in streamed_arguments(stream)

    status, body = await ask(served, path, stream=False, days=3)
    assert (status, "does not fit its schema" in body) == (502, True)


async def test_a_call_that_fits_is_served_by_an_engine_that_refuses_the_grammar(served):
    def refuses(body):
        return (400, "Invalid structural tag specification.") if "structural_tag" in json.dumps(body) else None

    status, body = await ask(served, "/v1/chat/completions", stream=False, days=7, refuses=refuses)
    (sent,) = json.loads(body)["choices"][0]["message"]["tool_calls"]
    assert (status, sent["function"]["arguments"]) == (200, '{"days": 7}')
