"""Answers one request: runs each choice's segments on the engine, and writes the events as they come."""

import asyncio
import time
from functools import partial

from aiohttp import web

from seekgate.engines.errors import TooManyImagesError
from seekgate.engines.stream import CompletionStream
from seekgate.server.context import RequestContext
from seekgate.server.forwarded import engine_headers
from seekgate.server.offload import end_of_stage, run_sized
from seekgate.server.prepare import PreparedRequest, RoutedRequest, encode_request, read_request
from seekgate.server.services import Services
from seekgate.telemetry.record import EngineRequestRecord, RequestRecord
from seekgate_rewriters import Generation, ResponseAccumulator
from seekgate_rewriters.apis.shared.base import Reply
from seekgate_rewriters.constraints.strict import uncompiled_size
from seekgate_rewriters.errors import BadRequestError, ImageRefusedError, RequestError, UnavailableError
from seekgate_rewriters.generation.segment import Segment
from seekgate_rewriters.types.engine import EngineOutput
from seekgate_rewriters.types.events import Event, Finish, Usage


async def generate(context: RequestContext, services: Services) -> web.StreamResponse:
    routed = await read_request(context, services, generates=True)
    while True:
        try:
            return await _answer(context, services, routed)
        except ImageRefusedError as refusal:
            sent = len(context.record.prompt.images) if context.record.prompt else 0
            if context.http.has_started or not sent:
                raise
            # The agent would send the same images with every turn, so a refusal would end its conversation for good.
            limit = refusal.limit if isinstance(refusal, TooManyImagesError) and refusal.limit < sent else 0
            routed = routed.with_image_limit(limit)


async def _answer(context: RequestContext, services: Services, routed: RoutedRequest) -> web.StreamResponse:
    await end_of_stage()
    prepared = await encode_request(context, routed, services.cache)
    await end_of_stage()
    plan = prepared.plan
    request = plan.request
    engine = routed.model.engine
    context.admit(request.choices, prepared.encoded.first.length)
    if "min_tokens" in plan.options:
        # Only a later segment may carry it, and a refusal must come before any output.
        engine.translate(plan.options)
    if constraint := request.answer_constraint:
        await engine.require_constraint(constraint)
    # A generation compiles the schemas of strict tools that it has not seen.
    generations = await run_sized(
        uncompiled_size(request.tools),
        lambda: [Generation(plan, prepared.encoded, choice) for choice in range(request.choices)],
    )
    return await GenerationHandler(context, services, routed, prepared, generations).run()


class GenerationHandler:
    """Carries one request's choices between the engine and the client."""

    def __init__(
        self,
        context: RequestContext,
        services: Services,
        routed: RoutedRequest,
        prepared: PreparedRequest,
        generations: list[Generation],
    ) -> None:
        plan = prepared.plan
        self._context = context
        self._telemetry = services.telemetry
        self._engine = routed.model.engine
        self._storage = routed.storage
        self._plan = plan
        self._written = 0
        """The bytes of all the finished segments."""
        self._prefill_only = plan.request.prefill_only
        self._generations = generations
        context.record.generations = generations
        reply = Reply(plan, prepared.model_name, prepared.encoded.first.length, context.settings.reasoning_field)
        self._writer = context.api.writer(reply)
        self._stream = context.open_events(self._writer) if plan.request.stream else None
        self._accumulators = (
            self._writer.streamed_choices() if self._stream else [ResponseAccumulator() for _ in generations]
        )

    async def run(self) -> web.StreamResponse:
        try:
            await (self._generate(0) if len(self._generations) == 1 else self._generate_all())
        except BaseException as error:
            if _reached_the_engine(self._context.record, error):
                self._record_usage()
            raise
        usage = self._record_usage()
        await self._storage.save(self._writer, self._accumulators, self._generations, usage)
        if self._plan.request.logprobs is not None or len(self._generations) > 1:
            return await self._finish_in_pieces(usage)
        if self._stream:
            return await self._stream.close(self._writer.end(usage))
        return self._context.json(self._writer.whole(self._accumulators, usage))

    async def _finish_in_pieces(self, usage: Usage) -> web.StreamResponse:
        """Log probabilities, or many choices, can make a reply hundreds of megabytes long."""
        if self._stream is None:
            return await self._context.json_in_pieces(self._writer.whole_in_pieces(self._accumulators, usage))
        await self._stream.write_pieces(self._writer.end_in_pieces(usage))
        return await self._stream.close(b"")

    async def _generate_all(self) -> None:
        async def generate_and_flush(choice: int) -> None:
            await self._generate(choice)
            self._flush()

        try:
            async with asyncio.TaskGroup() as choices:
                for choice in range(len(self._generations)):
                    choices.create_task(generate_and_flush(choice))
                    # Each sends the whole prompt, so they start in separate turns of the event loop.
                    await asyncio.sleep(0)
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _generate(self, choice: int) -> None:
        generation = self._generations[choice]
        next_segment = partial(next, generation.segments(), None)
        prefix_size = sum(map(len, self._plan.opening))
        # Moving to the next segment tokenizes the answer so far.
        while segment := await run_sized(prefix_size + self._written, next_segment):
            if self._written:
                self._flush()
            await self._run_segment(choice, segment)
            self._written += segment.output_bytes
        self._send(choice, [generation.finish])

    async def _run_segment(self, choice: int, segment: Segment) -> None:
        context = self._context
        sent = EngineRequestRecord(segment, choice)
        self._telemetry.engine_request_began(context.record, sent)
        headers = engine_headers(context, sent.traceparent)
        try:
            completion = await self._engine.complete(segment.request, partial(self._on_output, sent, segment), headers)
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
        if output.logprobs:
            self._context.keep_logprobs(sum([choice.logprob_bytes for choice in self._accumulators]))
        if segment.halted:
            source.stop()

    def _send(self, choice: int, events: list[Event], source: CompletionStream | None = None) -> None:
        """Once the engine has finished, events are held for what follows: the end of the reply, or a `_flush`."""
        if self._prefill_only:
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

    def _record_usage(self) -> Usage:
        """The prompt counts once, and every choice's output."""
        first, *others = self._generations
        usage = first.usage
        for other in others:
            more = other.usage
            usage = Usage(usage.input, usage.cached, usage.output + more.output, usage.reasoning + more.reasoning)
        record = self._context.record
        record.usage = usage
        record.cached_is_known = first.cached_tokens is not None
        return usage


def _reached_the_engine(record: RequestRecord, error: BaseException) -> bool:
    """Whether the engine worked on a request that ended with `error`. One that is still prefilling is at work."""
    if record.first_event_at is not None:
        return True
    if not record.engine_requests or isinstance(error, BadRequestError | UnavailableError):
        return False
    was_refused = isinstance(error, RequestError) and error.engine_status is not None
    return not was_refused
