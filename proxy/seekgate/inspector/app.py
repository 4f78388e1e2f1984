"""The inspector's port. It asks for no key, so it must be closed to the pages of other sites."""

import asyncio
import contextlib
import ipaddress
import re
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files

import msgspec
from aiohttp import web

from seekgate.inspector.details import brief_body, details_body
from seekgate.inspector.history import History
from seekgate.telemetry.readers import Telemetry
from seekgate.transport.listener import listening

_FILES = {
    "/": ("index.html", "text/html"),
    "/inspector.css": ("inspector.css", "text/css"),
    "/inspector.js": ("inspector.js", "text/javascript"),
}
_HEADERS = {
    # Trusted types make the browser refuse any string that a script tries to use as HTML.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_ONE_REQUEST = re.compile(r"/requests/([0-9]{1,18})")
_HOST = re.compile(r"\[?(.*?)\]?(:[0-9]+)?")
_MAX_LISTED = 200


@contextlib.asynccontextmanager
async def inspecting(telemetry: Telemetry, host: str, port: int) -> AsyncIterator[int]:
    """Records requests and serves the page. Yields the port, which the system chooses if `port` is 0."""
    history = History()
    telemetry.readers.append(history.add)
    with ThreadPoolExecutor(1, "inspector") as worker:
        async with listening(_Inspector(history, host, worker).handle, host, port) as chosen_port:
            yield chosen_port


class _Inspector:
    def __init__(self, history: History, host: str, worker: ThreadPoolExecutor) -> None:
        self._history = history
        self._names = ("localhost", host.lower())
        self._worker = worker
        self._files = {
            path: (files("seekgate.inspector").joinpath("static", name).read_bytes(), content_type)
            for path, (name, content_type) in _FILES.items()
        }

    async def handle(self, request: web.BaseRequest) -> web.Response:
        if not self._is_own_host(request.headers.get("Host", "")):
            return _refusal(
                403, "Open the inspector by its IP address, as localhost, or by the name in inspector_host."
            )
        if request.method not in ("GET", "HEAD"):
            raise web.HTTPMethodNotAllowed(request.method, ("GET", "HEAD"))
        if request.path in self._files:
            return _reply(*self._files[request.path])
        if request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
            return _refusal(403, "Only the inspector's own page may read this.")
        if request.path == "/requests":
            entries = self._history.search(request.query.get("search", "").strip())[:_MAX_LISTED]
            return _reply(msgspec.json.encode(list(map(brief_body, entries))), "application/json")
        named = _ONE_REQUEST.fullmatch(request.path)
        entry = self._history.get(int(named[1])) if named else None
        if entry is None:
            return _refusal(404, "This request is not among the recent ones.")
        previous = self._history.get(entry.previous)
        details = await asyncio.get_running_loop().run_in_executor(self._worker, details_body, entry, previous)
        return _reply(msgspec.json.encode(details), "application/json")

    def _is_own_host(self, header: str) -> bool:
        """Another site can point its own name at this port (DNS rebinding), but it cannot own an address."""
        parsed = _HOST.fullmatch(header.lower())
        return parsed is not None and (parsed[1] in self._names or _is_address(parsed[1]))


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def _reply(body: bytes, content_type: str) -> web.Response:
    return web.Response(body=body, content_type=content_type, charset="utf-8", headers=_HEADERS)


def _refusal(status: int, reason: str) -> web.Response:
    return web.Response(status=status, text=reason, headers=_HEADERS)
