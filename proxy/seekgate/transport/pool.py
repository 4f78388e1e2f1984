"""The connections to one engine: opening, reusing, timing out and retiring them."""

import asyncio
import ssl
from collections import deque
from functools import partial

from yarl import URL

from seekgate.transport.connection import Buffers, Connection, ResponseHandler, UnansweredError
from seekgate_rewriters.errors import EngineTimeoutError, UnavailableError

# Long, because a saturated event loop needs several turns to connect. A refused connection fails at once.
_CONNECT_TIMEOUT = 20
# Every engine closes a connection that has been idle for five seconds.
_MAX_IDLE_SECONDS = 3
# A new connection looks the engine's name up again, so traffic follows a name that has moved.
_MAX_AGE_SECONDS = 30


class Pool:
    """Connections to one engine. Call `tick` once a second."""

    def __init__(self, root: str, key: str | None, tls: ssl.SSLContext | None) -> None:
        self._url = URL(root)
        self.tls = tls
        self._prefix = self._url.raw_path.rstrip("/").encode()
        self._headers = f"Host: {self._url.host_port_subcomponent}\r\nContent-Type: application/json\r\n".encode()
        if key:
            self._headers += f"Authorization: Bearer {key}\r\n".encode()
        self._idle: deque[Connection] = deque()
        self._busy: set[Connection] = set()
        self._now = 0

    async def send(self, handler: ResponseHandler, path: str, body: Buffers = (), headers: bytes = b"") -> None:
        """Returns when the response or the handler has ended. With no body, it is a GET."""
        head = b"%b %b%b HTTP/1.1\r\n%b%bContent-Length: %d\r\n\r\n" % (
            b"POST" if body else b"GET",
            self._prefix,
            path.encode(),
            self._headers,
            headers,
            sum(map(len, body)),
        )
        request = (head, *body)
        try:
            await self._exchange(self._reuse() or await self._connect(), handler, request)
        except UnansweredError:
            # The engine closed it as idle. Even a new connection can idle that long, if this process is saturated.
            handler.resent = True
            await self._exchange(await self._connect(), handler, request)

    def tick(self) -> None:
        self._now += 1
        while self._idle and self._now - self._idle[0].idle_since > _MAX_IDLE_SECONDS:
            self._idle.popleft().hang_up()
        for connection in self._busy:
            if handler := connection.handler:
                handler.seconds_left -= 1
                # The first tick can come at once, so it does not count.
                if handler.seconds_left <= -1:
                    connection.hang_up(EngineTimeoutError("the engine has been silent for too long (timeout)"))
                elif handler.acks_may_wait:
                    connection.delay_acks()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().hang_up()

    async def _exchange(self, connection: Connection, handler: ResponseHandler, request: Buffers) -> None:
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
            connection.idle_since = self._now
            self._idle.append(connection)

    def _reuse(self) -> Connection | None:
        while self._idle:
            connection = self._idle.pop()
            if connection.is_reusable and self._now - connection.opened_at < _MAX_AGE_SECONDS:
                return connection
            connection.hang_up()
        return None

    async def _connect(self) -> Connection:
        try:
            async with asyncio.timeout(_CONNECT_TIMEOUT):
                _, connection = await asyncio.get_running_loop().create_connection(
                    partial(Connection, self._now), self._url.raw_host or "", self._url.port or 0, ssl=self.tls
                )
        except OSError as error:
            cause = getattr(error, "verify_message", None) or type(error).__name__
            raise UnavailableError(f"cannot connect to the engine ({cause})") from error
        if connection.transport.is_closing():
            raise UnavailableError("the engine closed the connection at once")
        return connection
