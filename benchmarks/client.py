"""Sends requests to a running front end, checks every reply, and reads what they cost it."""

import asyncio
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import aiohttp
import psutil

from benchmarks.answers import Recital, WrongAnswerError
from benchmarks.routes import CHAT_STREAM, Generate, Route
from benchmarks.workloads import Conversation, question

TICKER = Recital(6000, 0, 0, interval=0.002)
"""The recital of the streams whose pauses are watched."""


class _Piece(NamedTuple):
    time: float
    data: bytes


def _joined(pieces: list[_Piece]) -> bytes:
    return b"".join(piece.data for piece in pieces)


@dataclass(frozen=True)
class Cost:
    cpu_ms: float
    """The mean for a request."""
    latency_ms: float
    """The median."""


@dataclass
class Client:
    session: aiohttp.ClientSession
    process: psutil.Process
    profile: str
    start_up_seconds: float = 0

    async def cost(
        self, conversations: Sequence[Conversation], route: Route = CHAT_STREAM, concurrency: int = 1
    ) -> Cost:
        # Writing bodies and checking replies would compete with the front end, so both stay outside the timed part.
        waiting = iter([(conversation, route.body(conversation)) for conversation in conversations])
        replies = []

        async def send_in_turn() -> None:
            for conversation, body in waiting:
                replies.append((conversation, await self._post(route.path, body)))

        before = self._cpu_seconds()
        await asyncio.gather(*(send_in_turn() for _ in range(concurrency)))
        spent = self._cpu_seconds() - before
        for conversation, pieces in replies:
            route.check(_joined(pieces), conversation, self.profile)
        latency = statistics.median(pieces[-1].time - pieces[0].time for _, pieces in replies)
        return Cost(spent / len(replies) * 1e3, latency * 1e3)

    async def longest_pause_ms(self, conversation: Conversation) -> float:
        """The longest silence in the reasoning of four other streams, while this request is being served."""
        ticker, small, body = Generate(recital=TICKER), question(0), CHAT_STREAM.body(conversation)
        streams: list[list[_Piece]] = []

        async def intrude() -> list[_Piece]:
            await asyncio.sleep(0.1)
            return await self._post(CHAT_STREAM.path, body)

        async def watch() -> None:
            while not intruder.done():
                streams.append(await self._post(ticker.path, ticker.body(small)))

        intruder = asyncio.create_task(intrude())
        await asyncio.gather(*(watch() for _ in range(4)))
        reply = await intruder
        CHAT_STREAM.check(_joined(reply), conversation, self.profile)
        for stream in streams:
            ticker.check(_joined(stream), small, self.profile)
        # The markup after the reasoning is silent by nature, for as many tokens as a tag has.
        return 1e3 * max(
            after.time - before.time
            for stream in streams
            for before, after in pairwise(stream)
            if b"reasoning_content" in after.data and after.time > reply[0].time and before.time < reply[-1].time + 0.05
        )

    def resident_mb(self) -> float:
        return float(sum(member.memory_info().rss for member in family(self.process)) / 1e6)

    async def _post(self, path: str, body: bytes) -> list[_Piece]:
        """The reply as it came, after an empty piece for the time at which the request left."""
        pieces = [_Piece(time.perf_counter(), b"")]
        async with self.session.post(path, data=body, headers={"content-type": "application/json"}) as response:
            if response.status in (404, 503):
                response.raise_for_status()  # as a front end answers until it has found its engine
            async for piece in response.content.iter_any():
                pieces.append(_Piece(time.perf_counter(), piece))
        if not response.ok:
            raise WrongAnswerError(f"status {response.status}: {_joined(pieces)!r}")
        return pieces

    def _cpu_seconds(self) -> float:
        """From each process's CPU clock, which is finer than the 10 ms of /proc. The id is clock_getcpuclockid's."""
        return sum(time.clock_gettime(~member.pid << 3 | 2) for member in family(self.process))


def family(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]
