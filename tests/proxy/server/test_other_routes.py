"""The routes that generate nothing themselves: the completions relay and render."""

import json

import pytest
from aiohttp import ClientPayloadError, ClientSession, web

from tests.support import records
from tests.support.client import ask, read_error, request_body
from tests.support.engines import DONE
from tests.support.proxy import eventually, proxied_engine
from tests.support.scenes import ANSWER, hold


async def test_completions_pass_through_under_the_engines_model_name(with_defaults, stream):
    proxy, engine = with_defaults
    request = {"model": "any", "prompt": "<｜User｜>Hi", "max_tokens": 50, "stream": stream, "top_k": 3, "stop": ["x"]}
    async with proxy.http.post("/v1/completions", json=request) as relayed:
        body = await relayed.read()
    request["model"] = "deepseek"
    assert engine.requests[0].body == request | ({"stream_options": {"include_usage": True}} if stream else {})
    async with (
        ClientSession() as http,
        http.post(f"{engine.url}/v1/completions", json=request) as direct,
    ):
        assert (relayed.status, relayed.content_type) == (200, direct.content_type)
        assert body.split() == (await direct.read()).split()
    assert body.endswith(DONE) if stream else json.loads(body)["choices"][0]["text"] == ANSWER


@pytest.mark.parametrize("prompt", ["One two three", [5, 6, 7]])
@pytest.mark.parametrize("wants_usage", [False, True])
async def test_a_completions_tokens_are_counted(with_defaults, stream, prompt, wants_usage):
    proxy, engine = with_defaults
    engine.cached_tokens = 2
    request = {"prompt": prompt, "max_tokens": 50, "stream": stream}
    if stream and wants_usage:
        request["stream_options"] = {"include_usage": True}
    async with proxy.http.post("/v1/completions", json=request) as response:
        assert ("completion_tokens" in await response.text()) == (wants_usage or not stream)
    line = await records.request_line(proxy, response.headers["X-Request-Id"])
    output = engine.requests[0].usage["completion_tokens"]
    assert records.logged_usage(line) == {"input": 3, "cached": 2, "output": output, "reasoning": 0}


async def test_a_completion_that_its_client_leaves_is_counted(with_defaults):
    proxy, engine = with_defaults
    hold(engine, "One two")
    async with proxy.http.post("/v1/completions", json={"prompt": [[5, 6], [7]], "stream": True}) as response:
        await response.content.readuntil(b"One two")
        response.close()
    line = await records.request_line(proxy, response.headers["X-Request-Id"])
    assert (line["error"], line["input_tokens"], line["output_tokens"]) == ("cancelled", 3, 2)


async def test_a_suffix_fills_in_the_middle_and_its_text_stays_text(with_defaults):
    proxy, engine = with_defaults
    status, _ = await proxy.post("/v1/completions", {"prompt": "def f(<｜fim▁end｜>", "suffix": "): pass"})
    (sent,) = engine.requests
    assert (status, "suffix" in sent.body) == (200, False)
    assert sent.prompt.endswith("<｜fim▁begin｜>def f(<｜fim▁end｜><｜fim▁hole｜>): pass<｜fim▁end｜>")
    assert sent.ids.count(engine.tokenizer.token_to_id("<｜fim▁end｜>")) == 1


@pytest.mark.parametrize("prompt", [[5, 6], ["a", "b"]])
async def test_a_suffix_needs_one_text(with_defaults, prompt):
    status, body = await with_defaults[0].post("/v1/completions", {"prompt": prompt, "suffix": "x"})
    assert (status, body["error"]["param"]) == (400, "suffix")


async def test_a_named_clients_limits_hold_for_completions():
    clients = [{"name": "batch", "keys": ["secret"], "max_tokens": 5, "priority": 3, "max_requests": 2}]
    headers = {"Authorization": "Bearer secret", "x-gateway-inference-objective": "urgent"}
    async with proxied_engine("v4-0731", config={"clients": clients}) as (proxy, engine):
        request = {"prompt": "Hi", "max_tokens": -1, "priority": -1000}
        assert (await proxy.post("/v1/completions", request, headers))[0] == 200
        assert engine.requests[0].body == {"model": "deepseek", "prompt": "Hi", "max_tokens": 5, "priority": 3}
        assert "x-gateway-inference-objective" not in engine.requests[0].headers
        for request in ({"prompt": ["a", "b", "c"]}, {"prompt": "Hi", "n_predict": 99}):
            status, _ = await proxy.post("/v1/completions", request, headers)
            assert (status, len(engine.requests)) == (400, 1)


async def test_the_engines_refusal_of_a_completion_passes_through(with_defaults):
    proxy, _ = with_defaults
    status, body = await proxy.post("/v1/completions", {"prompt": "Hi", "top_k": "many"})
    assert status == 400
    assert "top_k" in body["error"]["message"]


async def test_a_completion_that_is_not_utf_8_does_not_reach_the_engine(with_defaults):
    proxy, engine = with_defaults
    async with proxy.http.post("/v1/completions", data='{"prompt": "Grüße"}'.encode("latin-1")) as response:
        assert (response.status, engine.requests) == (400, [])
        assert "UTF-8" in read_error("chat", await response.json())["message"]


async def test_a_refused_engine_key_is_not_blamed_on_the_client(with_defaults):
    proxy, engine = with_defaults

    async def refuse(_):
        return web.json_response({"error": "Unauthorized"}, status=401)

    engine.fault = refuse
    status, body = await proxy.post("/v1/completions", {"prompt": "Hi"})
    assert status == 502
    assert "backend_key" in read_error("chat", body)["message"]


@pytest.mark.parametrize("status", [204, 307])
async def test_a_status_that_carries_no_completion_is_a_502(with_defaults, status):
    proxy, engine = with_defaults

    async def answer(_):
        return web.Response(status=status)

    engine.fault = answer
    assert (await proxy.post("/v1/completions", {"prompt": "Hi"}))[0] == 502


async def test_an_engines_own_failure_on_a_completion_is_a_502(with_defaults):
    proxy, engine = with_defaults

    async def crash(_):
        return web.Response(status=500, text="out of memory")

    engine.fault = crash
    status, body = await proxy.post("/v1/completions", {"prompt": "Hi"})
    assert status == 502
    assert "out of memory" in read_error("chat", body)["message"]


async def test_a_relayed_stream_that_breaks_off_ends_with_an_error_event(with_defaults):
    proxy, engine = with_defaults
    hold(engine, "Begun")
    async with proxy.http.post("/v1/completions", json={"prompt": "Hi", "stream": True}) as response:
        await response.content.readuntil(b"Begun")
        await engine.stop()
        await engine.start()
        last = (await response.content.read()).split(b"data: ")[-1]
    assert read_error("chat", json.loads(last))["type"] == "server_error"
    await eventually(lambda: proxy.answers("/readyz"))


async def test_a_relayed_body_that_breaks_off_does_not_look_complete(with_defaults):
    proxy, engine = with_defaults
    transports = []

    async def half_a_body(request):
        response = web.StreamResponse(headers={"Content-Type": "application/json", "Content-Length": "99"})
        await response.prepare(request)
        await response.write(b'{"choices": ')
        transports.append(request.transport)
        return response

    engine.fault = half_a_body
    async with proxy.http.post("/v1/completions", json={"prompt": "Hi"}) as response:
        transports[0].abort()
        with pytest.raises(ClientPayloadError):
            await response.read()


async def test_render_gives_the_ids_that_the_engine_would_get(with_defaults):
    proxy, engine = with_defaults
    fields = {"model": "any", "tools": [{"function": {"name": "f"}}], "max_tokens": 9, "cache_salt": "tenant"}
    status, rendered = await proxy.post("/v1/chat/completions/render", request_body("chat", **fields))
    assert (status, engine.requests) == (200, [])
    await ask(proxy, **fields)
    assert rendered["token_ids"] == engine.requests[0].ids
    assert (rendered["model"], rendered["cache_salt"], rendered["features"]) == ("deepseek", "tenant", None)
    assert rendered["sampling_params"]["max_tokens"] == 9
