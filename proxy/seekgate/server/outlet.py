"""A streamed response that a plain callback can write to."""

import asyncio
import contextlib

from aiohttp import HttpVersion11, web

from seekgate.engines.connection import Call

_HIGH_WATER = 256 << 10


class _Response(web.StreamResponse):
    # Lets the headers share a system call with the first events, as aiohttp does for whole responses.
    _send_headers_immediately = False


class Outlet:
    """The headers go out with the first write, so until then a failure can still be an HTTP status."""

    def __init__(self, request: web.Request, status: int, headers: dict[str, str]) -> None:
        self.response = _Response(status=status, headers=headers)
        self.quiet_seconds = self.stalled_seconds = 0
        self._request = request
        self._is_chunked = request.version >= HttpVersion11
        self._is_closed = False
        self._early: list[bytes] = []
        self._opening: asyncio.Task[None] | None = None
        self._transport: asyncio.Transport | None = None
        self._draining: asyncio.Task[None] | None = None
        self._paused: list[Call] = []

    @property
    def has_started(self) -> bool:
        return self._opening is not None

    def write(self, data: bytes, source: Call | None = None) -> None:
        """If the client falls behind, `source` is not read until it has caught up."""
        transport = self._transport
        if transport is None:
            self._early.append(data)
            self._opening = self._opening or asyncio.create_task(self._open())
        elif data and not transport.is_closing():
            self.quiet_seconds = 0
            transport.write(b"%x\r\n%b\r\n" % (len(data), data) if self._is_chunked else data)
            if transport.get_write_buffer_size() > _HIGH_WATER and source and source.connection:
                source.connection.transport.pause_reading()
                self._paused.append(source)
                self._draining = self._draining or asyncio.create_task(self._resume_when_drained())

    def tick(self) -> None:
        self.quiet_seconds += 1
        is_behind = self._transport is not None and self._transport.get_write_buffer_size() > 0
        self.stalled_seconds = self.stalled_seconds + 1 if is_behind else 0

    async def close(self, last: bytes) -> web.StreamResponse:
        self.write(b"")
        assert self._opening
        if not self._opening.done():
            await asyncio.shield(self._opening)
        if not self._is_closed:
            self._is_closed = True
            with contextlib.suppress(ConnectionError):
                await self.response.write_eof(last)
        return self.response

    def abort(self) -> None:
        if self._request.transport:
            self._request.transport.abort()

    def release(self) -> None:
        for task in (self._opening, self._draining):
            if task:
                task.cancel()

    async def _open(self) -> None:
        with contextlib.suppress(ConnectionError):
            await self.response.prepare(self._request)
            self._transport = self._request.transport
            early, self._early = b"".join(self._early), []
            await self.response.write(early)

    async def _resume_when_drained(self) -> None:
        with contextlib.suppress(ConnectionError):
            await self._request.writer.drain()
        self._draining, self.stalled_seconds = None, 0
        while self._paused:
            if connection := self._paused.pop().connection:
                connection.transport.resume_reading()
