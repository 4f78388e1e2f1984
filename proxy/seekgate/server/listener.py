"""Puts an aiohttp application on a port."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from functools import partial
from typing import Any

from aiohttp import web

from seekgate_rewriters.errors import SetupError

_BACKLOG = 4096


@contextlib.asynccontextmanager
async def listening(app: web.Application, host: str, port: int) -> AsyncIterator[int]:
    """Yields the port, which the system chooses if `port` is 0."""
    # A handler that outlived its client would keep the engine generating.
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=1, read_bufsize=1 << 19)
    await runner.setup()
    assert runner.server
    runner.server.request_handler = partial(_screen_expectation, runner.server.request_handler)
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(runner.cleanup)
        try:
            server = await asyncio.get_running_loop().create_server(runner.server, host, port, backlog=_BACKLOG)
        except OSError as error:
            raise SetupError(f"cannot listen on {host} port {port}: {error.strerror}") from None
        stack.callback(server.close)
        for listener in server.sockets:
            stack.enter_context(_accepting_in_batches(listener.fileno(), runner.server))
        yield server.sockets[0].getsockname()[1]


def _screen_expectation(
    handle: Callable[[Any], Awaitable[web.StreamResponse]], request: web.BaseRequest
) -> Awaitable[web.StreamResponse]:
    """aiohttp quotes an unknown Expect header in its refusal, before any route, and answers 500 if it is not UTF-8."""
    if not request.headers.get("Expect", "").isascii():
        raise web.HTTPExpectationFailed
    return handle(request)


@contextlib.contextmanager
def _accepting_in_batches(descriptor: int, server: web.Server) -> Iterator[None]:
    """uvloop accepts one connection in each turn of the loop: under load, so few that probes and new clients starve."""
    loop = asyncio.get_running_loop()
    opening: set[asyncio.Task[Any]] = set()

    def accept_waiting() -> None:
        with contextlib.suppress(OSError):  # none is left, or no file is, which uvloop deals with
            for _ in range(_BACKLOG):
                task = loop.create_task(loop.connect_accepted_socket(server, listener.accept()[0]))
                opening.add(task)
                task.add_done_callback(opening.discard)

    with socket.socket(fileno=socket.dup(descriptor)) as listener:
        listener.setblocking(False)
        loop.add_reader(listener, accept_waiting)
        try:
            yield
        finally:
            loop.remove_reader(listener)
