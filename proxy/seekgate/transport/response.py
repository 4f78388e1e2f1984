"""Writes a response straight to the client's connection.

aiohttp's own writer must be awaited, which would wake a task for every token. It also sends a whole reply after the
handler has returned, where neither the drain nor the log could follow it.
"""

import asyncio
import time
from email.utils import formatdate
from functools import cache, lru_cache
from http import HTTPStatus
from http.client import responses

from aiohttp import HttpVersion11, hdrs, web


@lru_cache(1)
def _date(second: int) -> str:
    return formatdate(second, usegmt=True)


class _AlreadySent(web.StreamResponse):
    """What a handler returns to aiohttp: it sends nothing, and says whether the connection may be used again."""

    def __init__(self, status: int, keep_alive: bool) -> None:
        super().__init__(status=status)
        self._may_reuse = keep_alive

    @property
    def keep_alive(self) -> bool:
        return self._may_reuse

    async def prepare(self, request: web.BaseRequest) -> None:
        pass

    async def write_eof(self, data: bytes = b"") -> None:
        pass


# It has no state of its own, so requests can share one.
_already_sent = cache(_AlreadySent)


class ResponseWriter:
    """The sending side of one request. Call `tick` once a second. Headers are given as lines that end in CRLF."""

    def __init__(self, request: web.BaseRequest, headers: str) -> None:
        if request.transport is None or request.transport.is_closing():
            raise ConnectionResetError
        self.transport: asyncio.Transport = request.transport
        self.takes_chunks = request.version >= HttpVersion11
        self.has_started = False
        self.stalled_seconds = 0
        """For how long the client has left bytes unread."""
        self._request = request
        self._headers = headers
        self._keep_alive = self.takes_chunks and request.keep_alive
        # With no allowance, `flush` waits for the very last byte.
        self.transport.set_write_buffer_limits(0)

    def send(self, status: int, body: bytes, headers: str) -> web.StreamResponse:
        """Sends a whole response."""
        head = self.start(
            status, headers if status == HTTPStatus.NO_CONTENT else f"{headers}Content-Length: {len(body)}\r\n"
        )
        if not self.transport.is_closing():
            self.transport.writelines([head] if self._request.method == hdrs.METH_HEAD else [head, body])
        return self.result(status)

    def start(self, status: int, headers: str) -> bytes:
        """The head of the response, which the caller must send."""
        self.has_started = True
        closing = "" if self._keep_alive else "Connection: close\r\n"
        status_line = f"HTTP/1.1 {status} {responses.get(status, '')}\r\n"
        return f"{status_line}Date: {_date(int(time.time()))}\r\n{self._headers}{headers}{closing}\r\n".encode()

    def result(self, status: int) -> web.StreamResponse:
        return _already_sent(status, self._keep_alive)

    async def flush(self) -> None:
        """Waits until the operating system has taken all that was written."""
        await self._request.writer.drain()
        self.stalled_seconds = 0

    def close_afterwards(self) -> None:
        self._keep_alive = False

    def ignore_unread_body(self) -> None:
        """aiohttp would go on to decompress it, or wait for a body that was never invited."""
        if not self._request.content.is_eof():
            self.close_afterwards()
            self._request.protocol.close()

    def tick(self) -> None:
        self.stalled_seconds = self.stalled_seconds + 1 if self.transport.get_write_buffer_size() else 0
