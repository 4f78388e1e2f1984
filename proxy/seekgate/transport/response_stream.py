"""A streamed response that a plain callback can write to.

aiohttp's own writer must be awaited, which would wake a task for every token, so this one uses the transport.
"""

import asyncio
import contextlib
import time
from email.utils import formatdate
from functools import lru_cache
from http.client import responses

from aiohttp import HttpVersion11, web

from seekgate.transport.pool import ResponseHandler

_HIGH_WATER = 256 << 10
_LAST_CHUNK = b"0\r\n\r\n"
# X-Accel-Buffering keeps nginx from holding tokens back.
_HEAD = (
    "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nX-Request-Id: {}\r\nDate: {}\r\n"
    "Cache-Control: no-cache\r\nX-Accel-Buffering: no\r\n{}{}\r\n"
)


@lru_cache(1)
def _date(second: int) -> str:
    return formatdate(second, usegmt=True)


class _Written(web.StreamResponse):
    """Tells aiohttp that the response has been sent, and whether the connection may be used again."""

    is_last = False

    @property
    def keep_alive(self) -> bool:
        return not self.is_last

    def force_close(self) -> None:
        self.is_last = True

    async def prepare(self, request: web.BaseRequest) -> None:
        pass

    async def write_eof(self, data: bytes = b"") -> None:
        pass


class ResponseStream:
    """The headers and `opening` go out with the first write, so until then a failure can still be an HTTP status."""

    def __init__(
        self, request: web.BaseRequest, request_id: str, status: int, content_type: str, opening: bytes
    ) -> None:
        if request.transport is None:
            raise ConnectionResetError
        self.content_type = content_type
        self.has_started = False
        self.quiet_seconds = self.stalled_seconds = 0
        self._request, self._request_id, self._transport = request, request_id, request.transport
        self._is_chunked = request.version >= HttpVersion11
        self._held = opening
        self._is_closed = False
        self._draining: asyncio.Task[None] | None = None
        self._paused: list[ResponseHandler] = []
        self.response = _Written(status=status)
        self.response.is_last = not (self._is_chunked and request.keep_alive)

    def hold(self, data: bytes) -> None:
        """For bytes that more will follow at once, so that they share a write."""
        self._held += data

    def write(self, data: bytes, source: ResponseHandler | None = None, ending: bytes = b"") -> None:
        """If the client falls behind, `source` is not read until it has caught up."""
        if self._held:
            data, self._held = self._held + data, b""
        if self._is_chunked:
            data = b"%x\r\n%b\r\n%b" % (len(data), data, ending) if data else ending
        if not self.has_started:
            data, self.has_started = self._head() + data, True
        transport = self._transport
        if data and not transport.is_closing():
            self.quiet_seconds = 0
            transport.write(data)
            if transport.get_write_buffer_size() > _HIGH_WATER and source:
                source.pause()
                self._paused.append(source)
                self._draining = self._draining or asyncio.create_task(self._resume_when_drained())

    def tick(self) -> None:
        self.quiet_seconds += 1
        self.stalled_seconds = self.stalled_seconds + 1 if self._transport.get_write_buffer_size() else 0

    async def close(self, last: bytes) -> web.StreamResponse:
        if not self._is_closed:
            self._is_closed = True
            self.write(last, ending=_LAST_CHUNK)
            if self._transport.get_write_buffer_size():
                await self._drain()
        return self.response

    def abort(self) -> None:
        self._transport.abort()

    def release(self) -> None:
        if self._draining:
            self._draining.cancel()

    def _head(self) -> bytes:
        status = self.response.status
        return _HEAD.format(
            status,
            responses.get(status, ""),
            self.content_type,
            self._request_id,
            _date(int(time.time())),
            "Transfer-Encoding: chunked\r\n" if self._is_chunked else "",
            "Connection: close\r\n" if self.response.is_last else "",
        ).encode()

    async def _drain(self) -> None:
        with contextlib.suppress(ConnectionError):
            await self._request.writer.drain()

    async def _resume_when_drained(self) -> None:
        await self._drain()
        self._draining, self.stalled_seconds = None, 0
        while self._paused:
            self._paused.pop().resume()
