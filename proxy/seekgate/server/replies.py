"""The ways to answer a request: whole JSON, a stream, or an error in the shape that fits what has been sent."""

from collections.abc import Iterable
from typing import Any

from aiohttp import web

from seekgate.transport.response import ResponseWriter
from seekgate.transport.response_stream import ResponseStream
from seekgate_rewriters.apis.shared.base import Api, Writer, data_event, to_json
from seekgate_rewriters.errors import (
    EngineSetupError,
    RequestError,
    TooManyRequestsError,
    UnavailableError,
    WrongMethodError,
)

_EVENT_STREAM = "text/event-stream"
_JSON = "application/json"


class MethodNotAllowedError(WrongMethodError):
    """The route exists, but takes other methods."""

    def __init__(self, methods: Iterable[str]) -> None:
        self.allowed = ", ".join(sorted(methods))
        super().__init__(f"this route takes {self.allowed}")


class Replier:
    """Answers one request in its API's terms."""

    def __init__(self, api: Api, http: ResponseWriter) -> None:
        self.api = api
        self.http = http
        self.stream: ResponseStream | None = None
        self._events: Writer | None = None

    def json(self, value: Any, status: int = 200, headers: str = "") -> web.StreamResponse:
        return self.http.send(status, to_json(value), f"Content-Type: {_JSON}\r\n{headers}")

    async def json_in_pieces(self, pieces: Iterable[bytes]) -> web.StreamResponse:
        """For a reply so large that making it at once would hold up other requests."""
        stream = self.open_stream(_JSON)
        await stream.write_pieces(pieces)
        return await stream.close(b"")

    def open_events(self, writer: Writer) -> ResponseStream:
        """A stream that begins with the writer's `start`, and gets its keep-alives and its error from it."""
        stream = self.open_stream(_EVENT_STREAM)
        stream.hold(writer.start())
        self._events = writer
        return stream

    def open_stream(self, content_type: str, status: int = 200) -> ResponseStream:
        self.stream = ResponseStream(self.http, status, content_type)
        return self.stream

    async def fail(self, error: RequestError) -> web.StreamResponse:
        stream = self.stream
        if not self.http.has_started:
            self.stream = None
            self.http.ignore_unread_body()
            return self.json(self.api.error_body(error), error.status, _advice(error))
        if stream and not stream.is_ending:
            if self._events:
                return await stream.close(self._events.fail(error))
            if stream.content_type.startswith(_EVENT_STREAM):
                # A relayed stream may have broken off inside an event.
                return await stream.close(b"\n\n" + data_event(self.api.error_body(error)))
        # Only a broken connection can tell the client that this body is not whole.
        self.http.transport.abort()
        return self.http.result(error.status)

    def _keep_alive(self, interval: float) -> None:
        stream = self.stream
        if stream is None or self._events is None or stream.is_ending:
            return
        stream.tick()
        if stream.quiet_seconds > interval and not self.http.stalled_seconds:
            stream.write(self._events.keep_alive())


def _advice(error: RequestError) -> str:
    """The headers that tell a client what to do next."""
    if isinstance(error, MethodNotAllowedError):
        return f"Allow: {error.allowed}\r\n"
    if isinstance(error, UnavailableError | TooManyRequestsError):
        return "Retry-After: 1\r\n"
    # OpenAI's and Anthropic's SDKs retry any 502 unless they are told this.
    return "X-Should-Retry: false\r\n" if isinstance(error, EngineSetupError) else ""
