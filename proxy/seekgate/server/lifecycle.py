"""Starts the proxy, runs it until a signal, and drains it."""

import asyncio
import contextlib
import signal
from collections.abc import AsyncIterator

from seekgate.process import prepare_process
from seekgate.server.app import App
from seekgate.settings.schema import Settings
from seekgate.telemetry.logs import log
from seekgate.transport.clock import tick_every_second
from seekgate.transport.listener import listening
from seekgate_rewriters.errors import UnavailableError


@contextlib.asynccontextmanager
async def running(settings: Settings) -> AsyncIterator[tuple[App, int]]:
    """The proxy and its port. A `SetupError` found in the background ends the block."""
    prepare_process()
    app = App(settings)
    try:
        async with contextlib.AsyncExitStack() as stack:
            port = await stack.enter_async_context(listening(app.handle, settings.host, settings.port))
            if settings.metrics_port is not None:
                await stack.enter_async_context(listening(app.handle_monitoring, settings.host, settings.metrics_port))
            log("info", "listening", host=settings.host, port=port, client_keys=len(settings.client_keys))
            group = await stack.enter_async_context(asyncio.TaskGroup())
            for work in (tick_every_second(app.tick), *(model.watch() for model in app.models.all)):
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
    log("info", "draining", requests=len(app.in_flight))
    await _wait_for_requests(app, app.settings.drain_timeout, signals)
    for context in app.in_flight:
        context.interrupt(UnavailableError("the proxy is shutting down"))
    await _wait_for_requests(app, 2, asyncio.Queue())


async def _wait_for_requests(app: App, seconds: float, signals: asyncio.Queue[None]) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while app.in_flight and signals.empty():
                await asyncio.sleep(0.05)
