"""A streamed response that a plain callback can write to."""

import asyncio
import contextlib
from collections.abc import Iterable, Iterator
from typing import Protocol

from aiohttp import web

from seekgate.transport.response import ResponseWriter

_HIGH_WATER = 64 << 10
_LAST_CHUNK = b"0\r\n\r\n"
# X-Accel-Buffering keeps nginx from holding tokens back.
_UNBUFFERED = "Cache-Control: no-cache\r\nX-Accel-Buffering: no\r\n"


class Source(Protocol):
    """Where a stream's bytes come from."""

    def pause(self) -> None: ...

    def resume(self) -> None: ...


class ResponseStream:
    """A body of unknown length. Its headers go out with the first write, so until then a failure can be a status."""

    def __init__(self, writer: ResponseWriter, status: int, content_type: str) -> None:
        self.content_type = content_type
        self.is_ending = False
        """Its last bytes are on their way, so nothing may be put between them."""
        self.quiet_seconds = 0
        self._writer = writer
        self._transport = writer.transport
        self._is_chunked = writer.takes_chunks
        self._status = status
        self._held = b""
        self._paused: set[Source] = set()
        self._resuming: asyncio.Task[None] | None = None

    def hold(self, data: bytes) -> None:
        """For bytes that more will follow at once, so that they share a write."""
        self._held += data

    def write(self, data: bytes, source: Source | None = None, ending: bytes = b"") -> None:
        """If the client falls behind, `source` is not read until it has caught up."""
        if self._held:
            data = self._held + data
            self._held = b""
        if self._is_chunked:
            data = b"%x\r\n%b\r\n%b" % (len(data), data, ending) if data else ending
        if not self._writer.has_started:
            data = self._head() + data
        transport = self._transport
        if data and not transport.is_closing():
            self.quiet_seconds = 0
            transport.write(data)
            if source and transport.get_write_buffer_size() > _HIGH_WATER:
                self._pause(source)

    async def write_pieces(self, pieces: Iterable[bytes]) -> None:
        """For a long ending. Other requests go on between the writes, and each waits for the client to take it."""
        self.is_ending = True
        for batch in _batches(pieces):
            self.write(batch)
            await self._writer.flush()
            await asyncio.sleep(0)

    async def close(self, last: bytes) -> web.StreamResponse:
        self.is_ending = True
        self.write(last, ending=_LAST_CHUNK)
        if self._transport.get_write_buffer_size():
            await self._writer.flush()
        return self._writer.result(self._status)

    def tick(self) -> None:
        self.quiet_seconds += 1

    def release(self) -> None:
        self._paused.clear()
        if self._resuming:
            self._resuming.cancel()

    def _head(self) -> bytes:
        framing = "Transfer-Encoding: chunked\r\n" if self._is_chunked else ""
        return self._writer.start(self._status, f"Content-Type: {self.content_type}\r\n{_UNBUFFERED}{framing}")

    def _pause(self, source: Source) -> None:
        source.pause()
        self._paused.add(source)
        if self._resuming is None:
            self._resuming = asyncio.create_task(self._resume_when_flushed())

    async def _resume_when_flushed(self) -> None:
        with contextlib.suppress(ConnectionError):
            await self._writer.flush()
        self._resuming = None
        while self._paused:
            self._paused.pop().resume()


def _batches(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Joins small pieces, so that each does not cost a write and a turn of the loop."""
    batch = bytearray()
    for piece in pieces:
        batch += piece
        if len(batch) >= _HIGH_WATER:
            yield bytes(batch)
            batch.clear()
    yield bytes(batch)
