"""The pages for probes and Prometheus, which need no key."""

import asyncio
from collections.abc import Awaitable, Callable

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest

METRICS_PATH = "/metrics"
_METHODS = ("GET", "HEAD")


class Monitoring:
    """`find_problem` says why the proxy is not ready, or gives None."""

    def __init__(self, registry: CollectorRegistry, find_problem: Callable[[], str | None]) -> None:
        self._registry = registry
        self._find_problem = find_problem
        self.pages: dict[str, Callable[[], Awaitable[web.Response]]] = {
            "/healthz": self._liveness,
            "/readyz": self._readiness,
            # Routers ask this of a worker, as they would of an engine.
            "/health": self._readiness,
            METRICS_PATH: self._metrics,
        }

    async def handle(self, request: web.BaseRequest) -> web.Response:
        page = self.pages.get(request.path)
        if page is None:
            raise web.HTTPNotFound
        if request.method not in _METHODS:
            raise web.HTTPMethodNotAllowed(request.method, _METHODS)
        return await page()

    async def _liveness(self) -> web.Response:
        return web.Response(text="ok\n")

    async def _readiness(self) -> web.Response:
        problem = self._find_problem()
        return web.Response(status=503 if problem else 200, text=f"{problem or 'ok'}\n")

    async def _metrics(self) -> web.Response:
        # With many clients, a scrape is thousands of lines.
        body = await asyncio.to_thread(generate_latest, self._registry)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})
