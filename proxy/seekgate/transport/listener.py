"""Puts a request handler on a port."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any

from aiohttp import web

from seekgate_rewriters.errors import SetupError

_BACKLOG = 4096
# Each new connection brings a read and a request, and thousands of those in one turn of the loop would pause streams.
_ACCEPTED_AT_ONCE = 64
# A connection is not read once it holds twice this, which bounds what the requests that wait their turn can take.
_READ_BUFFER = 32 << 10

RequestHandler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]


@contextlib.asynccontextmanager
async def listening(handle: RequestHandler, host: str, port: int, idle_timeout: float = 300) -> AsyncIterator[int]:
    """Yields the port, which the system chooses if `port` is 0. A connection with no request is closed in time."""
    connections = web.Server(
        handle,
        access_log=None,
        # A handler that outlived its client would keep the engine generating.
        handler_cancellation=True,
        keepalive_timeout=idle_timeout,
        read_bufsize=_READ_BUFFER,
    )
    runner = web.ServerRunner(connections, shutdown_timeout=1)
    await runner.setup()
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(runner.cleanup)
        try:
            server = await asyncio.get_running_loop().create_server(connections, host, port, backlog=_BACKLOG)
        except OSError as error:
            raise SetupError(f"cannot listen on {host} port {port}: {error.strerror}") from None
        stack.callback(server.close)
        for listener in server.sockets:
            stack.enter_context(_accepting_in_batches(listener.fileno(), connections))
        yield server.sockets[0].getsockname()[1]


@contextlib.contextmanager
def _accepting_in_batches(descriptor: int, server: web.Server) -> Iterator[None]:
    """Accepts many waiting connections at once, beside uvloop's own acceptor.

    uvloop 0.22, on libuv 1.45 and later, accepts one connection in each turn of the loop. Under load that is so few
    that probes and new clients starve.
    """
    loop = asyncio.get_running_loop()
    opening: set[asyncio.Task[Any]] = set()

    def accept_waiting() -> None:
        # EAGAIN ends the batch. EMFILE and the other failures reach uvloop's acceptor too, which deals with them.
        with contextlib.suppress(OSError):
            for _ in range(_ACCEPTED_AT_ONCE):
                connection, _address = listener.accept()
                task = loop.create_task(loop.connect_accepted_socket(server, connection))
                opening.add(task)
                task.add_done_callback(opening.discard)

    with socket.socket(fileno=socket.dup(descriptor)) as listener:
        listener.setblocking(False)
        loop.add_reader(listener, accept_waiting)
        try:
            yield
        finally:
            loop.remove_reader(listener)
