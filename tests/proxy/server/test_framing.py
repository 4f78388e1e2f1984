"""A stream's HTTP, as a strict parser reads it."""

import json

import h11
import pytest

from tests.support.client import PATHS, request_body
from tests.support.scenes import hold, raw_request


def streamed_request(api, version="1.1", header="Connection: keep-alive"):
    body = json.dumps(request_body(api, stream=True))
    head = f"POST {PATHS[api]} HTTP/{version}\r\nHost: proxy\r\n{header}\r\nContent-Length: {len(body)}"
    return f"{head}\r\n\r\n{body}".encode()


def parse_reply(data):
    """The headers, the body, and the bytes after them. The connection closed at the end of `data`."""
    client = h11.Connection(h11.CLIENT)
    client.send(h11.Request(method="POST", target="/", headers=[("Host", "proxy")]))
    client.receive_data(data)
    client.receive_data(b"")
    response, body = client.next_event(), b""
    assert (response.status_code, response.reason) == (200, b"OK")
    while not isinstance(event := client.next_event(), h11.EndOfMessage):
        body += event.data
    return dict(response.headers), body, client.trailing_data[0]


async def test_streams_follow_each_other_on_one_connection(with_defaults, api):
    proxy, _ = with_defaults
    async with raw_request(proxy, streamed_request(api) + streamed_request(api, header="Connection: close")) as reader:
        first_headers, first, rest = parse_reply(await reader.read())
    last_headers, last, rest = parse_reply(rest)
    assert rest == b"" and b"well" in first and b"well" in last
    assert b"connection" not in first_headers and last_headers[b"connection"] == b"close"
    assert first_headers[b"date"].endswith(b" GMT")
    assert (first_headers[b"cache-control"], first_headers[b"x-accel-buffering"]) == (b"no-cache", b"no")


async def test_http_1_0_gets_no_chunks(with_defaults):
    """nginx speaks it to its upstreams unless it is told otherwise."""
    proxy, _ = with_defaults
    async with raw_request(proxy, streamed_request("chat", "1.0")) as reader:
        headers, body, _ = parse_reply(await reader.read())
    assert b"transfer-encoding" not in headers
    assert body.startswith(b"data: {") and body.endswith(b"data: [DONE]\n\n")


async def test_text_is_sent_before_the_engine_has_finished(with_defaults, api):
    proxy, engine = with_defaults
    release = hold(engine, after="Early")
    async with raw_request(proxy, streamed_request(api)) as reader:
        assert (await reader.readuntil(b"Early")).startswith(b"HTTP/1.1 200 OK\r\n")
        release.set()
        await reader.readuntil(b"\r\n0\r\n\r\n")


@pytest.mark.parametrize(("method", "status"), [("GET", 200), ("HEAD", 200), ("POST", 405)])
async def test_probes_are_only_read(with_defaults, method, status):
    proxy, _ = with_defaults
    for path in ("/healthz", "/readyz", "/health", "/metrics"):
        async with proxy.http.request(method, path) as response:
            assert response.status == status
