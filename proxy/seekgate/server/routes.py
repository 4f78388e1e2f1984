"""The API routes."""

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from aiohttp import web

from seekgate.server.context import RequestContext
from seekgate.server.generate import generate
from seekgate.server.prepare import prepare
from seekgate.server.relay import relay_completions
from seekgate.server.services import Services
from seekgate_rewriters import APIS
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
    def __init__(self, services: Services) -> None:
        self._services = services
        self._started = datetime.now(UTC).replace(microsecond=0)
        chat = APIS["chat"]
        table = [
            *(("POST", Route(api.path, api, partial(generate, services=services))) for api in APIS.values()),
            *(("POST", Route(api.count_path, api, self._count)) for api in APIS.values() if api.count_path),
            ("POST", Route(f"{chat.path}/render", chat, self._render)),
            ("POST", Route("/v1/completions", chat, partial(relay_completions, services=services))),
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

    async def _count(self, context: RequestContext) -> web.StreamResponse:
        prepared = await prepare(context, self._services)
        return context.json(context.api.describe_count(prepared.encoded.first.length))

    async def _render(self, context: RequestContext) -> web.StreamResponse:
        prepared = await prepare(context, self._services)
        return context.json(describe_rendered(context.id, prepared.model_name, prepared.plan, prepared.encoded.first))

    async def _list_models(self, context: RequestContext) -> web.StreamResponse:
        lengths = {
            name: model.loaded.context_length if model.loaded else model.settings.context_length
            for model in self._services.models.all
            for name in model.names
        }
        if "client_version" in context.request.query:
            return context.json({"models": [describe_for_codex(name, length) for name, length in lengths.items()]})
        return context.json(describe_models(lengths, self._started))
