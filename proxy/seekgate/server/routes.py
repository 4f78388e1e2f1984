"""The API routes."""

import time
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from aiohttp import web

from seekgate.models.served import Models
from seekgate.server.context import Visit
from seekgate.server.generate import Exchange, Prepared
from seekgate.server.offload import reading_size, run_sized
from seekgate.server.relay import relay_completions
from seekgate.telemetry.metrics import Metrics
from seekgate_rewriters import APIS, Cache, Draft, make_plan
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
    handler: Callable[[Visit], Awaitable[web.StreamResponse]]
    needs_key: bool = True


class Routes:
    def __init__(self, models: Models, cache: Cache, metrics: Metrics) -> None:
        self._models, self._cache, self._metrics = models, cache, metrics
        self._started = datetime.now(UTC).replace(microsecond=0)
        chat = APIS["chat"]
        table = [
            *(("POST", Route(api.path, api, self._generate)) for api in APIS.values()),
            *(("POST", Route(api.count_path, api, self._count)) for api in APIS.values() if api.count_path),
            ("POST", Route(f"{chat.path}/render", chat, self._render)),
            ("POST", Route("/v1/completions", chat, lambda visit: relay_completions(visit, models))),
            ("GET", Route("/v1/models", chat, self._list_models)),
        ]
        self._table = {(method, route.label): route for method, route in table}

    def find(self, method: str, path: str) -> Route:
        if route := self._table.get((method, path)):
            return route
        api = next((api for api in APIS.values() if path.startswith(api.path)), APIS["chat"])
        return Route("other", api, self._refuse, needs_key=False)

    async def _refuse(self, visit: Visit) -> web.StreamResponse:
        methods = {path: method for method, path in self._table}
        if visit.request.headers.get("Upgrade", "").lower() == "websocket":
            # On this status Codex falls back to HTTP at once.
            raise NoWebSocketError("WebSockets are not supported; use HTTP")
        if method := methods.get(visit.request.rel_url.path_safe):
            raise WrongMethodError(f"this route takes {method}")
        raise NotFoundError(f"there is no such route; check the base URL. The routes are: {', '.join(methods)}")

    async def _generate(self, visit: Visit) -> web.StreamResponse:
        prepared = await self._prepare(visit)
        assert visit.metrics
        for kind in prepared.plan.rewrites:
            visit.metrics.rewrites[kind].inc()
        return await Exchange(visit, prepared, visit.metrics).run()

    async def _count(self, visit: Visit) -> web.StreamResponse:
        prepared = await self._prepare(visit, generates=False)
        return visit.json(visit.api.describe_count(prepared.prompter.first.length))

    async def _render(self, visit: Visit) -> web.StreamResponse:
        prepared = await self._prepare(visit, generates=False)
        return visit.json(describe_rendered(visit.id, prepared.model_name, prepared.plan, prepared.prompter.first))

    async def _prepare(self, visit: Visit, generates: bool = True) -> Prepared:
        body = await visit.read_body()
        started, size = time.monotonic(), reading_size(body)
        request = await run_sized(size, partial(visit.api.read, body, self._cache))
        model = visit.route(self._models, request.model)
        if generates:
            engine = model.discovered.engine.kind.name if model.discovered else ""
            visit.metrics = self._metrics.operation(visit.api.name, engine, model.name)
        found = model.require()
        draft = await run_sized(
            len(body) if found.profile.format.runs_template else size,
            lambda: Draft(make_plan(request, found.profile, found.defaults), found.vocabulary, self._cache),
        )
        prompter = await run_sized(draft.unseen_bytes, partial(draft.encode, found.context_length))
        self._metrics.render_of(model.name).observe(time.monotonic() - started)
        return Prepared(request.model or model.name, found, draft.plan, prompter)

    async def _list_models(self, visit: Visit) -> web.StreamResponse:
        lengths = {
            name: model.discovered.context_length if model.discovered else model.settings.context_length
            for model in self._models.all
            for name in model.names
        }
        if "client_version" in visit.request.query:
            return visit.json({"models": [describe_for_codex(name, length) for name, length in lengths.items()]})
        return visit.json(describe_models(lengths, self._started))
