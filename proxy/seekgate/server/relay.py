"""`/v1/completions`: the engine answers, within the client's limits, and its tokens are counted."""

import math
import time
from functools import partial
from typing import Any

import msgspec
from aiohttp import web

from seekgate.engines.completions import Completions
from seekgate.engines.errors import translate_failure
from seekgate.engines.routes.route import EngineUsage
from seekgate.server.auth import Client
from seekgate.server.context import RequestContext
from seekgate.server.forwarded import engine_headers
from seekgate.server.offload import reading_size, run_sized
from seekgate.server.relay_usage import StreamUsageReader, UsageReader, WholeUsageReader
from seekgate.server.services import Services
from seekgate.telemetry.record import COMPLETIONS, EngineRequestRecord
from seekgate.transport.connection import ResponseHandler
from seekgate.transport.response_stream import ResponseStream
from seekgate_rewriters import Tokenizer
from seekgate_rewriters.apis.completions import CompletionHead, read_completion, read_head
from seekgate_rewriters.errors import BadRequestError, UnavailableError
from seekgate_rewriters.types.events import Usage

_MAX_FAILURE = 4096
# With these, a request could choose another adapter or get around its client's ceiling.
_WAYS_AROUND_LIMITS = ("n_predict", "max_completion_tokens", "n_cmpl", "lora", "lora_path")


async def relay_completions(context: RequestContext, services: Services) -> web.StreamResponse:
    record = context.record
    body = await context.read_body()
    head = await run_sized(reading_size(body), partial(read_head, body))
    served = context.route(services.models, head.model or "")
    record.operation = COMPLETIONS
    model = served.require()
    engine = model.engine
    record.engine = engine.kind.name
    read = partial(read_completion, body, head, model.profile.renderer, model.tokenizer, model.context_length)
    completion = await run_sized(len(body), read)
    choices = completion.prompts * max(head.n or 1, head.best_of or 1)
    context.admit(choices, completion.prompt_tokens)
    fields = _within_limits(completion.fields, head, context.client, engine) | {"model": engine.card.request_name}

    sent = EngineRequestRecord(None)
    services.telemetry.engine_request_began(record, sent)
    relay = _Relay(context, sent, head, model.tokenizer, completion.prompt_tokens)
    headers = engine_headers(context, sent.traceparent)
    try:
        await engine.backend.pool.send(relay, "/v1/completions", [msgspec.json.encode(fields)], headers)
    except UnavailableError:
        raise
    except BaseException:
        relay.record_usage()
        raise
    finally:
        sent.ended_at = time.monotonic()
    relay.record_usage()
    if relay.is_engines_fault:
        raise translate_failure(engine.kind, relay.status, bytes(relay.failure), 0)
    return await relay.finish()


def _within_limits(fields: dict[str, Any], head: CompletionHead, client: Client, engine: Completions) -> dict[str, Any]:
    if not client.name:
        return fields
    for name in _WAYS_AROUND_LIMITS:
        if name in fields:
            raise BadRequestError("a named client must use model, max_tokens and n instead", name)
    limited = {name: value for name, value in fields.items() if name != "priority"}
    # To llama.cpp, a negative limit means none.
    asked = head.max_tokens if head.max_tokens and head.max_tokens > 0 else None
    if client.max_tokens:
        limited["max_tokens"] = client.limit_tokens(asked)
    priority = client.limit_priority(None if head.priority is None else math.ceil(head.priority))
    return limited if priority is None else limited | engine.spell_option("priority", priority)


class _Relay(ResponseHandler):
    """Passes the engine's reply on as it is read."""

    def __init__(
        self,
        context: RequestContext,
        sent: EngineRequestRecord,
        head: CompletionHead,
        tokenizer: Tokenizer,
        prompt_tokens: int,
    ) -> None:
        super().__init__(context.settings.first_token_timeout)
        self.failure = bytearray()
        self._context = context
        self._sent = sent
        self._is_streamed = bool(head.stream)
        self._reader: UsageReader = StreamUsageReader(head.includes_usage) if head.stream else WholeUsageReader()
        self._tokenizer = tokenizer
        self._prompt_tokens = prompt_tokens

    @property
    def is_engines_fault(self) -> bool:
        """Passed on, such a status would read as the proxy's own failure, or as a refusal of the client's key."""
        return self.status in (401, 403) or not (self.status == 200 or 400 <= self.status < 500)

    def receive(self, data: bytes) -> None:
        if self.is_engines_fault:
            self.failure += data[: _MAX_FAILURE - len(self.failure)]
            return
        if self._is_streamed and self._sent.first_event_at is None:
            self._sent.first_event_at = time.monotonic()
        self.seconds_left = self._context.settings.idle_timeout
        self._stream().write(self._reader.feed(data), self)

    async def finish(self) -> web.StreamResponse:
        return await self._stream().close(self._reader.finish())

    def record_usage(self) -> None:
        """Where the engine gave no usage, the proxy's own counts stand in. A refused request used nothing."""
        if self.status and self.status != 200:
            return
        given = self._reader.usage() or EngineUsage()
        output = given.completion_tokens
        if output is None:
            output = len(self._tokenizer.encode_output(self._reader.output.decode()))
        cached = given.prompt_tokens_details.cached_tokens if given.prompt_tokens_details else None
        record = self._context.record
        record.usage = Usage(max(given.prompt_tokens or self._prompt_tokens, 0), max(cached or 0, 0), max(output, 0))
        record.cached_is_known = cached is not None

    def _stream(self) -> ResponseStream:
        content_type = self.content_type.decode("ascii", "ignore") or "application/json"
        return self._context.stream or self._context.open_stream(content_type, self.status)
