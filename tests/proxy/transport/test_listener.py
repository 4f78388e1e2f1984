import asyncio
import contextlib
import socket

import uvloop
from aiohttp import web

from seekgate.transport.listener import listening

CONNECTIONS = 100


async def turns_until_all_are_served():
    served = []

    async def handler(request):
        served.append(request)
        return web.Response()

    async with listening(handler, "127.0.0.1", 0) as port:
        with contextlib.ExitStack() as stack:
            for _ in range(CONNECTIONS):
                stack.enter_context(socket.create_connection(("127.0.0.1", port))).sendall(b"GET / HTTP/1.0\r\n\r\n")
            for turn in range(100 * CONNECTIONS):
                if len(served) == CONNECTIONS:
                    return turn
                await asyncio.sleep(0)
    raise AssertionError(f"only {len(served)} were served")


async def test_waiting_connections_are_accepted_together():
    """On a busy proxy a turn of the loop is long, so one connection a turn would starve new clients and probes."""
    assert await asyncio.to_thread(uvloop.run, turns_until_all_are_served()) < CONNECTIONS / 4
