"""One HTTP/1.1 connection to an engine, which hands the response's body to a callback as it is read.

A client that is awaited wakes a task for every token, which costs more than all the parsing.
"""

import asyncio
import contextlib
import socket
import sys
from collections.abc import Sequence
from typing import Literal, cast

import httptools

from seekgate_rewriters.errors import EngineError

Buffers = Sequence[bytes | memoryview]

# idle                 nothing is asked, and a request may be sent
# waiting              a request was sent, and no byte has come back
# reading_until_close  the response has begun, and has stated no length, so closing the connection ends it
# reading_to_length    the response has stated its length, or comes in chunks
# spent                the response is complete, and the engine takes no more requests here
ConnectionState = Literal["idle", "waiting", "reading_until_close", "reading_to_length", "spent"]


class ResponseHandler:
    """One request's end of a connection. Subclasses take the response in `receive`, and may raise from it."""

    status = 0
    content_type = b""
    resent = False
    """The first connection closed without an answer, so the request went out again."""
    acks_may_wait = False
    """More small writes will follow, from a sender that does not hold one back until the last is acknowledged."""
    connection: Connection | None = None

    def __init__(self, timeout: float) -> None:
        self.seconds_left = timeout
        """The pool counts this down, and ends the request when it runs out. `receive` may reset it."""

    def receive(self, data: bytes) -> None:
        raise NotImplementedError

    def pause(self) -> None:
        if self.connection:
            self.connection.transport.pause_reading()

    def resume(self) -> None:
        if self.connection:
            self.connection.transport.resume_reading()


class UnansweredError(EngineError):
    """The connection closed without a byte of response, so the request can be sent again."""


class Connection(asyncio.Protocol):
    """Carries one request at a time. The `on_` methods are called by the HTTP parser."""

    def __init__(self, opened_at: int) -> None:
        self.opened_at = opened_at
        self.idle_since = opened_at
        self.state: ConnectionState = "idle"
        self.handler: ResponseHandler | None = None
        self._loop = asyncio.get_running_loop()
        self._body: list[bytes] = []
        # Not a method, which would cost a Python call for each token.
        self.on_body = self._body.append
        self._parser = httptools.HttpResponseParser(self)

    @property
    def is_reusable(self) -> bool:
        # An engine that answered before it had read the whole request has the rest still to read.
        return self.state == "idle" and not self.transport.is_closing() and not self.transport.get_write_buffer_size()

    def start(self, handler: ResponseHandler, request: Buffers) -> asyncio.Future[None]:
        self.state = "waiting"
        self.handler = handler
        handler.connection = self
        self._done: asyncio.Future[None] = self._loop.create_future()
        self.transport.writelines(request)
        return self._done

    def end(self, error: BaseException | None = None) -> None:
        """Ends the handler. The rest of the response, if any, is read and dropped."""
        if self.handler is None:
            return
        self.handler.connection = None
        self.handler = None
        if self._done.cancelled():
            return
        if error:
            self._done.set_exception(error)
        else:
            self._done.set_result(None)

    def hang_up(self, error: BaseException | None = None) -> None:
        """Ends the handler and the connection, which is what stops an engine."""
        self.end(error)
        self.transport.abort()

    def delay_acks(self) -> None:
        """Turns on delayed acknowledgements until the next silence. Linux would answer each token with a packet."""
        if sys.platform == "linux" and not self.transport.is_closing():
            with contextlib.suppress(OSError):  # sandboxed kernels may lack the option
                self.transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 0)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        if self.state == "waiting":
            self.end(UnansweredError("the engine closed the connection without an answer"))
        elif self.state == "reading_until_close" and self.handler and self.handler.status and exc is None:
            self.end()
        else:
            self.end(EngineError("the engine closed the connection before its answer was complete"))
        del self._parser  # it refers back to this object

    def data_received(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
            if self._body:
                body = b"".join(self._body)
                self._body.clear()
                if self.handler is not None:
                    self.handler.receive(body)
        except httptools.HttpParserError, httptools.HttpParserUpgrade:
            self.hang_up(EngineError("the engine's answer is not valid HTTP"))
        except Exception as error:  # belongs to whoever awaits the handler
            self.hang_up(error)
        if self.state in ("idle", "spent"):
            self.end()

    def on_message_begin(self) -> None:
        if self.state == "idle":
            # Nothing was asked, so it must not become the answer to the next request.
            self.hang_up()
        self.state = "reading_until_close"

    def on_header(self, name: bytes, value: bytes) -> None:
        name = name.lower()
        if name in (b"content-length", b"transfer-encoding"):
            self.state = "reading_to_length"
        elif name == b"content-type" and self.handler:
            self.handler.content_type = value

    def on_headers_complete(self) -> None:
        if self.handler:
            self.handler.status = self._parser.get_status_code()

    def on_message_complete(self) -> None:
        is_interim = self._parser.get_status_code() < 200
        if not is_interim:
            self.state = "idle" if self._parser.should_keep_alive() else "spent"
