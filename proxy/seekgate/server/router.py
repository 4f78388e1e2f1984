"""Finds a request's route, under any of the base URLs that clients are given."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn, cast

from aiohttp import web

from seekgate.server import cors
from seekgate.server.context import Handler, RequestContext
from seekgate.server.replies import MethodNotAllowedError
from seekgate_rewriters import APIS
from seekgate_rewriters.apis.shared.base import Api
from seekgate_rewriters.errors import ForbiddenError, NotFoundError, NoWebSocketError

# DeepSeek's own service answers under these, and its clients may or may not add /v1.
BASES = ("/v1", "", "/beta", "/beta/v1")
ANTHROPIC_BASES = (*BASES, "/anthropic/v1", "/anthropic")


@dataclass(frozen=True)
class Route:
    """One route of an API."""

    method: str
    path: str
    """Its spelling under /v1, which also names it in the metrics and the log."""
    api: Api
    """Decides the shape of its errors."""
    handler: Callable[..., Awaitable[web.StreamResponse]]
    """Takes the context, and the path's parameters by name."""
    bases: tuple[str, ...] = BASES
    pattern: str = ""
    """The path as aiohttp's router must spell it, if that differs."""


@dataclass(slots=True)
class Match:
    """What to do with a request."""

    label: str
    api: Api
    handler: Handler
    is_routed: bool = True
    """False for a refusal or a preflight, which needs no key and takes no place."""


class Router:
    """aiohttp's router, with the APIs' own errors."""

    def __init__(self, routes: list[Route]) -> None:
        self._dispatcher = web.UrlDispatcher()
        self._routes: dict[web.AbstractRoute, Route] = {}
        self._paths = list(dict.fromkeys(route.path for route in routes))
        for route in routes:
            for base in route.bases:
                path = base + (route.pattern or route.path).removeprefix("/v1")
                self._routes[self._dispatcher.add_route(route.method, path, _never_called)] = route

    async def find(self, request: web.BaseRequest) -> Match:
        found = await self._dispatcher.resolve(cast(web.Request, request))
        if route := self._routes.get(found.route):
            return Match(route.path, route.api, partial(route.handler, **found) if found else route.handler)
        failure = found.http_exception
        methods = sorted(failure.allowed_methods) if isinstance(failure, web.HTTPMethodNotAllowed) else []
        return Match("other", _nearest_api(request.path), partial(self._answer_unrouted, methods), is_routed=False)

    async def _answer_unrouted(self, methods: list[str], context: RequestContext) -> web.StreamResponse:
        request = context.request
        if context.settings.cors_origins and cors.is_preflight(request.method, request.headers):
            return _answer_preflight(methods, context)
        if request.headers.get("Upgrade", "").lower() == "websocket":
            # On this status Codex falls back to HTTP at once.
            raise NoWebSocketError("WebSockets are not supported; use HTTP")
        if methods:
            raise MethodNotAllowedError(methods)
        raise NotFoundError(f"there is no such route; check the base URL. The routes are: {', '.join(self._paths)}")


def _answer_preflight(methods: Iterable[str], context: RequestContext) -> web.StreamResponse:
    """A path with no route passes too, so that the page can read its 404."""
    headers = context.request.headers
    if not cors.allows_origin(context.settings.cors_origins, headers):
        raise ForbiddenError("this page's origin is not in cors_origins")
    return context.http.send(204, b"", cors.preflight_headers(methods or ("GET", "POST"), headers))


def _nearest_api(path: str) -> Api:
    is_anthropics = path.startswith("/anthropic/") or "messages" in path.split("/")
    return APIS["messages" if is_anthropics else "chat"]


async def _never_called(request: Any) -> NoReturn:
    """aiohttp wants a handler of its own kind for each route, but is only asked which route matches."""
    raise NotImplementedError
