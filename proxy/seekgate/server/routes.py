"""The API routes."""

import time
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from aiohttp import web

from seekgate.models.served import ModelRegistry
from seekgate.server.context import RequestContext
from seekgate.server.generate import GenerationHandler, PreparedRequest
from seekgate.server.offload import reading_size, run_sized
from seekgate.server.relay import relay_completions
from seekgate.telemetry.metrics import Metrics
from seekgate_rewriters import APIS, Cache, PromptEncoder, make_plan
from seekgate_rewriters.apis.chat.rendered import describe_rendered
from seekgate_rewriters.apis.model_list import describe_models
from seekgate_rewriters.apis.responses.catalog import describe_for_codex
from seekgate_rewriters.apis.shared.base import Api
from seekgate_rewriters.errors import NotFoundError, NoWebSocketError, WrongMethodError


class Route(NamedTuple):
    label: str
    """For the metrics and the log."""
    api: Api
    """Decides the shape of errors, too."""
    handler: Callable[[RequestContext], Awaitable[web.StreamResponse]]
    needs_key: bool = True


class Routes:
    def __init__(self, models: ModelRegistry, cache: Cache, metrics: Metrics) -> None:
        self._models, self._cache, self._metrics = models, cache, metrics
        self._started = datetime.now(UTC).replace(microsecond=0)
        chat = APIS["chat"]
        table = [
            *(("POST", Route(api.path, api, self._generate)) for api in APIS.values()),
            *(("POST", Route(api.count_path, api, self._count)) for api in APIS.values() if api.count_path),
            ("POST", Route(f"{chat.path}/render", chat, self._render)),
            ("POST", Route("/v1/completions", chat, lambda context: relay_completions(context, models))),
            ("GET", Route("/v1/models", chat, self._list_models)),
        ]
        self._table = {(method, route.label): route for method, route in table}

    def find(self, method: str, path: str) -> Route:
        if route := self._table.get((method, path)):
            return route
        api = next((api for api in APIS.values() if path.startswith(api.path)), APIS["chat"])
        return Route("other", api, self._refuse, needs_key=False)

    async def _refuse(self, context: RequestContext) -> web.StreamResponse:
        methods = {path: method for method, path in self._table}
        if context.request.headers.get("Upgrade", "").lower() == "websocket":
            # On this status Codex falls back to HTTP at once.
            raise NoWebSocketError("WebSockets are not supported; use HTTP")
        if method := methods.get(context.request.rel_url.path_safe):
            raise WrongMethodError(f"this route takes {method}")
        raise NotFoundError(f"there is no such route; check the base URL. The routes are: {', '.join(methods)}")

    async def _generate(self, context: RequestContext) -> web.StreamResponse:
        prepared = await self._prepare(context)
        assert context.metrics
        for kind in prepared.plan.rewrites:
            context.metrics.rewrites[kind].inc()
        return await GenerationHandler(context, prepared, context.metrics).run()

    async def _count(self, context: RequestContext) -> web.StreamResponse:
        prepared = await self._prepare(context, generates=False)
        return context.json(context.api.describe_count(prepared.encoded.first.length))

    async def _render(self, context: RequestContext) -> web.StreamResponse:
        prepared = await self._prepare(context, generates=False)
        return context.json(describe_rendered(context.id, prepared.model_name, prepared.plan, prepared.encoded.first))

    async def _prepare(self, context: RequestContext, generates: bool = True) -> PreparedRequest:
        body = await context.read_body()
        started, size = time.monotonic(), reading_size(body)
        request = await run_sized(size, partial(context.api.read, body, self._cache))
        model = context.route(self._models, request.model)
        if generates:
            engine = model.loaded.engine.kind.name if model.loaded else ""
            context.metrics = self._metrics.operation(context.api.name, engine, model.name)
        loaded = model.require()
        encoder = await run_sized(
            len(body) if loaded.profile.format.runs_template else size,
            lambda: PromptEncoder(make_plan(request, loaded.profile, loaded.defaults), loaded.tokenizer, self._cache),
        )
        encoded = await run_sized(encoder.unseen_bytes, partial(encoder.encode, loaded.context_length))
        self._metrics.render_of(model.name).observe(time.monotonic() - started)
        return PreparedRequest(request.model or model.name, loaded, encoder.plan, encoded)

    async def _list_models(self, context: RequestContext) -> web.StreamResponse:
        lengths = {
            name: model.loaded.context_length if model.loaded else model.settings.context_length
            for model in self._models.all
            for name in model.names
        }
        if "client_version" in context.request.query:
            return context.json({"models": [describe_for_codex(name, length) for name, length in lengths.items()]})
        return context.json(describe_models(lengths, self._started))
