"""The stated limits, and input that is not a request at all."""

import asyncio
import gzip
import io
import json

import pytest

from tests.support import records
from tests.support.client import PATHS, ask, read_error, read_reply, request_body
from tests.support.proxy import eventually
from tests.support.scenes import ANSWER, hold, in_chunks, raw_request

MIB = 1 << 20


async def send(proxy, api, data, **headers):
    data = io.BytesIO(data) if isinstance(data, bytes) else data
    async with proxy.http.post(PATHS[api], data=data, headers=headers) as response:
        return await read_reply(api, response)


def padded(api, size):
    return json.dumps(request_body(api)).encode().ljust(size)


@pytest.mark.parametrize(("size", "status"), [(MIB, 200), (MIB + 1, 413)])
async def test_the_body_limit_is_exact_however_the_body_is_sent(with_low_limits, api, size, status):
    proxy, _ = with_low_limits
    body = padded(api, size)
    assert (await send(proxy, api, body)).status == status
    assert (await send(proxy, api, in_chunks(body))).status == status
    assert (await send(proxy, api, gzip.compress(body), **{"Content-Encoding": "gzip"})).status == status


async def test_the_default_body_limit_is_64_mib(with_defaults):
    proxy, _ = with_defaults
    assert (await send(proxy, "messages", padded("messages", 64 * MIB))).text == ANSWER
    reply = await send(proxy, "messages", padded("messages", 64 * MIB + 1))
    assert reply.error == {"type": "request_too_large", "message": "the request is larger than 64 MiB"}


async def test_a_small_body_that_expands_hugely_is_not_held_in_memory(with_low_limits):
    proxy, _ = with_low_limits
    before = records.resident_mib(proxy)
    reply = await send(proxy, "chat", gzip.compress(bytes(16 * MIB)) * 32, **{"Content-Encoding": "gzip"})
    assert reply.status == 413
    assert records.resident_mib(proxy) < before + 128


@pytest.mark.parametrize(("depth", "status"), [(150, 200), (250, 400), (5000, 400), (70_000, 400)])
async def test_nesting_is_limited(with_defaults, api, depth, status):
    proxy, _ = with_defaults
    tool = {"name": "f", "parameters": "SCHEMA", "input_schema": "SCHEMA"}
    body = json.dumps(request_body(api, tools=[{"function": tool} if api == "chat" else tool]))
    reply = await send(proxy, api, body.replace('"SCHEMA"', '{"a":' * depth + "1" + "}" * depth).encode())
    assert reply.status == status
    assert status == 200 or "nested more than 200 levels" in reply.message


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"n": 129}, 400, "n: "),
        ({"stop": ["x"] * 65}, 400, "stop: "),
        ({"stop": "x" * 1025}, 400, "stop: "),
        ({"model": "x" * 1025}, 400, "model: "),
        ({"tools": [{"function": {"name": "x" * 257}}]}, 400, "tools[0].function.name: "),
        ({"messages": [{"role": "user"}] * 100_001}, 400, "messages: "),
        ({"unknown": [0] * 2_000_001}, 413, "2000000"),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
async def test_a_count_past_its_limit_is_named(with_defaults, fields, status, cause):
    proxy, engine = with_defaults
    reply = await send(proxy, "chat", json.dumps(request_body("chat", **fields)).encode())
    assert reply.status == status
    assert cause in reply.message
    assert not engine.requests


async def test_text_that_is_not_utf_8_is_a_400(with_defaults, api):
    proxy, _ = with_defaults
    turns = [{"role": "user", "content": "Grüße"}]
    body = json.dumps({"input" if api == "responses" else "messages": turns}, ensure_ascii=False)
    reply = await send(proxy, api, body.encode("latin-1"))
    assert reply.status == 400
    assert "UTF-8" in reply.message


async def test_requests_past_the_limit_in_flight_are_told_to_retry(with_low_limits):
    proxy, engine = with_low_limits
    release = hold(engine)
    admitted = asyncio.gather(*(ask(proxy) for _ in range(8)))
    await eventually(lambda: engine.active == 8)
    refused = await asyncio.gather(*(ask(proxy, api) for api in PATHS))
    is_ready = await proxy.answers("/readyz")
    release.set()
    assert [(reply.status, reply.headers["Retry-After"]) for reply in refused] == [(503, "1")] * 3
    assert is_ready
    assert {reply.text for reply in await admitted} == {"end"}
    assert (await ask(proxy)).text == "end"


async def test_a_huge_request_does_not_hold_up_a_small_one(with_defaults):
    proxy, _ = with_defaults
    huge = asyncio.ensure_future(send(proxy, "chat", json.dumps(request_body("chat", "a1 " * 3_000_000)).encode()))
    served_meanwhile = 0
    while not huge.done():
        assert (await ask(proxy, stream=True)).text == ANSWER
        served_meanwhile += 1
    assert huge.result().error["code"] == "context_length_exceeded"
    assert served_meanwhile > 10


@pytest.mark.parametrize(
    "body",
    [b"", b"null", b"[]", b"{}", b'"x"', b'{"messages": [', b"\xff\xfe\x00", b"\x00" * 9, b"a=1&b=2", b"[" * 9999],
    ids=lambda body: repr(body[:16]),
)
async def test_a_body_that_is_no_request_is_a_400(with_defaults, api, body):
    proxy, _ = with_defaults
    assert (await send(proxy, api, body)).status == 400


async def test_a_body_that_is_not_what_its_encoding_says_is_a_400(with_defaults, api):
    proxy, _ = with_defaults
    reply = await send(proxy, api, padded(api, 0), **{"Content-Encoding": "gzip", "Connection": "close"})
    assert reply.status == 400
    assert "Content-Encoding" in reply.message


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
async def test_a_request_file_saved_on_windows_gives_the_same_prompt(with_defaults, api, encoding):
    proxy, engine = with_defaults
    body = json.dumps(request_body(api, "Grüße, 世界"), ensure_ascii=False, indent=2)
    await send(proxy, api, body.encode())
    await send(proxy, api, body.replace("\n", "\r\n").encode(encoding))
    plain, saved = engine.requests
    assert saved.ids == plain.ids


@pytest.mark.parametrize(
    ("method", "path", "api", "status"),
    [
        ("GET", "/v1/chat/completions", "chat", 405),
        ("GET", "/v1/messages", "messages", 405),
        ("POST", "/v2/chat/completions", "chat", 404),
        ("POST", "/v1/messages/batches", "messages", 404),
        ("GET", "/a%0Ab", "chat", 404),
        ("POST", "/v1%2Fcompletions", "chat", 404),
    ],
)
async def test_a_wrong_route_is_an_error_of_the_nearest_api(with_defaults, method, path, api, status):
    proxy, _ = with_defaults
    async with proxy.http.request(method, path) as response:
        assert response.status == status
        read_error(api, await response.json())


@pytest.mark.parametrize(("expectation", "status"), [(b"100-continue", b"100"), (b"more", b"400"), (b"\xff", b"400")])
async def test_an_expect_header_is_met_or_ignored(with_defaults, expectation, status):
    proxy, _ = with_defaults
    head = b"POST /v1/messages HTTP/1.1\r\nHost: proxy\r\nContent-Length: 9\r\nExpect: %b\r\n\r\n" % expectation
    async with raw_request(proxy, head + (b"" if status == b"100" else b"not JSON!")) as reader:
        assert (await reader.readline()).split()[1] == status


async def test_a_tool_reference_in_the_system_prompt_needs_no_definition(with_defaults):
    proxy, engine = with_defaults
    reply = await ask(proxy, "messages", system=[{"type": "tool_reference", "tool_name": "unknown"}])
    assert reply.text == ANSWER
    assert "DSML" not in engine.requests[0].prompt
