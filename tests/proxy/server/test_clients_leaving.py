"""Clients that leave, stall or read slowly."""

import asyncio
import json

import pytest

from tests.support import records
from tests.support.client import PATHS, ask, body_for, post, read_reply
from tests.support.engines import DONE, open_stream, text_event
from tests.support.proxy import eventually
from tests.support.scenes import ANSWER, answer_at_length, hold, raw_request

PIECE = "word " * 2000


@pytest.mark.parametrize("path", [*PATHS.values(), "/v1/completions"])
@pytest.mark.parametrize("text", ["", "Begun"], ids=["during prefill", "mid-answer"])
async def test_a_client_that_leaves_stops_the_engine(with_defaults, path, stream, text):
    """The engine sends nothing more and no timeout is near, so only the disconnect itself can stop it."""
    proxy, engine = with_defaults
    hold(engine, text)
    body = json.dumps(body_for(path, stream)).encode()
    name = f"leaver-{path}-{stream}-{text}"
    head = f"POST {path} HTTP/1.1\r\nHost: proxy\r\nX-Request-Id: {name}\r\nContent-Length: {len(body)}\r\n\r\n"
    async with raw_request(proxy, head.encode() + body) as reader:
        await engine.started.wait()
        if stream and text:
            await reader.readuntil(b"Begun")
    await asyncio.wait_for(engine.aborted.wait(), 30)
    (line,) = await eventually(lambda: records.log_lines(proxy, request_id=name))
    assert (line["status"], line["error"]) == (499, "cancelled")


async def test_a_client_that_leaves_before_the_engine_is_asked_is_charged_nothing(with_defaults):
    """The clients leave at many different moments, so that some catch the proxy between its steps."""
    proxy, engine = with_defaults
    hold(engine, "")
    body = json.dumps(body_for(PATHS["chat"], True)).encode()
    head = f"POST {PATHS['chat']} HTTP/1.1\r\nHost: proxy\r\nSession-Id: hasty\r\nContent-Length: {len(body)}\r\n\r\n"

    async def leave_after(seconds):
        async with raw_request(proxy, head.encode() + body):
            await asyncio.sleep(seconds)

    async def charged_only_what_was_sent():
        sent = [line for line in records.log_lines(proxy, conversation="hasty") if "wait_ms" in line]
        charged = records.added_usage(before, await proxy.metrics())["input"]
        return charged == sum(line["input_tokens"] for line in sent)

    await eventually(lambda: records.is_idle(proxy))
    before = await proxy.metrics()
    for _ in range(4):
        await asyncio.gather(*(leave_after(client / 2000) for client in range(50)))
    await eventually(lambda: records.is_idle(proxy))
    await eventually(charged_only_what_was_sent)


async def test_leaving_stops_every_choice(with_defaults):
    proxy, engine = with_defaults
    hold(engine, "Begun")
    async with post(proxy, "chat", stream=True, n=4):
        await eventually(lambda: engine.active == 4)
    await eventually(lambda: all(request.aborted for request in engine.requests))


class Flood:
    """An engine that writes as fast as it is read, until it is told to finish."""

    def __init__(self):
        self.pieces, self.goes_on = 0, True

    async def __call__(self, request):
        response = await open_stream(request)
        while self.goes_on:
            await response.write(text_event(PIECE))
            self.pieces += 1
            assert self.pieces * len(PIECE) < 64 << 20, "more than every socket buffer holds"
            await asyncio.sleep(0)
        await response.write(text_event("", "stop") + DONE)
        return response

    async def is_held_back(self):
        before = self.pieces
        await asyncio.sleep(0.3)
        return self.pieces == before


async def test_a_slow_reader_holds_back_only_its_own_stream_and_loses_nothing(with_defaults, api):
    proxy, engine = with_defaults
    flood = engine.fault = Flood()
    async with post(proxy, api, stream=True) as response:
        await eventually(flood.is_held_back)
        engine.fault = None
        assert (await ask(proxy, api, stream=True)).text == ANSWER
        flood.goes_on = False
        reply = await read_reply(api, response)
    assert reply.error is None
    assert reply.text.split() == PIECE.split() * flood.pieces


@pytest.mark.slow
async def test_a_reader_that_has_stopped_for_good_is_dropped(with_low_limits):
    proxy, engine = with_low_limits
    engine.fault = Flood()
    async with post(proxy, "chat", stream=True):
        await asyncio.wait_for(engine.aborted.wait(), 30)
        await eventually(lambda: records.is_idle(proxy))


@pytest.mark.slow
async def test_a_body_that_never_arrives_gives_up_its_place(with_low_limits):
    proxy, engine = with_low_limits
    async with raw_request(proxy, b"POST /v1/messages HTTP/1.1\r\nHost: proxy\r\nContent-Length: 9\r\n\r\n{") as reader:
        assert b" 400 " in await reader.readuntil(b"did not arrive in time")
        assert await records.is_idle(proxy)
    assert not engine.requests


@pytest.mark.slow
async def test_idle_connections_are_closed(with_low_limits):
    proxy, _ = with_low_limits

    async def is_closed_after(data):
        async with raw_request(proxy, data) as reader:
            await reader.read()
            return reader.at_eof()

    openings = [b"", b"POST /v1/messages HTTP/1.1\r\nHo", b"GET /healthz HTTP/1.1\r\nHost: proxy\r\n\r\n"]
    assert all(await asyncio.gather(*map(is_closed_after, openings)))


@pytest.mark.slow
async def test_a_client_that_never_reads_its_whole_reply_is_dropped(with_low_limits):
    proxy, engine = with_low_limits
    answer_at_length(engine)
    async with post(proxy, "chat", headers={"X-Request-Id": "never-reads"}):
        assert (await records.request_line(proxy, "never-reads"))["status"] == 499
