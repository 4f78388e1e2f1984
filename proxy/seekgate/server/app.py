"""What every API request goes through: admission, the turning of errors into replies, and the record of it."""

import asyncio
import time
from functools import partial

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from seekgate.logs import describe_exception, log
from seekgate.metrics import Metrics
from seekgate.model import Models
from seekgate.server.keys import Keys
from seekgate.server.routes import Handler, Routes
from seekgate.server.visit import Visit
from seekgate.settings import Settings
from seekgate_rewriters import APIS, Cache
from seekgate_rewriters.apis.base import Api
from seekgate_rewriters.errors import RequestError, UnavailableError

_CLIENT_LEFT = 499  # nginx's status for it


class App:
    def __init__(self, settings: Settings) -> None:
        cache = Cache(settings.cache_mib << 20)
        self.settings = settings
        self.visits: set[Visit] = set()
        self.is_draining = False
        self._metrics = Metrics(cache)
        self._metrics.requests_in_flight = self.visits.__len__
        self.models = Models(settings, self._metrics)
        self._routes = Routes(self.models, cache, self._metrics)
        self._keys = Keys(settings)

    def api(self) -> web.Application:
        app = self.monitoring(with_metrics=self.settings.metrics_port is None)
        for method, path, api, handler in self._routes.table:
            app.router.add_route(method, path, partial(self._serve, path, api, handler))
        for prefix, api in (*((api.path, api) for api in APIS.values()), ("/", APIS["chat"])):
            app.router.add_route(
                "*", prefix + "{rest:(?s:.*)}", partial(self._serve, "other", api, self._routes.refuse)
            )
        return app

    def monitoring(self, with_metrics: bool = True) -> web.Application:
        app = web.Application()
        app.add_routes([web.get("/healthz", self._health), web.get("/readyz", self._readiness)])
        if with_metrics:
            app.router.add_get("/metrics", self._export_metrics)
        return app

    def tick(self) -> None:
        for model in self.models.all:
            model.backend.pool.tick()
        for visit in self.visits:
            visit.tick()

    async def _serve(self, route: str, api: Api, handler: Handler, request: web.Request) -> web.StreamResponse:
        visit = Visit(request, api, self.settings, self._keys)
        status, failure = _CLIENT_LEFT, "cancelled"
        try:
            try:
                response = await self._admit(visit, handler)
                failure = ""
            except RequestError as error:
                response = await visit.fail(error)
                failure = error.kind
            status = response.status
            if self.is_draining:
                response.force_close()
            return response
        finally:
            self.visits.discard(visit)
            visit.release()
            self._record(visit, route, status, failure)

    async def _admit(self, visit: Visit, handler: Handler) -> web.StreamResponse:
        if handler != self._routes.refuse:
            self._keys.check(visit.request.headers)
        if self.is_draining:
            raise UnavailableError("the proxy is shutting down")
        if len(self.visits) >= self.settings.max_requests:
            raise UnavailableError(f"the proxy is overloaded: {self.settings.max_requests} requests are in flight")
        self.visits.add(visit)
        try:
            return await visit.run(handler)
        except RequestError:
            raise
        except ConnectionError:
            raise asyncio.CancelledError from None
        except Exception as error:
            log("error", "unexpected failure", request_id=visit.id, **describe_exception(error))
            raise RequestError(f"request {visit.id} failed unexpectedly") from error

    def _record(self, visit: Visit, route: str, status: int, failure: str) -> None:
        seconds = time.monotonic() - visit.started
        self._metrics.http_requests(route, status).inc()
        if visit.metrics:
            visit.metrics.duration(failure).observe(seconds)
        if failure:
            # Never the message, which may quote the request.
            visit.facts["error"] = failure
        log(
            "info",
            "request",
            request_id=visit.id,
            route=route,
            status=status,
            ms=round(seconds * 1e3, 1),
            **visit.facts,
        )

    async def _health(self, _: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def _readiness(self, _: web.Request) -> web.Response:
        models = self.models.all
        # Even without an engine, a new process must not take traffic while it is loading a tokenizer.
        is_ready = all(model.was_checked for model in models)
        if self.settings.readiness == "engine":
            is_ready = any(model.is_up for model in models)
        if self.is_draining or not is_ready:
            return web.Response(status=503, text="draining\n" if self.is_draining else "no engine is ready\n")
        return web.Response(text="ok\n")

    async def _export_metrics(self, _: web.Request) -> web.Response:
        return web.Response(
            body=generate_latest(self._metrics.registry), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
        )
