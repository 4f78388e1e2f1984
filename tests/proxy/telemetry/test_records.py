"""Metrics, the log line, and the headers that reach the engine."""

import os

import pytest

from tests.support import records
from tests.support.client import PATHS, ask, body_for, post
from tests.support.engines import RefusalError
from tests.support.proxy import eventually, proxied_engine
from tests.support.scenes import hold, raw_request

SECRET = "s3cret-words"


def invoke(name):
    return f'<｜DSML｜invoke name="{name}">\n</｜DSML｜invoke>'


async def test_the_counters_and_the_log_hold_the_usage_that_the_client_was_told(proxy, engine, api, stream):
    engine.script, engine.cached_tokens = "Let me think.</think>It is four.", 3
    labels = {"gen_ai_operation_name": api, "gen_ai_provider_name": "vllm", "gen_ai_request_model": "deepseek"}
    before = await proxy.metrics()
    reply = await ask(proxy, api, stream=stream, thinking={"type": "enabled"})
    after = await proxy.metrics()
    (seen,) = engine.requests
    assert reply.usage == {
        "input": len(seen.ids),
        "cached": 3,
        "output": seen.usage["completion_tokens"],
        "reasoning": 4,
    }
    assert records.added_usage(before, after, error_type="", **labels) == reply.usage
    line = await records.request_line(proxy, reply.headers["X-Request-Id"])
    assert records.logged_usage(line) == reply.usage
    assert (line["route"], line["status"], line["model"], line["finish"]) == (PATHS[api], 200, "deepseek", "stop")


async def test_a_failure_is_counted_by_its_kind_with_its_tokens(proxy, engine, api):
    engine.finish = "abort"
    before = await proxy.metrics()
    await ask(proxy, api)
    after = await proxy.metrics()
    assert records.counted_usage(after, error_type="") == records.counted_usage(before, error_type="")
    added = records.added_usage(before, after, error_type="engine_error")
    assert (added["input"], added["output"]) == (len(engine.requests[0].ids), 3)
    for name, labels in {
        "gen_ai_server_request_duration_seconds_count": {"gen_ai_operation_name": api, "error_type": "engine_error"},
        "seekgate_http_requests_total": {"route": PATHS[api], "status": "502"},
    }.items():
        assert after(name, **labels) == before(name, **labels) + 1


async def test_a_client_that_leaves_is_counted_for_what_the_engine_did(proxy, engine, api):
    hold(engine, after="one two three")
    before = await proxy.metrics()
    async with post(proxy, api, stream=True, headers={"X-Request-Id": f"leaves-{api}"}) as response:
        await response.content.readuntil(b"three")
        response.close()
    line = await records.request_line(proxy, f"leaves-{api}")
    added = records.added_usage(before, await proxy.metrics(), error_type="cancelled")
    assert added == {"input": len(engine.requests[0].ids), "cached": 0, "output": 3, "reasoning": 0}
    assert records.logged_usage(line) == added
    assert (line["status"], line["error"]) == (499, "cancelled")


async def test_a_relayed_completion_is_counted(proxy, engine, stream):
    engine.cached_tokens = 1
    before = await proxy.metrics()
    async with proxy.http.post("/v1/completions", json={"prompt": "Say hello", "stream": stream}) as response:
        await response.read()
    line = await records.request_line(proxy, response.headers["X-Request-Id"])
    added = records.added_usage(before, await proxy.metrics(), gen_ai_operation_name="completions", error_type="")
    usage = engine.requests[0].usage
    assert added == {"input": usage["prompt_tokens"], "cached": 1, "output": usage["completion_tokens"], "reasoning": 0}
    assert records.logged_usage(line) == added


async def test_an_unknown_cached_count_is_left_out_of_the_hit_rate(proxy, engine):
    before = await proxy.metrics()
    engine.cached_tokens = 4
    known = await ask(proxy)
    hold(engine).set()  # ends with no usage
    unknown = await ask(proxy)
    after = await proxy.metrics()
    reported = "seekgate_cache_reported_input_tokens_total"
    assert records.added_usage(before, after)["cached"] == 4
    assert after(reported) - before(reported) == known.usage["input"]
    assert "cached_tokens" not in await records.request_line(proxy, unknown.headers["X-Request-Id"])


async def test_a_cache_miss_is_put_down_to_the_engine_or_to_the_client(proxy, engine):
    messages = [{"role": "system", "content": "It is 10:01."}, {"role": "user", "content": "Why did the cache miss?"}]

    async def next_turn(cached_tokens):
        engine.cached_tokens = cached_tokens
        before = await proxy.metrics()
        reply = await ask(proxy, messages=messages)
        after = await proxy.metrics()
        messages.extend([{"role": "assistant", "content": reply.text}, {"role": "user", "content": "Go on."}])
        name = "seekgate_prefix_lost_tokens_total"
        lost = {cause: after(name, cause=cause) - before(name, cause=cause) for cause in ("engine", "system")}
        return await records.request_line(proxy, reply.headers["X-Request-Id"]), lost

    first, _ = await next_turn(cached_tokens=0)
    second, lost = await next_turn(cached_tokens=5)
    assert second["previous_request_id"] == first["request_id"]
    assert "prefix_break" not in second
    assert lost == {"engine": second["reusable_tokens"] - 5, "system": 0}
    messages[0]["content"] = "It is 10:02."
    third, lost = await next_turn(cached_tokens=1)
    assert (third["prefix_break"], third["reusable_tokens"]) == ("system", 1)  # only the opening marker
    assert lost == {"engine": 0, "system": third["lost_tokens"]}
    assert second["reusable_tokens"] < third["lost_tokens"] <= second["input_tokens"]


async def test_the_log_line_explains_a_turn(proxy, engine):
    engine.script = f"<｜DSML｜function_calls>\n{invoke('read')}\n{invoke(SECRET)}\n</｜DSML｜function_calls>"
    headers = {"session_id": "chat-7", "traceparent": "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"}
    reply = await ask(proxy, headers=headers, tools=[{"type": "function", "function": {"name": "read"}}])
    line = await records.request_line(proxy, reply.headers["X-Request-Id"])
    assert (line["conversation"], line["trace_id"]) == ("chat-7", "0af7651916cd43dd8448eb211c80319c")
    assert (line["calls"], line["rewrites"]) == (["clean", "undeclared"], ["system_added"])
    assert 0 < sum(line[f"{phase}_ms"] for phase in ("read", "render", "wait", "generate")) < line["ms"] + 1
    assert SECRET not in proxy.log()


async def test_the_log_line_names_who_refused_what(proxy, engine):
    async def refuse(_):
        raise RefusalError(SECRET, 429)

    mistyped = await ask(proxy, reasoning_effort=SECRET)
    engine.fault = refuse
    refused = await ask(proxy)
    assert (await records.request_line(proxy, mistyped.headers["X-Request-Id"]))["field"] == "reasoning_effort"
    line = await records.request_line(proxy, refused.headers["X-Request-Id"])
    assert line["engine_status"] == 429
    assert "input_tokens" not in line


async def test_requests_cannot_add_series(proxy, engine):

    async def series_after_requests_with(word):
        await ask(proxy, model=word, tools=[{"function": {"name": word}}], headers={"X-Request-Id": word})
        await ask(proxy, model=word, reasoning_effort=word)
        await proxy.post(f"/v1/{word}?{word}", {})
        return {(sample.name, *sample.labels.items()) for sample in (await proxy.metrics()).samples}

    assert await series_after_requests_with("first") == await series_after_requests_with("second")


async def test_each_request_is_one_log_line_without_its_text_or_key(proxy, engine, api):
    engine.script = SECRET
    headers = {"Authorization": f"Bearer {SECRET}", "x-api-key": SECRET, "User-Agent": SECRET}
    replies = [
        await ask(proxy, api, SECRET, headers=headers, model=SECRET),
        await ask(proxy, api, SECRET, headers=headers, thinking={"type": SECRET}),
    ]
    engine.finish = SECRET
    replies.append(await ask(proxy, api, SECRET, headers=headers))
    await proxy.post(f"/{SECRET}?key={SECRET}", {}, {"X-Request-Id": f"no-route-{api}"})
    await records.request_line(proxy, f"no-route-{api}")
    for reply, status in zip(replies, (200, 400, 502), strict=True):
        line = await records.request_line(proxy, reply.headers["X-Request-Id"])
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
async def test_malformed_http_is_a_400_and_one_log_line_that_does_not_quote_it(proxy, engine, request_text):
    before = len(records.log_lines(proxy, event="malformed HTTP"))
    async with raw_request(proxy, request_text.format(secret=SECRET).encode()) as reader:
        assert b" 400 " in await reader.readline()
    (line,) = await eventually(lambda: records.log_lines(proxy, event="malformed HTTP")[before:])
    assert line["level"] == "info"
    assert SECRET not in proxy.log()


@pytest.mark.parametrize("path", [*PATHS.values(), "/v1/completions"])
async def test_ids_trace_context_and_affinity_reach_the_engine_but_no_credentials(proxy, engine, path):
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
async def test_an_unusable_request_id_is_replaced(proxy, engine, offered):
    given = (await ask(proxy, headers={"X-Request-Id": offered})).headers["X-Request-Id"]
    assert len(given) == 32
    assert engine.requests[0].headers.getall("X-Request-Id") == [given]


@pytest.mark.slow
async def test_answers_go_on_when_the_log_cannot_be_written():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as broken:
        async with proxied_engine("v3.2", stderr=broken) as (proxy, engine):
            engine.script = "Still here."
            assert [(await ask(proxy, stream=stream)).text for stream in (False, True)] == ["Still here."] * 2
