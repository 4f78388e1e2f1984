"""Starts the proxy, runs it until a signal, and drains it."""

import asyncio
import contextlib
import signal
from collections.abc import AsyncIterator

from seekgate.server.app import App
from seekgate.server.reload import Reloader
from seekgate.settings.schema import Settings
from seekgate.settings.sources import SettingsSources
from seekgate.telemetry.logs import log
from seekgate.transport.clock import tick_every_second
from seekgate.transport.listener import listening
from seekgate_rewriters.errors import UnavailableError

_SECONDS_FOR_LAST_ERRORS = 2


async def serve(settings: Settings, sources: SettingsSources) -> None:
    async with running(settings, sources) as (app, _):
        await serve_until_signal(app)


@contextlib.asynccontextmanager
async def running(settings: Settings, sources: SettingsSources | None = None) -> AsyncIterator[tuple[App, int]]:
    """The proxy and its port. A `SetupError` found in the background ends the block."""
    app = App(settings)
    try:
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(asyncio.to_thread, app.telemetry.close)
            if app.store:
                stack.push_async_callback(app.store.close)
            group = await stack.enter_async_context(asyncio.TaskGroup())
            if sources:
                reloader = Reloader(app, sources)
                asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, reloader.request)
                stack.callback(group.create_task(reloader.run()).cancel)
            port = await _listen(app, stack)
            stack.callback(group.create_task(tick_every_second(app.tick)).cancel)
            stack.callback(group.create_task(app.models.watch()).cancel)
            yield app, port
    except ExceptionGroup as errors:
        raise _first(errors) from None


async def _listen(app: App, stack: contextlib.AsyncExitStack) -> int:
    """Opens every port, and returns the API's."""
    settings = app.settings
    host = settings.host
    port = await stack.enter_async_context(listening(app.handle, host, settings.port, settings.idle_timeout))
    if settings.metrics_port is not None:
        await stack.enter_async_context(
            listening(app.monitoring.handle, host, settings.metrics_port, settings.idle_timeout)
        )
    if settings.inspector_port is not None:
        # Imported here, so that it costs nothing when it is off.
        from seekgate.inspector.app import inspecting

        await stack.enter_async_context(inspecting(app.telemetry, settings.inspector_host, settings.inspector_port))
    log("info", "listening", host=host, port=port, client_keys=len(settings.all_client_keys))
    return port


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


async def serve_until_signal(app: App) -> None:
    """The first signal starts the drain, and a second ends it."""
    signalled = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, signalled.set)
    await signalled.wait()
    signalled.clear()
    app.start_draining()
    log("info", "draining", requests=len(app.in_flight))
    await _wait_for_requests(app, app.settings.drain_timeout, signalled)
    signalled.clear()
    for context in app.in_flight:
        context.interrupt(UnavailableError("the proxy is shutting down"))
    await _wait_for_requests(app, _SECONDS_FOR_LAST_ERRORS, signalled)


async def _wait_for_requests(app: App, seconds: float, signalled: asyncio.Event) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while app.in_flight and not signalled.is_set():
                await asyncio.sleep(0.05)
