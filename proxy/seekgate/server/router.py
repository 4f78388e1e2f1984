"""Finds a request's route, under any of the base URLs that clients are given."""

import re
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache, partial
from urllib.parse import unquote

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
_KEPT_MATCHES = 256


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
    """For a path with parameters: a regular expression with a named group for each."""

    def compile(self) -> re.Pattern[str]:
        """What matches its path under any of its bases."""
        path = (self.pattern or re.escape(self.path)).removeprefix("/v1")
        return re.compile(f"(?:{'|'.join(self.bases)}){path}")


@dataclass(frozen=True)
class Match:
    """What to do with a request."""

    label: str
    api: Api
    handler: Handler
    is_routed: bool = True
    """False for a refusal or a preflight, which needs no key and takes no place."""


class Router:
    """`find` takes a method and a path, which is decoded except for its escaped slashes and percent signs."""

    def __init__(self, routes: list[Route]) -> None:
        self.find = lru_cache(_KEPT_MATCHES)(self._find)
        self._routes = [(route.compile(), route) for route in routes]
        self._paths = list(dict.fromkeys(route.path for route in routes))

    def _find(self, method: str, path: str) -> Match:
        methods = []
        for pattern, route in self._routes:
            found = pattern.fullmatch(path)
            if found and route.method == method:
                parameters = {name: unquote(value) for name, value in found.groupdict().items()}
                return Match(route.path, route.api, partial(route.handler, **parameters))
            if found:
                methods.append(route.method)
        return Match("other", _nearest_api(path), partial(self._answer_unrouted, sorted(methods)), is_routed=False)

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
