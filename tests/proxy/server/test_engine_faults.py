"""Whatever goes wrong in the engine, the client gets its own API's error, and the next request works."""

import asyncio
import json
import re

import pytest
from aiohttp import web

from tests.support.client import ask, post, read_reply
from tests.support.engines import DONE, open_stream, sse, text_event
from tests.support.proxy import eventually
from tests.support.scenes import ANSWER, EVERY_WAY, ask_every_way, hold

# Agents that decide by the message alone retry on these words.
RETRY_WORDING = re.compile("Internal server error|Service unavailable")
ERROR = {"error": {"message": "CUDA out of memory", "type": "InternalServerError", "code": 500}}
STREAM_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"


def assert_retryable(api, reply, statuses):
    assert reply.error, reply
    assert reply.status in statuses
    assert RETRY_WORDING.match(reply.message)
    kinds = reply.error.get("type"), reply.error.get("code")
    assert ("overloaded_error" if api == "messages" else "server_error") in kinds
    if reply.status == 503:
        assert reply.headers["Retry-After"]


def responding(status, body, content_type="application/json"):
    async def fault(_):
        return web.Response(status=status, body=body, content_type=content_type)

    return fault


def sending_bytes(data):
    async def fault(request):
        request.transport.write(data)
        request.transport.close()
        await asyncio.Future()

    return fault


BEFORE_ANY_TEXT = {
    "500": (502, responding(500, json.dumps(ERROR).encode())),
    "503": (503, responding(503, b'{"error": {"message": "Loading model"}}')),
    "429": (503, responding(429, b"")),
    "404": (502, responding(404, b'{"detail": "Not Found"}')),
    "a gateway's page": (502, responding(502, b"<h1>Bad Gateway</h1>\n", "text/html")),
    "error body under 200": (502, responding(200, json.dumps(ERROR).encode())),
    "error event under 200": (502, responding(200, sse(ERROR) + DONE, "text/event-stream")),
    "page under 200": (502, responding(200, b"<h1>Welcome</h1>\n", "text/html")),
    "empty stream": (502, responding(200, b"", "text/event-stream")),
    "only the end mark": (502, responding(200, DONE, "text/event-stream")),
    "endless line": (502, responding(200, b"data: " + b"x" * (17 << 20), "text/event-stream")),
    "closed at once": (502, sending_bytes(b"")),
    "not HTTP": (502, sending_bytes(b"\x00\xffSSH-2.0\r\n")),
    "half the headers": (502, sending_bytes(STREAM_HEAD[:30])),
    "broken chunk": (502, sending_bytes(STREAM_HEAD + b"zz\r\n")),
    "upgrade": (502, sending_bytes(b"HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: h2c\r\n\r\n")),
}
AFTER_SOME_TEXT = {
    "error event": sse(ERROR) + DONE,
    "flat error event": sse({"object": "error", "message": "Engine has died", "code": 500}) + DONE,
    "error line": b'error: {"message": "slot failed", "code": 500}\n\n',
    "abort": text_event("", "abort") + DONE,
    "no finish reason": DONE,
    "plain end": b"",
    "half an event": text_event("more", "stop")[:-9],
    "not JSON": b"data: {oops\n\n",
    "not UTF-8": b'data: {"choices": [{"text": "\xff"}]}\n\n',
    "wrong shape": sse({"choices": [{"text": 5}]}),
    "deep JSON": b'data: {"error": %b}\n\n' % (b"[" * 5000),
    "binary": bytes(range(256)),
}


@pytest.mark.parametrize("name", BEFORE_ANY_TEXT)
async def test_a_fault_before_any_text_is_an_http_error(with_low_limits, api, stream, name):
    proxy, engine = with_low_limits
    status, engine.fault = BEFORE_ANY_TEXT[name]
    assert_retryable(api, await ask(proxy, api, stream=stream), [status])
    engine.fault = None
    assert (await ask(proxy, api, stream=stream)).text == ANSWER


@pytest.mark.parametrize("name", AFTER_SOME_TEXT)
async def test_a_fault_after_some_text_never_looks_finished(with_defaults, api, stream, name):
    proxy, engine = with_defaults
    client_has_text = asyncio.Event()

    async def fault(request):
        response = await open_stream(request)
        await response.write(text_event("Begun"))
        if stream:
            await client_has_text.wait()
        await response.write(AFTER_SOME_TEXT[name])
        return response

    engine.fault = fault
    async with post(proxy, api, stream=stream) as response:
        start = await response.content.readuntil(b"Begun") if stream else b""
        client_has_text.set()
        reply = await read_reply(api, response, start)
    assert_retryable(api, reply, [200 if stream else 502])
    assert reply.text == ("Begun" if stream else "")
    engine.fault = None
    assert (await ask(proxy, api, stream=stream)).text == ANSWER


@pytest.mark.parametrize("rest", [sse(ERROR), b"data: {oops\n\n"], ids=["error", "garbage"])
async def test_a_fault_right_behind_the_finish_loses_no_text(with_defaults, api, stream, rest):
    proxy, engine = with_defaults
    engine.fault = responding(200, text_event("All of it", "stop") + rest, "text/event-stream")
    reply = await ask(proxy, api, stream=stream)
    assert reply.error or reply.text == "All of it"


async def test_a_refusal_by_the_engine_is_not_worded_for_a_retry(with_defaults, api, stream):
    proxy, engine = with_defaults
    engine.fault = responding(400, b'{"error": {"message": "the schema is not supported"}}')
    reply = await ask(proxy, api, stream=stream)
    assert (reply.status, reply.error["type"]) == (400, "invalid_request_error")
    assert "the schema is not supported" in reply.message
    assert not RETRY_WORDING.search(reply.message)


@pytest.mark.parametrize("status", [401, 307])
async def test_a_fault_in_the_set_up_is_not_marked_for_a_retry(with_defaults, api, status):
    proxy, engine = with_defaults
    engine.fault = responding(status, b"{}")
    reply = await ask(proxy, api)
    assert (reply.status, reply.headers["X-Should-Retry"]) == (502, "false")
    assert not RETRY_WORDING.search(reply.message)


async def test_one_failed_choice_fails_the_request_and_stops_the_others(with_defaults):
    proxy, engine = with_defaults
    hold(engine)
    holding = engine.fault
    engine.fault = lambda request: (responding(500, b"") if len(engine.requests) == 3 else holding)(request)
    assert_retryable("chat", await ask(proxy, n=3), [502])
    await eventually(lambda: engine.active == 0)


@pytest.mark.slow
@pytest.mark.parametrize("text", ["", "Begun"], ids=["from the start", "mid-answer"])
async def test_a_silent_engine_times_out_and_is_hung_up_on(with_low_limits, text):
    proxy, engine = with_low_limits
    hold(engine, text)
    for (api, stream), reply in zip(EVERY_WAY, await ask_every_way(proxy), strict=True):
        assert_retryable(api, reply, [200 if stream and text else 504])
        assert "timeout" in reply.message
    await eventually(lambda: engine.active == 0)


@pytest.mark.slow
async def test_a_slow_engine_may_take_longer_than_the_timeouts_in_all(with_low_limits):
    proxy, engine = with_low_limits
    engine.script, engine.cuts, engine.pause = "abcdefghijklmnop", "characters", 0.2
    assert {reply.text for reply in await ask_every_way(proxy)} == {engine.script}


async def test_a_long_prefill_is_bridged_by_keep_alives(with_defaults):
    proxy, engine = with_defaults
    release = hold(engine)
    signs = {"chat": b": keep-alive", "messages": b"event: ping", "responses": b"response.in_progress"}
    responses = await asyncio.gather(*(post(proxy, api, stream=True) for api in signs))
    starts = [await response.content.readuntil(sign) for response, sign in zip(responses, signs.values(), strict=True)]
    release.set()
    for api, response, start in zip(signs, responses, starts, strict=True):
        assert (await read_reply(api, response, start)).text == "end"


async def test_an_engine_dies_mid_stream_stays_down_and_comes_back(with_defaults):
    proxy, engine = with_defaults
    hold(engine, "Begun")
    pending = ask_every_way(proxy)
    await eventually(lambda: engine.active == len(EVERY_WAY))
    await engine.stop()
    try:
        for (api, _), reply in zip(EVERY_WAY, await pending, strict=True):
            assert_retryable(api, reply, [200, 502])
        for (api, _), reply in zip(EVERY_WAY, await ask_every_way(proxy), strict=True):
            assert_retryable(api, reply, [503])
        await eventually(lambda: is_unready(proxy))
        assert (await proxy.metrics())("seekgate_engine_up") == 0
        assert await proxy.answers("/healthz")
    finally:
        engine.fault = None
        await engine.start()
    assert {reply.text for reply in await ask_every_way(proxy)} == {ANSWER}
    await eventually(lambda: proxy.answers("/readyz"))
    assert (await proxy.metrics())("seekgate_engine_up") == 1


async def is_unready(proxy):
    return not await proxy.answers("/readyz")


async def test_a_request_on_a_connection_that_the_engine_closes_is_sent_again(with_defaults, api, stream):
    proxy, engine = with_defaults
    used, closed = set(), []

    async def close_once_when_reused(request):
        if request.transport in used and not closed:
            closed.append(request.transport)
            return await sending_bytes(b"")(request)
        used.add(request.transport)
        return None

    engine.fault = close_once_when_reused
    before = (await proxy.metrics())("seekgate_engine_retries_total")
    async with asyncio.timeout(60):
        while not closed:
            assert (await ask(proxy, api, stream=stream)).text == ANSWER
    assert (await proxy.metrics())("seekgate_engine_retries_total") == before + 1
