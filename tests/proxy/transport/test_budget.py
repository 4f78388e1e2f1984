"""Bodies share one budget of memory: they wait their turn, and none can stop the others."""

import asyncio
import contextlib
import gzip
import random

import aiohttp
import pytest
from aiohttp import web

from seekgate.transport.budget import MemoryBudget
from seekgate.transport.listener import listening
from seekgate.transport.request_body import RequestBody
from seekgate_rewriters.errors import UnavailableError
from tests.support.proxy import eventually
from tests.support.scenes import in_chunks

KIB = 1 << 10
LIMIT = 512 * KIB
# Room for one body of the largest size, and then for small ones.
CAPACITY = 16 * 1024 * KIB


class Server:
    """Answers with the length of the body, once `may_answer` is set."""

    def __init__(self):
        self.budget = MemoryBudget(CAPACITY)
        self.bodies = set()
        self.read = 0
        self.may_answer = asyncio.Event()
        self.may_answer.set()

    async def handle(self, request):
        body = RequestBody(request, self.budget, LIMIT)
        self.bodies.add(body)
        try:
            size = len(await body.read())
            self.read += 1
            if size > KIB:
                await self.may_answer.wait()
            return web.json_response(size)
        finally:
            self.bodies.remove(body)
            body.release()

    async def tick_quickly(self):
        while True:
            await asyncio.sleep(0.005)
            for body in self.bodies:
                body.tick()

    async def send(self, data, headers=None):
        async with asyncio.timeout(60), self.http.post("/", data=data, headers=headers) as response:
            return await response.json()


@pytest.fixture
async def server():
    server = Server()
    ticking = asyncio.create_task(server.tick_quickly())
    async with (
        listening(server.handle, "127.0.0.1", 0) as port,
        aiohttp.ClientSession(f"http://127.0.0.1:{port}") as server.http,
    ):
        yield server
    ticking.cancel()


async def unevenly(data, seed):
    pauses = random.Random(seed)
    async for chunk in in_chunks(data):
        await asyncio.sleep(pauses.choice([0, 0, 0.01]))
        yield chunk


async def test_bodies_of_every_framing_and_speed_all_get_their_turn(server):
    body = bytes(LIMIT)
    sent = [
        *(server.send(unevenly(body, seed), {"Content-Length": str(LIMIT)}) for seed in range(10)),
        *(server.send(unevenly(body, seed)) for seed in range(10)),
        *(server.send(gzip.compress(body), {"Content-Encoding": "gzip"}) for _ in range(10)),
    ]
    assert await asyncio.gather(*sent) == [LIMIT] * 30
    assert server.budget.take_peak() <= CAPACITY
    assert server.budget.used == 0


async def test_a_small_request_passes_large_ones_that_wait(server):
    server.may_answer.clear()
    large = asyncio.gather(*(server.send(bytes(LIMIT)) for _ in range(4)))
    await eventually(lambda: server.read and len(server.bodies) == 4)
    assert await server.send(b"small") == 5
    assert server.read == 2
    server.may_answer.set()
    assert await large == [LIMIT] * 4


async def test_uploads_that_have_stalled_keep_only_what_they_have_sent(server):
    go_on = asyncio.Event()

    async def stalling():
        yield bytes(LIMIT // 2)
        await go_on.wait()
        yield bytes(LIMIT // 2)

    stalled = asyncio.gather(*(server.send(stalling(), {"Content-Length": str(LIMIT)}) for _ in range(8)))
    await eventually(lambda: len(server.bodies) == 8)
    assert await server.send(bytes(LIMIT)) == LIMIT
    go_on.set()
    assert await stalled == [LIMIT] * 8


async def test_stored_items_wait_for_memory_only_behind_a_small_body(server):
    server.may_answer.clear()
    sent = [asyncio.create_task(server.send(bytes(size))) for size in (2 * KIB, 100 * KIB)]
    await eventually(lambda: server.read == 2)
    small, large = sorted(server.bodies, key=lambda body: body._size)
    server.budget.resize("others", CAPACITY // 2)
    with pytest.raises(UnavailableError, match="requests_mib"):
        await large.extend(LIMIT)
    extending = asyncio.create_task(small.extend(LIMIT))
    await eventually(lambda: small.waiting_seconds)
    server.budget.resize("others", 0)
    await extending
    server.may_answer.set()
    await asyncio.gather(*sent)
    assert server.budget.used == 0


async def test_a_request_that_ends_while_it_waits_leaves_nothing_behind(server):
    server.may_answer.clear()
    first = asyncio.create_task(server.send(bytes(LIMIT)))
    await eventually(lambda: server.read)
    leaver = asyncio.create_task(server.send(bytes(LIMIT)))
    await eventually(lambda: any(body.waiting_seconds for body in server.bodies))
    leaver.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await leaver
    server.may_answer.set()
    await first
    await eventually(lambda: not server.bodies)
    assert server.budget.used == 0
