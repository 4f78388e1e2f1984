"""`/v1/completions`, passed through with only the model's name changed."""

import msgspec
from aiohttp import web

from seekgate.engines.errors import translate_failure
from seekgate.server.context import RequestContext
from seekgate.server.forwarded import engine_headers
from seekgate.server.offload import reading_size, run_sized
from seekgate.server.services import Services
from seekgate.transport.pool import ResponseHandler
from seekgate.transport.response_stream import ResponseStream
from seekgate_rewriters import jsontext
from seekgate_rewriters.errors import BadRequestError

_MAX_FAILURE = 4096
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])


class _Routing(msgspec.Struct):
    model: str | None = None


_ROUTING = msgspec.json.Decoder(_Routing)


class _Relay(ResponseHandler):
    def __init__(self, context: RequestContext) -> None:
        super().__init__(context.settings.first_token_timeout)
        self.failure = bytearray()
        self._context = context

    @property
    def is_engines_fault(self) -> bool:
        """Passed on, such a status would read as the proxy's own failure, or as a refusal of the client's key."""
        return self.status in (401, 403) or not (self.status == 200 or 400 <= self.status < 500)

    def stream(self) -> ResponseStream:
        content_type = self.content_type.decode("ascii", "ignore") or "application/json"
        return self._context.stream or self._context.open_stream(b"", content_type, self.status)

    def receive(self, data: bytes) -> None:
        if self.is_engines_fault:
            self.failure += data[: _MAX_FAILURE - len(self.failure)]
        else:
            self.seconds_left = self._context.settings.idle_timeout
            self.stream().write(data, self)


def _rename(body: bytes, model: str) -> bytes:
    renamed = msgspec.json.encode(jsontext.read_body(_FIELDS, body) | {"model": model})
    try:
        renamed.decode()  # raw fields are not checked, and an engine may answer them with a 500
    except UnicodeDecodeError:
        raise BadRequestError("the text is not valid UTF-8") from None
    return renamed


async def relay_completions(context: RequestContext, services: Services) -> web.StreamResponse:
    body = await context.read_body()
    size = reading_size(body)
    routing = await run_sized(size, lambda: jsontext.read_body(_ROUTING, body))
    engine = context.route(services.models, routing.model or "").require().engine
    renamed = await run_sized(size, lambda: _rename(body, engine.card.model))
    relay = _Relay(context)
    await engine.backend.pool.send(
        relay, "/v1/completions", [renamed], engine_headers(context.request, context.id, None)
    )
    if relay.is_engines_fault:
        raise translate_failure(engine.kind, relay.status, bytes(relay.failure), 0)
    return await relay.stream().close(b"")
