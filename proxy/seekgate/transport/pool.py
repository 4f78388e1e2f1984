"""HTTP/1.1 to an engine, with the body handed to a callback as it is read.

A client that is awaited wakes a task for every token, which costs more than all the parsing.
"""

import asyncio
import ssl
from collections import deque
from collections.abc import Sequence
from typing import cast

import httptools
from yarl import URL

from seekgate_rewriters.errors import EngineError, EngineTimeoutError, UnavailableError

# Long, because a saturated event loop needs several turns to connect. A refused connection fails at once.
_CONNECT_TIMEOUT = 20
# Every engine closes a connection that has been idle for five seconds.
_IDLE_TICKS = 3


class ResponseHandler:
    """One request's end of a connection. Subclasses take the response in `receive`, and may raise from it."""

    status = 0
    content_type = b""
    resent = False
    connection: "Connection | None" = None

    def __init__(self, timeout: float) -> None:
        self.seconds_left = timeout
        """Counted down by the pool; `receive` winds it up again."""

    def receive(self, data: bytes) -> None:
        raise NotImplementedError

    def pause(self) -> None:
        if self.connection:
            self.connection.transport.pause_reading()

    def resume(self) -> None:
        if self.connection:
            self.connection.transport.resume_reading()


class _StaleError(Exception):
    """The connection closed without a byte of response, so the request can be sent again."""


class Connection(asyncio.Protocol):
    def __init__(self) -> None:
        self.handler: ResponseHandler | None = None
        self.is_reusable = False
        self.idle_ticks = 0
        self._parser = httptools.HttpResponseParser(self)
        self._body: list[bytes] = []
        self._may_be_stale = self._is_complete = self._has_length = False

    def start(self, handler: ResponseHandler, request: Sequence[bytes]) -> asyncio.Future[None]:
        self.handler, handler.connection = handler, self
        # Even a new connection can have idled past the engine's limit, if this process is saturated.
        self._may_be_stale, self.is_reusable = not handler.resent, False
        self._is_complete = self._has_length = False
        self._done: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.transport.writelines(request)
        return self._done

    def end(self, error: BaseException | None = None) -> None:
        """Ends the handler. The rest of the response, if any, is read and dropped."""
        if self.handler:
            self.handler.connection = None
            self.handler = None
            if self._done.done():
                return
            if error:
                self._done.set_exception(error)
            else:
                self._done.set_result(None)

    def hang_up(self, error: BaseException | None = None) -> None:
        """Ends the handler and the connection, which is what stops an engine."""
        self.end(error)
        self.transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._may_be_stale:
            self.end(_StaleError())
        elif self.handler and self.handler.status and not self._has_length and exc is None:
            self.end()
        else:
            self.end(EngineError("the engine closed the connection before its answer was complete"))
        del self._parser  # it refers back to this object

    def data_received(self, data: bytes) -> None:
        self._may_be_stale = False
        try:
            self._parser.feed_data(data)
            if self._body:
                body = b"".join(self._body)
                self._body.clear()
                if self.handler:
                    self.handler.receive(body)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self.hang_up(EngineError("the engine's answer is not valid HTTP"))
        except Exception as error:  # belongs to whoever awaits the handler
            self.hang_up(error)
        if self._is_complete:
            self.end()

    def on_message_begin(self) -> None:
        if self.is_reusable:
            # Nothing was asked, so it must not become the answer to the next request.
            self.hang_up()

    def on_header(self, name: bytes, value: bytes) -> None:
        name = name.lower()
        if name in (b"content-length", b"transfer-encoding"):
            self._has_length = True
        elif name == b"content-type" and self.handler:
            self.handler.content_type = value

    def on_headers_complete(self) -> None:
        if self.handler:
            self.handler.status = self._parser.get_status_code()

    def on_body(self, data: bytes) -> None:
        self._body.append(data)

    def on_message_complete(self) -> None:
        if self._parser.get_status_code() >= 200:
            self._is_complete, self.is_reusable = True, self._parser.should_keep_alive()


class Pool:
    """Connections to one engine. Call `tick` once a second."""

    def __init__(self, root: str, key: str | None, tls: ssl.SSLContext | None) -> None:
        self._url, self._tls = URL(root), tls
        self._prefix = self._url.raw_path.rstrip("/").encode()
        self._headers = f"Host: {self._url.host_port_subcomponent}\r\nContent-Type: application/json\r\n".encode()
        if key:
            self._headers += f"Authorization: Bearer {key}\r\n".encode()
        self._idle: deque[Connection] = deque()
        self._busy: set[Connection] = set()

    async def send(self, handler: ResponseHandler, path: str, body: Sequence[bytes] = (), headers: bytes = b"") -> None:
        """Returns when the response or the handler has ended. With no body, it is a GET."""
        head = b"%b %b%b HTTP/1.1\r\n%b%bContent-Length: %d\r\n\r\n" % (
            b"POST" if body else b"GET",
            self._prefix,
            path.encode(),
            self._headers,
            headers,
            sum(map(len, body)),
        )
        try:
            await self._exchange(self._reuse() or await self._connect(), handler, (head, *body))
        except _StaleError:
            handler.resent = True
            await self._exchange(await self._connect(), handler, (head, *body))

    def tick(self) -> None:
        for connection in self._idle:
            connection.idle_ticks += 1
        while self._idle and self._idle[0].idle_ticks > _IDLE_TICKS:
            self._idle.popleft().hang_up()
        for connection in self._busy:
            if handler := connection.handler:
                handler.seconds_left -= 1
                if handler.seconds_left <= -1:
                    connection.hang_up(EngineTimeoutError("the engine has been silent for too long (timeout)"))

    def close(self) -> None:
        while self._idle:
            self._idle.pop().hang_up()

    async def _exchange(self, connection: Connection, handler: ResponseHandler, request: Sequence[bytes]) -> None:
        self._busy.add(connection)
        try:
            await connection.start(handler, request)
        except BaseException:
            connection.hang_up()
            raise
        finally:
            self._busy.remove(connection)
        if not connection.transport.is_closing():
            connection.transport.resume_reading()  # the handler may have ended while it was paused
            connection.idle_ticks = 0
            self._idle.append(connection)

    def _reuse(self) -> Connection | None:
        while self._idle:
            connection = self._idle.pop()
            # An engine that answered before it had read the whole request has the rest still to read.
            transport = connection.transport
            if connection.is_reusable and not transport.is_closing() and not transport.get_write_buffer_size():
                return connection
            connection.hang_up()
        return None

    async def _connect(self) -> Connection:
        connect = asyncio.get_running_loop().create_connection
        try:
            async with asyncio.timeout(_CONNECT_TIMEOUT):
                _, connection = await connect(Connection, self._url.raw_host or "", self._url.port or 0, ssl=self._tls)
        except OSError as error:
            cause = getattr(error, "verify_message", None) or type(error).__name__
            raise UnavailableError(f"cannot connect to the engine ({cause})") from error
        if connection.transport.is_closing():
            raise UnavailableError("the engine closed the connection at once")
        return connection
