"""One API request from its headers to its log line: its id, its body, its deadline and how it ended."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from aiohttp import HttpVersion11, web
from aiohttp.http import HttpProcessingError

from seekgate.models.served import ModelRegistry, ServedModel
from seekgate.server.auth import ANYONE, Keys
from seekgate.settings.schema import Settings
from seekgate.telemetry.record import RequestRecord
from seekgate.transport.response_stream import ResponseStream
from seekgate_rewriters.apis.shared.base import Api, Writer, data_event
from seekgate_rewriters.errors import BadRequestError, RequestError, TooLargeError, UnavailableError

_REQUEST_ID = re.compile(r"[\w.:=/+-]{1,128}", re.ASCII)


class RequestContext:
    def __init__(self, request: web.BaseRequest, route: str, api: Api, settings: Settings, keys: Keys) -> None:
        self.request, self.api, self.settings, self._keys = request, api, settings, keys
        offered = request.headers.get("x-request-id", "")
        self.id = offered if _REQUEST_ID.fullmatch(offered) else os.urandom(16).hex()
        self.record = RequestRecord(self.id, route, request.headers)
        self.client = ANYONE
        self.stream: ResponseStream | None = None
        self.writer: Writer | None = None
        self.on_tick: Callable[[], None] | None = None
        self._deadline: asyncio.Timeout | None = None
        self._interruption: RequestError | None = None
        self._upload_seconds: int | None = None

    async def run(self, handler: Callable[["RequestContext"], Awaitable[web.StreamResponse]]) -> web.StreamResponse:
        try:
            async with asyncio.timeout(None) as self._deadline:
                return await handler(self)
        except TimeoutError as error:
            raise self._interruption or error from None
        finally:
            self._deadline = self.on_tick = None

    def route(self, models: ModelRegistry, name: str) -> ServedModel:
        model = models.route(name)
        self._keys.check_for_engine(self.request.headers, model.settings)
        self.record.model = model.name
        return model

    async def read_body(self) -> bytes:
        request, content, limit = self.request, self.request.content, self.settings.max_body_mib << 20
        chunks: list[bytes] = []
        size = self._upload_seconds = 0
        try:
            while size <= limit and (request.content_length or 0) <= limit:
                if content.at_eof():
                    return b"".join(chunks)
                chunks.append(await content.readany())
                size += len(chunks[-1])
        except (web.RequestPayloadError, HttpProcessingError):
            raise BadRequestError("the body does not match its Content-Encoding or Transfer-Encoding") from None
        finally:
            self._upload_seconds = None
        raise TooLargeError(f"the request is larger than {self.settings.max_body_mib} MiB")

    def invite_body(self) -> None:
        """curl asks before it sends a large body."""
        request = self.request
        asks = request.headers.get("Expect", "").lower() == "100-continue" and request.version >= HttpVersion11
        if asks and request.transport and not request.transport.is_closing():
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    def json(self, value: Any, status: int = 200) -> web.Response:
        headers = {"Content-Type": "application/json", "X-Request-Id": self.id}
        return web.Response(body=msgspec.json.encode(value), status=status, headers=headers)

    def open_stream(self, opening: bytes, content_type: str = "text/event-stream", status: int = 200) -> ResponseStream:
        self.stream = ResponseStream(self.request, self.id, status, content_type, opening)
        return self.stream

    async def fail(self, error: RequestError) -> web.StreamResponse:
        error, stream = self.api.reword(error), self.stream
        if stream and stream.has_started:
            if self.writer:
                return await stream.close(self.writer.fail(error))
            if stream.content_type.startswith("text/event-stream"):
                # A relayed stream may have broken off inside an event.
                return await stream.close(b"\n\n" + data_event(self.api.describe_error(error)))
            stream.abort()
            return stream.response
        response = self.json(self.api.describe_error(error), error.status)
        if isinstance(error, UnavailableError):
            response.headers["Retry-After"] = "1"
        return response

    def interrupt(self, error: RequestError) -> None:
        """Ends the request with `error`, wherever it is waiting."""
        if self._deadline and self._interruption is None:
            self._interruption = error
            self._deadline.reschedule(0)

    def release(self) -> None:
        if self.stream:
            self.stream.release()

    def tick(self) -> None:
        if self._upload_seconds is not None:
            self._upload_seconds += 1
            if self._upload_seconds > self.settings.idle_timeout:
                self.interrupt(BadRequestError("the request's body did not arrive in time"))
        if self.stream:
            self.stream.tick()
            if self.stream.stalled_seconds > self.settings.idle_timeout:
                self.stream.abort()
        if self.on_tick:
            self.on_tick()
