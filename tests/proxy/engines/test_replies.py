"""Whatever the engine, a client sees the same text, finish reasons, usage and errors."""

import json

import pytest
from aiohttp import web

from tests.support.engine_kinds import KINDS, nested_error
from tests.support.engines import DONE, open_stream, sse, text_event
from tests.support.proxy import proxied_engine

TOOLS = [{"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}]
DSML_CALL = (
    '<｜DSML｜function_calls>\n<｜DSML｜invoke name="look">\n'
    '<｜DSML｜parameter name="at" string="true">sky</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜function_calls>'
)
V31_CALL = (
    '<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>look<｜tool▁sep｜>{"at": "sky"}<｜tool▁call▁end｜><｜tool▁calls▁end｜>'
)
OVERFLOWS = [
    *(kind.overflow.format(prompt=900, context=800) for kind in KINDS.values()),
    # SGLang's scheduler, whose limit is lower than the context length when the KV cache is small.
    "Input length (900 tokens) exceeds the maximum allowed length (800 tokens).",
    KINDS["sglang"].max_tokens_refusal(700, 200, 800),
    # Older TensorRT-LLM.
    "The sum of prompt length (900) and query length (0) should not exceed max_seq_len (800)",
]


def only_call(reply):
    (choice,) = reply["choices"]
    (call,) = choice["message"]["tool_calls"]
    assert choice["finish_reason"] == "tool_calls"
    return call["function"]["name"], json.loads(call["function"]["arguments"])


def error_response(engine, message, status):
    async def fault(_):
        return web.json_response(engine.kind.error(message, status, "Error"), status=status)

    return fault


def error_in_stream(message, code):
    async def fault(request):
        response = await open_stream(request)
        await response.write(sse(nested_error(message, code, "server_error")) + DONE)
        return response

    return fault


async def test_a_special_dsml_token_survives(deployment):
    deployment.engine.script = f"Looking.\n\n{DSML_CALL}"
    assert only_call(await deployment.reply(tools=TOOLS)) == ("look", {"at": "sky"})


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
async def test_v3_tool_markers_survive(kind):
    async with proxied_engine("v3.1", kind) as (proxy, engine):
        engine.script = V31_CALL
        request = {"messages": [{"role": "user", "content": "Look up."}], "tools": TOOLS}
        _, reply = await proxy.post("/v1/chat/completions", request)
    assert only_call(reply) == ("look", {"at": "sky"})


@pytest.mark.parametrize("cuts", ["tokens", "characters", "whole"])
async def test_the_text_is_complete_and_has_no_end_marker(deployment, cuts):
    # Longer than the 16 tokens at which vLLM and SGLang stop by default.
    deployment.engine.script, deployment.engine.cuts = "Parrot 🦜. " * 20 + "End", cuts
    (choice,) = (await deployment.reply())["choices"]
    assert (choice["message"]["content"], choice["finish_reason"]) == (deployment.engine.script, "stop")


async def test_usage_is_the_engines(deployment):
    deployment.engine.cached_tokens = 3
    usage = (await deployment.reply())["usage"]
    assert deployment.engine.requests[-1].usage.items() <= usage.items()
    assert usage["prompt_tokens_details"]["cached_tokens"] == 3


async def test_a_length_limit_is_reported(deployment):
    (choice,) = (await deployment.reply(max_tokens=2))["choices"]
    assert (choice["message"]["content"], choice["finish_reason"]) == ("Hi there", "length")


@pytest.mark.parametrize("limit", [None, 10**6])
async def test_a_limit_beyond_the_context_is_clamped(deployment, limit):
    context = deployment.engine.context
    deployment.engine.script = " la" * context
    reply = await deployment.reply(max_tokens=limit)
    assert reply["choices"][0]["finish_reason"] == "length"
    assert 0.95 * context < reply["usage"]["total_tokens"] <= context


async def test_more_stop_strings_than_the_engine_takes(deployment):
    reply = await deployment.reply(stop=["A1", "B2", "C3", "D4", " there"])
    assert reply["choices"][0]["message"]["content"] == "Hi"


@pytest.mark.parametrize("finish", ["abort", "cancelled", "timeout", "not_finished"])
async def test_an_interrupted_generation_is_not_an_answer(deployment, finish):
    deployment.engine.finish = finish
    status, body = await deployment.ask()
    assert status >= 500
    assert "choices" not in body


async def test_a_prompt_beyond_the_context_never_reaches_the_engine(deployment):
    status, body = await deployment.ask(" la" * deployment.engine.context)
    assert (status, body["error"]["code"]) == (400, "context_length_exceeded")
    assert not deployment.engine.requests


async def test_an_engines_own_overflow_is_translated(deployment, monkeypatch):
    monkeypatch.setattr(deployment.engine, "context", 100)
    status, body = await deployment.ask(" la" * 200)
    assert (status, body["error"]["code"]) == (400, "context_length_exceeded")


@pytest.mark.parametrize("message", OVERFLOWS)
async def test_an_overflow_under_http_200_is_translated(deployment, message):
    deployment.engine.fault = error_in_stream(message, None)
    status, body = await deployment.ask(stream=True)
    assert (status, body["error"]["code"]) == (400, "context_length_exceeded")


async def test_a_bad_request_under_http_200_is_a_400(deployment):
    deployment.engine.fault = error_in_stream("Grammar error: Invalid type: nope", 400)
    status, body = await deployment.ask(stream=True)
    assert status == 400
    assert "Invalid type: nope" in body["error"]["message"]


@pytest.mark.parametrize(
    ("message", "engine_status", "client_status"),
    [
        ("Token ID 999999 out of vocabulary range [0, 129280)", 400, 400),
        ("Out of memory", 500, 502),
        ("The queue is full", 503, 503),
    ],
)
async def test_an_error_in_the_engines_shape_keeps_its_message(deployment, message, engine_status, client_status):
    deployment.engine.fault = error_response(deployment.engine, message, engine_status)
    status, body = await deployment.ask()
    assert status == client_status
    assert message in body["error"]["message"]


@pytest.mark.parametrize("end_mark", [b"data:[DONE]\n\n", b"data:  [DONE] \r\n\r\n"])
async def test_the_end_mark_may_be_spaced_in_any_way(deployment, end_mark):
    async def answer(request):
        response = await open_stream(request)
        await response.write(event + end_mark)
        return response

    if deployment.engine.own_route:
        event = sse({"choices": [{"token_ids": [19923, 1], "finish_reason": "stop"}]})
    else:
        event = text_event("Hello", "stop")
    deployment.engine.fault = answer
    status, body = await deployment.ask()
    assert (status, body["choices"][0]["message"]["content"]) == (200, "Hello")
