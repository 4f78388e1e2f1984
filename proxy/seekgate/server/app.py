"""What every API request goes through: its key, its place, the turning of errors into replies, and its record."""

import asyncio
from collections.abc import Awaitable

from aiohttp import web

from seekgate.models.registry import ModelRegistry
from seekgate.process import MemoryTrimmer
from seekgate.server.admission import Admission
from seekgate.server.auth import Keys
from seekgate.server.context import RequestContext
from seekgate.server.held_text import charge_held_text
from seekgate.server.monitoring import METRICS_PATH, Monitoring
from seekgate.server.offload import end_idle_threads, end_of_stage, memory_of_threads
from seekgate.server.router import Match, Router
from seekgate.server.routes import api_routes
from seekgate.server.services import Services
from seekgate.settings.schema import Settings
from seekgate.store import open_store
from seekgate.telemetry.logs import describe_exception, log
from seekgate.telemetry.metrics import Metrics
from seekgate.telemetry.readers import Telemetry
from seekgate.transport.budget import MemoryBudget
from seekgate_rewriters import Cache
from seekgate_rewriters.errors import RequestError, UnavailableError


class App:
    """The running proxy: its parts, and the requests in flight."""

    def __init__(self, settings: Settings) -> None:
        cache = Cache(settings.cache_mib << 20)
        metrics = Metrics(cache)
        self.settings = settings
        self.in_flight: set[RequestContext] = set()
        self.is_draining = False
        self.models = ModelRegistry(settings, metrics)
        self.telemetry = Telemetry(metrics)
        self.store = open_store(settings.store, settings.store_mib << 20, settings.store_ttl)
        self.monitoring = Monitoring(metrics.registry, self._why_not_ready)
        self.keys = Keys(settings)
        self._admission = Admission(settings.max_requests)
        self._budget = MemoryBudget(settings.requests_mib << 20)
        self._trimmer = MemoryTrimmer()
        self._router = Router(api_routes(Services(self.models, cache, self.telemetry, self.store)))
        self._pages = set(self.monitoring.pages)
        if settings.metrics_port is not None:
            self._pages.remove(METRICS_PATH)
        metrics.start_clients([client.name for client in settings.clients])
        metrics.requests_in_flight = lambda: self._admission.in_flight

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        # An escaped slash stays escaped, as it does for the path rules of an ingress in front.
        path = request.rel_url.path_safe
        if path in self._pages:
            return await self.monitoring.handle(request)
        try:
            return await self._serve(request, self._router.find(request.method, path))
        except ConnectionError:
            # The client has left, which aiohttp expects to hear as a cancellation.
            raise asyncio.CancelledError from None

    def apply(self, settings: Settings) -> None:
        """New requests get these settings, and those in flight keep theirs."""
        self.settings = settings
        self.keys = Keys(settings)
        self._admission.max_requests = settings.max_requests
        self.telemetry.metrics.start_clients([client.name for client in settings.clients])

    def start_draining(self) -> None:
        self.is_draining = True
        for context in self.in_flight:
            context.http.close_afterwards()

    def tick(self) -> None:
        self.models.tick()
        for context in self.in_flight:
            context.tick()
        charge_held_text(self.in_flight, self._budget)
        self._trimmer.observe(self._budget.take_peak() + memory_of_threads())
        end_idle_threads()

    async def _serve(self, request: web.BaseRequest, match: Match) -> web.StreamResponse:
        context = RequestContext(request, match.label, match.api, self.settings, self._admission, self._budget)
        self.in_flight.add(context)
        try:
            self.telemetry.request_began(context.record)
            if self.settings.log_level == "debug":
                log("debug", "request began", request_id=context.id, route=match.label, bytes=request.content_length)
            response = await self._answer(context, match)
            context.record.status = response.status
            # The status is set first, since a client that has its whole reply may leave during this wait.
            await end_of_stage()
            return response
        finally:
            self.in_flight.remove(context)
            context.close()
            self.telemetry.request_ended(context.record)

    async def _answer(self, context: RequestContext, match: Match) -> web.StreamResponse:
        try:
            return await self._run(context, match)
        except RequestError as error:
            failure = context.api.reword(error)
            _forget_frames(error)
        except ConnectionError:
            raise
        except Exception as error:
            log("error", "unexpected failure", request_id=context.id, **describe_exception(error))
            failure = RequestError(f"request {context.id} failed unexpectedly")
        context.record.error = failure
        return await context.fail(failure)

    def _run(self, context: RequestContext, match: Match) -> Awaitable[web.StreamResponse]:
        if self.is_draining:
            context.http.close_afterwards()
        if not match.is_routed:
            return match.handler(context)
        context.identify(self.keys.authenticate(context.request.headers))
        if self.is_draining:
            raise UnavailableError("the proxy is shutting down")
        return context.run(match.handler)

    def _why_not_ready(self) -> str | None:
        if self.is_draining:
            return "draining"
        if self.settings.readiness == "engine":
            is_ready = any(model.is_up for model in self.models.all)
        else:
            # Even without an engine, a new process must not take traffic while it is loading a tokenizer.
            is_ready = all(model.was_checked for model in self.models.all)
        return None if is_ready else "no engine is ready"


def _forget_frames(error: BaseException) -> None:
    """The record keeps the error, whose frames hold the body and the record: only a full collection would free them."""
    error.__traceback__ = None
    error.__context__ = None
    error.__cause__ = None
