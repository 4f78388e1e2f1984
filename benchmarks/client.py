"""Sends requests to a running front end, checks every reply, and reads what they cost it."""

import asyncio
import statistics
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import aiohttp
import msgspec
import psutil

from benchmarks.answers import WrongAnswerError
from benchmarks.apis import CHAT, stream_events
from benchmarks.processes import cpu_seconds, with_children
from benchmarks.routes import CHAT_STREAM, Route
from benchmarks.workloads import Conversation, Json


class Read(NamedTuple):
    time: float
    data: bytes


class Arrival(NamedTuple):
    time: float
    characters: int
    """Of reasoning, so far."""


@dataclass(frozen=True)
class Reply:
    """A reply's body as it came in, with the time of each read."""

    sent_at: float
    reads: list[Read]

    @property
    def body(self) -> bytes:
        return b"".join(read.data for read in self.reads)

    @property
    def ended_at(self) -> float:
        return self.reads[-1].time

    @property
    def latency_ms(self) -> float:
        return (self.ended_at - self.sent_at) * 1e3

    def reasoning_arrivals(self) -> list[Arrival]:
        """The reads of a Chat Completions stream that brought reasoning."""
        arrivals = []
        characters = 0
        unfinished_line = b""
        for read in self.reads:
            lines, _, unfinished_line = (unfinished_line + read.data).rpartition(b"\n")
            parts = (part for event in stream_events(lines) for part in CHAT.read_event(event))
            if added := sum(len(text) for field, text in parts if field == "reasoning" and text):
                characters += added
                arrivals.append(Arrival(read.time, characters))
        return arrivals


async def post(
    session: aiohttp.ClientSession, path: str, body: bytes, read_after: Callable[[], Awaitable[object]] | None = None
) -> Reply:
    """With `read_after`, the reply waits in the kernel's buffers until then, which costs this process nothing."""
    reply = Reply(time.perf_counter(), [])
    async with session.post(path, data=body, headers={"content-type": "application/json"}) as response:
        if response.status in (404, 503):
            response.raise_for_status()  # as a front end answers until it has found its engine
        if read_after and response.connection:
            transport = response.connection.transport
            transport.pause_reading()
            await read_after()
            transport.resume_reading()
        async for data in response.content.iter_any():
            reply.reads.append(Read(time.perf_counter(), data))
    if not response.ok:
        raise WrongAnswerError(f"status {response.status}: {reply.body!r}")
    return reply


@dataclass(frozen=True)
class Cost:
    cpu_ms: float
    """The mean for a request."""
    latency_ms: float
    """The median."""


@dataclass
class Client:
    """A running front end and its scripted engine, as a benchmark sees them."""

    session: aiohttp.ClientSession
    process: psutil.Process
    engine_session: aiohttp.ClientSession
    engine_process: psutil.Process
    model: str
    ports: dict[str, str]
    start_up_seconds: float = 0

    async def cost(
        self, conversations: Sequence[Conversation], route: Route = CHAT_STREAM, concurrency: int = 1
    ) -> Cost:
        # Writing bodies and checking replies would compete with the front end, so both stay outside the timed part.
        waiting = iter([(conversation, route.body(conversation)) for conversation in conversations])
        answered = []

        async def send_in_turn() -> None:
            for conversation, body in waiting:
                answered.append((conversation, await post(self.session, route.path, body)))

        before = self.cpu_seconds()
        await asyncio.gather(*(send_in_turn() for _ in range(concurrency)))
        spent = self.cpu_seconds() - before
        for conversation, reply in answered:
            route.check(reply.body, conversation, self.model)
        return Cost(spent / len(answered) * 1e3, statistics.median(reply.latency_ms for _, reply in answered))

    async def last_sent(self, kind: str = "generation") -> bytes:
        """The body of the last `generation` request, or export of `spans`, that the scripted engine got."""
        async with self.engine_session.get(f"/last/{kind}", raise_for_status=True) as response:
            return await response.read()

    async def last_engine_request(self) -> Json:
        return msgspec.json.decode(await self.last_sent())

    def resident_mb(self) -> float:
        return float(sum(member.memory_info().rss for member in with_children(self.process)) / 1e6)

    def cpu_seconds(self) -> float:
        return cpu_seconds(*with_children(self.process))
