"""The headers that let a browser's page call the API. Each function gives lines that end in CRLF."""

import re
from collections.abc import Iterable, Mapping

from seekgate.settings.values import ANY_ORIGIN

_EXPOSED = "Access-Control-Expose-Headers: X-Request-Id, Request-Id, Retry-After, X-Should-Retry\r\n"
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


def allows_origin(origins: list[str], headers: Mapping[str, str]) -> bool:
    return ANY_ORIGIN in origins or headers.get("Origin") in origins


def response_headers(origins: list[str], headers: Mapping[str, str]) -> str:
    """For every response, so that a page can read streams and errors too."""
    if ANY_ORIGIN in origins:
        return f"Access-Control-Allow-Origin: *\r\n{_EXPOSED}"
    if allows_origin(origins, headers):
        return f"Access-Control-Allow-Origin: {headers['Origin']}\r\nVary: Origin\r\n{_EXPOSED}"
    return "Vary: Origin\r\n"


def is_preflight(method: str, headers: Mapping[str, str]) -> bool:
    return method == "OPTIONS" and "Access-Control-Request-Method" in headers


def preflight_headers(methods: Iterable[str], headers: Mapping[str, str]) -> str:
    """Allows whichever headers the page asks for, since each SDK sends several of its own."""
    names = _HEADER_NAME.findall(headers.get("Access-Control-Request-Headers", ""))
    return (
        f"Access-Control-Allow-Methods: {', '.join(methods)}\r\n"
        f"Access-Control-Allow-Headers: {', '.join(names)}\r\n"
        "Access-Control-Max-Age: 600\r\n"
    )
