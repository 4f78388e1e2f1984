"""Metrics, the log line, and the headers that reach the engine."""

import os

import pytest

from tests.proxy.server import records
from tests.proxy.server.scenes import raw_request
from tests.proxy.server.wire import PATHS, ask, body_for
from tests.support.proxy import eventually, proxied_engine

SECRET = "s3cret-words"


async def test_the_counters_and_the_log_hold_the_usage_that_the_client_was_told(usual, api, stream):
    proxy, engine = usual
    engine.script, engine.cached_tokens = "Let me think.</think>It is four.", 3
    labels = {"gen_ai_operation_name": api, "gen_ai_provider_name": "vllm", "gen_ai_request_model": "deepseek"}
    before = records.counted_usage(await proxy.metrics(), **labels)
    reply = await ask(proxy, api, stream=stream, thinking={"type": "enabled"})
    after = records.counted_usage(await proxy.metrics(), **labels)
    (seen,) = engine.requests
    assert reply.usage == {
        "input": len(seen.ids),
        "cached": 3,
        "output": seen.usage["completion_tokens"],
        "reasoning": 4,
    }
    assert {kind: after[kind] - before[kind] for kind in after} == reply.usage
    (line,) = await eventually(lambda: records.log_lines(proxy, request_id=reply.headers["X-Request-Id"]))
    assert records.logged_usage(line) == reply.usage
    assert (line["route"], line["status"], line["model"], line["finish"]) == (PATHS[api], 200, "deepseek", "stop")


async def test_a_failure_is_counted_by_its_kind_and_adds_no_tokens(usual, api):
    proxy, engine = usual
    engine.finish = "abort"
    before = await proxy.metrics()
    await ask(proxy, api)
    after = await proxy.metrics()
    assert records.counted_usage(after) == records.counted_usage(before)
    for name, labels in {
        "gen_ai_server_request_duration_seconds_count": {"gen_ai_operation_name": api, "error_type": "engine_error"},
        "seekgate_http_requests_total": {"route": PATHS[api], "status": "502"},
    }.items():
        assert after(name, **labels) == before(name, **labels) + 1


async def test_requests_cannot_add_series(usual):
    proxy, _ = usual

    async def series_after_requests_with(word):
        await ask(proxy, model=word, tools=[{"function": {"name": word}}], headers={"X-Request-Id": word})
        await ask(proxy, model=word, reasoning_effort=word)
        await proxy.post(f"/v1/{word}?{word}", {})
        return {(sample.name, *sample.labels.items()) for sample in (await proxy.metrics()).samples}

    assert await series_after_requests_with("first") == await series_after_requests_with("second")


async def test_each_request_is_one_log_line_without_its_text_or_key(usual, api):
    proxy, engine = usual
    engine.script = SECRET
    headers = {"Authorization": f"Bearer {SECRET}", "x-api-key": SECRET, "User-Agent": SECRET}
    replies = [
        await ask(proxy, api, SECRET, headers=headers, model=SECRET),
        await ask(proxy, api, SECRET, headers=headers, thinking={"type": SECRET}),
    ]
    engine.finish = SECRET
    replies.append(await ask(proxy, api, SECRET, headers=headers))
    await proxy.post(f"/{SECRET}?key={SECRET}", {})
    for reply, status in zip(replies, (200, 400, 502), strict=True):
        (line,) = records.log_lines(proxy, request_id=reply.headers["X-Request-Id"])
        assert line["status"] == status
    assert SECRET not in proxy.log()


@pytest.mark.parametrize(
    "request_text",
    [
        "POST /v1/messages HTTP/1.1\r\nHost: proxy\r\nAuthorization : Bearer {secret}\r\n\r\n",
        "POST /v1/messages HTTP/1.1\r\nHost: proxy\r\nx-api-key: {secret}\x00\r\n\r\n",
        "POST /v1/messages HTTP/1.1\r\nHost: proxy\r\nx-api-key: {secret:x<9000}\r\n\r\n",
        "POST /v1/messages HTTP/1.1\r\nHost: proxy\r\nTransfer-Encoding: chunked\r\n\r\n{secret}\r\n",
        "GET /?key={secret} HTTP/9.x\r\n\r\n",
    ],
    ids=["header name", "header value", "long header", "chunk size", "version"],
)
async def test_malformed_http_is_a_400_and_one_log_line_that_does_not_quote_it(usual, request_text):
    proxy, _ = usual
    before = len(records.log_lines(proxy))
    async with raw_request(proxy, request_text.format(secret=SECRET).encode()) as reader:
        assert b" 400 " in await reader.readline()
    (line,) = records.log_lines(proxy)[before:]
    assert (line["level"], line["event"]) == ("info", "malformed HTTP")
    assert SECRET not in proxy.log()


@pytest.mark.parametrize("path", [*PATHS.values(), "/v1/completions"])
async def test_ids_trace_context_and_affinity_reach_the_engine_but_no_credentials(usual, path):
    proxy, engine = usual
    forwarded = {
        "X-Request-Id": "req-1",
        "traceparent": "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",
        "tracestate": "vendor=1",
        "session_id": "one",
        "X-Claude-Code-Session-Id": "two",
        "x-session-affinity": "three",
    }
    private = {"Authorization": f"Bearer {SECRET}", "x-api-key": SECRET, "Cookie": SECRET, "X-Other": SECRET}
    async with proxy.http.post(path, json=body_for(path), headers=forwarded | private) as response:
        assert (response.status, response.headers["X-Request-Id"]) == (200, "req-1")
    (seen,) = engine.requests
    assert {name: seen.headers[name] for name in forwarded} == forwarded
    assert SECRET not in str(seen.headers)


@pytest.mark.parametrize("offered", ["", 'with "quotes"', "x" * 129])
async def test_an_unusable_request_id_is_replaced(usual, offered):
    proxy, engine = usual
    given = (await ask(proxy, headers={"X-Request-Id": offered})).headers["X-Request-Id"]
    assert len(given) == 32
    assert engine.requests[0].headers.getall("X-Request-Id") == [given]


async def test_answers_go_on_when_the_log_cannot_be_written():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as broken:
        async with proxied_engine("v3.2", stderr=broken) as (proxy, engine):
            engine.script = "Still here."
            assert [(await ask(proxy, stream=stream)).text for stream in (False, True)] == ["Still here."] * 2
