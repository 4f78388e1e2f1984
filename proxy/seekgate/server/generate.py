"""Answers one request: runs each choice's segments on the engine, and writes the events as they come."""

import asyncio
import time
from functools import partial

from aiohttp import web

from seekgate.engines.stream import CompletionStream
from seekgate.server.context import RequestContext
from seekgate.server.forwarded import engine_headers
from seekgate.server.offload import run_sized
from seekgate.server.prepare import PreparedRequest, prepare
from seekgate.server.services import Services
from seekgate.telemetry.record import EngineRequestRecord
from seekgate_rewriters import Generation, ResponseAccumulator
from seekgate_rewriters.apis.shared.base import Reply
from seekgate_rewriters.generation.segment import Segment
from seekgate_rewriters.types.engine import EngineOutput
from seekgate_rewriters.types.events import Event, Finish, Usage


async def generate(context: RequestContext, services: Services) -> web.StreamResponse:
    prepared = await prepare(context, services, generates=True)
    return await GenerationHandler(context, services, prepared).run()


class GenerationHandler:
    """Carries one request's choices between the engine and the client."""

    def __init__(self, context: RequestContext, services: Services, prepared: PreparedRequest) -> None:
        plan = prepared.plan
        request = plan.request
        self._context = context
        self._services = services
        self._model = prepared.model
        self._plan = plan
        self._generations = [Generation(plan, prepared.encoded, choice) for choice in range(request.choices)]
        context.record.generations = self._generations
        reply = Reply(plan, prepared.model_name, prepared.encoded.first.length, context.settings.reasoning_field)
        self._writer = context.api.writer(reply)
        context.writer = self._writer
        self._stream = context.open_stream(self._writer.start()) if request.stream else None
        self._accumulators = [] if request.stream else [ResponseAccumulator() for _ in self._generations]

    async def run(self) -> web.StreamResponse:
        self._context.on_tick = self._keep_alive
        if self._plan.request.schema:
            await self._model.engine.require_constraints(self._model.probe)
        try:
            await (self._generate(0) if len(self._generations) == 1 else self._generate_all())
        finally:
            usage = self._record_usage()
        self._context.on_tick = None
        if self._stream:
            return await self._stream.close(self._writer.end(usage))
        return self._context.json(self._writer.whole(self._accumulators, usage))

    async def _generate_all(self) -> None:
        async def generate_and_flush(choice: int) -> None:
            await self._generate(choice)
            self._flush()

        try:
            async with asyncio.TaskGroup() as choices:
                for choice in range(len(self._generations)):
                    choices.create_task(generate_and_flush(choice))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _generate(self, choice: int) -> None:
        generation = self._generations[choice]
        segments = generation.segments()
        prefix_size = sum(map(len, self._plan.opening))
        written = 0
        # Moving to the next segment tokenizes the answer so far.
        while segment := await run_sized(prefix_size + written, partial(next, segments, None)):
            if written:
                self._flush()
            await self._run_segment(choice, segment)
            written += sum(map(len, segment.output))
        self._send(choice, [generation.finish])

    async def _run_segment(self, choice: int, segment: Segment) -> None:
        context = self._context
        sent = EngineRequestRecord(segment, choice)
        self._services.telemetry.engine_request_began(context.record, sent)
        headers = engine_headers(context.request, context.id, sent.traceparent)
        try:
            completion = await self._model.engine.complete(
                segment.request, partial(self._on_output, sent, segment), headers
            )
        finally:
            sent.ended_at = time.monotonic()
        sent.was_resent = completion.resent
        sent.constraint_was_dropped = completion.constraint_was_dropped
        self._send(choice, segment.finish(completion.end))

    def _on_output(
        self, sent: EngineRequestRecord, segment: Segment, source: CompletionStream, output: EngineOutput
    ) -> None:
        is_first = sent.first_event_at is None
        if is_first:
            sent.first_event_at = time.monotonic()
        events = segment.feed(output)
        if events or is_first:
            self._send(sent.choice, events, source)
        if segment.halted:
            source.stop()

    def _send(self, choice: int, events: list[Event], source: CompletionStream | None = None) -> None:
        """Once the engine has finished, events are held for what follows: the end of the reply, or a `_flush`."""
        if self._plan.request.prefill_only:
            events = [Finish("length") for event in events if type(event) is Finish]
        if not self._stream:
            self._accumulators[choice].add(events)
        elif source and not source.is_done:
            self._stream.write(self._writer.write(choice, events), source)
        else:
            self._stream.hold(self._writer.write(choice, events))

    def _flush(self) -> None:
        if self._stream:
            self._stream.write(b"")

    def _keep_alive(self) -> None:
        stream = self._stream
        if stream and stream.quiet_seconds > self._context.settings.keep_alive_interval and not stream.stalled_seconds:
            stream.write(self._writer.keep_alive())

    def _record_usage(self) -> Usage:
        """The prompt counts once, and every choice's output."""
        each = [generation.usage for generation in self._generations]
        output = sum([usage.output for usage in each])
        reasoning = sum([usage.reasoning for usage in each])
        usage = Usage(each[0].input, each[0].cached, output, reasoning)
        record = self._context.record
        # An engine that refused the request, or could not be reached, has done nothing.
        if record.first_event_at is not None:
            record.usage = usage
            record.cached_is_known = self._generations[0].cached_tokens is not None
        return usage
