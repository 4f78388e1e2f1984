"""Starts listening, runs until a signal, and drains."""

import asyncio
import contextlib
import resource
import signal
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from functools import partial
from typing import Any

from aiohttp import web

from seekgate.logs import log
from seekgate.server.app import App
from seekgate.settings import Settings
from seekgate_rewriters.errors import SetupError, UnavailableError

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


@contextlib.asynccontextmanager
async def running(settings: Settings) -> AsyncIterator[tuple[App, int]]:
    """The proxy and its port. A `SetupError` found in the background ends the block."""
    _raise_file_limit()
    app = App(settings)
    try:
        async with contextlib.AsyncExitStack() as stack:
            port = await stack.enter_async_context(listening(app.api(), settings.host, settings.port))
            if settings.metrics_port is not None:
                await stack.enter_async_context(listening(app.monitoring(), settings.host, settings.metrics_port))
            log("info", "listening", host=settings.host, port=port, client_keys=len(settings.client_keys))
            group = await stack.enter_async_context(asyncio.TaskGroup())
            for work in (_keep_time(app), *(model.watch() for model in app.models.all)):
                stack.callback(group.create_task(work).cancel)
            yield app, port
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


async def serve(settings: Settings) -> None:
    async with running(settings) as (app, _):
        await serve_until_signal(app)


async def serve_until_signal(app: App) -> None:
    """The first signal starts the drain, and a second ends it."""
    signals: asyncio.Queue[None] = asyncio.Queue()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, signals.put_nowait, None)
    await signals.get()
    app.is_draining = True
    log("info", "draining", requests=len(app.visits))
    await _wait_for_visits(app, app.settings.drain_timeout, signals)
    for visit in app.visits:
        visit.interrupt(UnavailableError("the proxy is shutting down"))
    await _wait_for_visits(app, 2, asyncio.Queue())


async def _wait_for_visits(app: App, seconds: float, signals: asyncio.Queue[None]) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while app.visits and signals.empty():
                await asyncio.sleep(0.05)


async def _keep_time(app: App) -> None:
    while True:
        await asyncio.sleep(1)
        app.tick()


def _raise_file_limit() -> None:
    """Each stream takes two sockets, and the usual soft limit is 1,024."""
    with contextlib.suppress(ValueError, OSError):  # macOS refuses an unlimited value
        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
