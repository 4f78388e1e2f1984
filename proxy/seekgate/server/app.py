"""What every API request goes through: admission, the turning of errors into replies, and the record of it."""

import asyncio
from collections.abc import Awaitable

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from seekgate.models.served import ModelRegistry
from seekgate.server.auth import Keys
from seekgate.server.context import RequestContext
from seekgate.server.routes import Route, Routes
from seekgate.server.services import Services
from seekgate.settings.schema import Settings
from seekgate.store import open_store
from seekgate.telemetry.logs import describe_exception, log
from seekgate.telemetry.metrics import Metrics
from seekgate.telemetry.readers import Telemetry
from seekgate_rewriters import Cache
from seekgate_rewriters.errors import RequestError, UnavailableError

_READING = ("GET", "HEAD")


class App:
    def __init__(self, settings: Settings) -> None:
        cache = Cache(settings.cache_mib << 20)
        self.settings = settings
        self.in_flight: set[RequestContext] = set()
        self.is_draining = False
        self._metrics = Metrics(cache)
        self._metrics.requests_in_flight = self.in_flight.__len__
        self.models = ModelRegistry(settings, self._metrics)
        self.telemetry = Telemetry(self._metrics)
        self.store = open_store(settings.store, settings.store_mib << 20, settings.store_ttl)
        self._routes = Routes(Services(self.models, cache, self.telemetry, self.store))
        self._keys = Keys(settings)
        self._pages = {"/healthz": self._health, "/readyz": self._readiness, "/metrics": self._export_metrics}
        self._main_pages = self._pages.keys() - ({"/metrics"} if settings.metrics_port is not None else set())

    def handle(self, request: web.BaseRequest) -> Awaitable[web.StreamResponse]:
        # An escaped slash stays escaped, as it does for the path rules of an ingress in front.
        path = request.rel_url.path_safe
        if path in self._main_pages:
            return self.handle_monitoring(request)
        return self._serve(self._routes.find(request.method, path), request)

    async def handle_monitoring(self, request: web.BaseRequest) -> web.Response:
        if request.path not in self._pages:
            raise web.HTTPNotFound
        if request.method not in _READING:
            raise web.HTTPMethodNotAllowed(request.method, _READING)
        return self._pages[request.path]()

    def tick(self) -> None:
        for model in self.models.all:
            model.backend.pool.tick()
        for context in self.in_flight:
            context.tick()

    async def _serve(self, route: Route, request: web.BaseRequest) -> web.StreamResponse:
        context = RequestContext(request, route.label, route.api, self.settings, self._keys)
        record = context.record
        self.telemetry.request_began(record)
        try:
            try:
                response = await self._admit(context, route)
            except RequestError as error:
                response = await context.fail(error)
                record.error = error
            record.status = response.status
            if self.is_draining:
                response.force_close()
            return response
        finally:
            self.in_flight.discard(context)
            context.release()
            self.telemetry.request_ended(record)

    async def _admit(self, context: RequestContext, route: Route) -> web.StreamResponse:
        context.invite_body()
        if route.needs_key:
            self._keys.check(context.request.headers)
        if self.is_draining:
            raise UnavailableError("the proxy is shutting down")
        if len(self.in_flight) >= self.settings.max_requests:
            raise UnavailableError(f"the proxy is overloaded: {self.settings.max_requests} requests are in flight")
        self.in_flight.add(context)
        try:
            return await context.run(route.handler)
        except RequestError:
            raise
        except ConnectionError:
            raise asyncio.CancelledError from None
        except Exception as error:
            log("error", "unexpected failure", request_id=context.id, **describe_exception(error))
            raise RequestError(f"request {context.id} failed unexpectedly") from error

    def _health(self) -> web.Response:
        return web.Response(text="ok\n")

    def _readiness(self) -> web.Response:
        models = self.models.all
        # Even without an engine, a new process must not take traffic while it is loading a tokenizer.
        is_ready = all(model.was_checked for model in models)
        if self.settings.readiness == "engine":
            is_ready = any(model.is_up for model in models)
        if self.is_draining or not is_ready:
            return web.Response(status=503, text="draining\n" if self.is_draining else "no engine is ready\n")
        return web.Response(text="ok\n")

    def _export_metrics(self) -> web.Response:
        return web.Response(
            body=generate_latest(self._metrics.registry), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
        )
