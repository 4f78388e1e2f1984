"""SIGTERM fails readiness, lets requests finish until a deadline, and ends the rest with an error."""

import asyncio
import signal

import pytest

from tests.support import records
from tests.support.client import post, read_reply
from tests.support.proxy import eventually, proxied_engine
from tests.support.scenes import EVERY_WAY, PROFILE, answer_at_length, ask_every_way, hold


async def start_requests_and_signal(proxy, engine):
    release, pending = hold(engine, "Begun "), ask_every_way(proxy)
    await eventually(lambda: engine.active == len(EVERY_WAY))
    proxy.process.send_signal(signal.SIGTERM)
    await eventually(lambda: records.log_lines(proxy, event="draining", requests=len(EVERY_WAY)))
    return release, pending


async def test_requests_in_flight_finish_while_new_ones_are_turned_away():
    async with proxied_engine(PROFILE) as (proxy, engine):
        release, pending = await start_requests_and_signal(proxy, engine)
        assert not await proxy.answers("/readyz")
        assert await proxy.answers("/healthz")
        assert (await proxy.metrics())("seekgate_requests_in_flight") == len(EVERY_WAY)
        for reply in await ask_every_way(proxy):
            assert (reply.status, reply.headers["Retry-After"], reply.headers["Connection"]) == (503, "1", "close")
        release.set()
        assert [(reply.text, reply.error) for reply in await pending] == [("Begun end", None)] * len(EVERY_WAY)
        assert await asyncio.wait_for(proxy.process.wait(), 60) == 0


@pytest.mark.slow
async def test_the_drain_waits_for_a_whole_reply_that_is_being_read():
    async with proxied_engine(PROFILE) as (proxy, engine):
        answer = answer_at_length(engine)
        async with post(proxy, "chat") as response:
            proxy.process.send_signal(signal.SIGTERM)
            await eventually(lambda: records.log_lines(proxy, event="draining"))
            assert records.log_lines(proxy, event="draining", requests=1)
            assert (await read_reply("chat", response)).text == answer
        assert await asyncio.wait_for(proxy.process.wait(), 60) == 0
        assert records.log_lines(proxy, event="request", status=200)


@pytest.mark.slow
@pytest.mark.parametrize("ended_by", ["the deadline", "a second signal"])
async def test_what_is_left_ends_with_an_error(ended_by):
    settings = {"drain_timeout": 0.5} if ended_by == "the deadline" else {}
    async with proxied_engine(PROFILE, config=settings) as (proxy, engine):
        _, pending = await start_requests_and_signal(proxy, engine)
        if ended_by == "a second signal":
            proxy.process.send_signal(signal.SIGINT)
        for (_, stream), reply in zip(EVERY_WAY, await pending, strict=True):
            assert reply.status == (200 if stream else 503)
            assert reply.message == "Service unavailable: the proxy is shutting down"
        assert await asyncio.wait_for(proxy.process.wait(), 60) == 0
        assert len(records.log_lines(proxy, event="request", error="unavailable")) == len(EVERY_WAY)
        await eventually(lambda: engine.active == 0)
