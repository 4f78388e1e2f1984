"""Answers one request: runs each choice's segments on the engine, and writes the events as they come."""

import asyncio
import time
from dataclasses import dataclass
from functools import partial

from aiohttp import web

from seekgate.engines.logprobs import EngineLogprobs
from seekgate.engines.stream import CompletionStream
from seekgate.models.discovery import LoadedModel
from seekgate.server.context import RequestContext
from seekgate.server.offload import run_sized
from seekgate.telemetry.metrics import OperationMetrics
from seekgate_rewriters import EncodedPrompt, Generation, ResponseAccumulator
from seekgate_rewriters.generation.segment import Segment
from seekgate_rewriters.prompt.plan import Plan
from seekgate_rewriters.types.events import Event, Usage


@dataclass(slots=True)
class PreparedRequest:
    model_name: str
    loaded: LoadedModel
    plan: Plan
    encoded: EncodedPrompt


class GenerationHandler:
    def __init__(self, context: RequestContext, prepared: PreparedRequest, metrics: OperationMetrics) -> None:
        plan, loaded = prepared.plan, prepared.loaded
        request = plan.request
        self._context, self._metrics, self._loaded, self._plan = context, metrics, loaded, plan
        self._alternatives = request.logprobs
        self._generations = [Generation(plan, prepared.encoded) for _ in range(request.choices)]
        name, input_tokens = prepared.model_name, prepared.encoded.first.length
        self._writer = context.writer = context.api.writer(
            request, name, input_tokens, context.settings.reasoning_field
        )
        self._stream = context.open_stream(self._writer.start()) if request.stream else None
        self._accumulators = [] if request.stream else [ResponseAccumulator() for _ in self._generations]
        self._first_event_at: float | None = None

    async def run(self) -> web.StreamResponse:
        self._context.on_tick = self._keep_alive
        if self._plan.request.schema:
            await self._loaded.engine.require_constraints(self._loaded.probe)
        await (self._generate(0) if len(self._generations) == 1 else self._generate_all())
        self._context.on_tick = None
        usage = self._account()
        if self._stream:
            return await self._stream.close(self._writer.end(usage))
        return self._context.json(self._writer.whole(self._accumulators, usage))

    async def _generate_all(self) -> None:
        async def generate(choice: int) -> None:
            await self._generate(choice)
            self._flush()

        try:
            async with asyncio.TaskGroup() as choices:
                for choice in range(len(self._generations)):
                    choices.create_task(generate(choice))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _generate(self, choice: int) -> None:
        generation, engine = self._generations[choice], self._loaded.engine
        options = self._plan.options
        if "seed" in options:
            options = options | {"seed": options["seed"] ^ choice}
        if self._alternatives is not None:
            options = options | {"logprobs": self._alternatives}
        fields, headers = engine.translate(options), self._context.engine_headers()
        segments, prefix, written = generation.segments(), sum(map(len, self._plan.opening)), 0
        # Moving to the next segment tokenizes the answer so far.
        while segment := await run_sized(prefix + written, partial(next, segments, None)):
            if written:
                self._flush()
            completion = await engine.complete(
                segment.prompt,
                fields | {"max_tokens": segment.max_tokens} | ({"stop": [segment.stop]} if segment.stop else {}),
                partial(self._on_text, choice, segment),
                segment.schema,
                headers,
            )
            if completion.resent:
                self._metrics.retries.inc()
            cut_short = completion.finish_reason == "length"
            self._send(choice, segment.finish(cut_short, completion.output_tokens, completion.cached_tokens))
            written += sum(map(len, segment.output))
        self._send(choice, [generation.finish])

    def _on_text(
        self, choice: int, segment: Segment, source: CompletionStream, text: str, logprobs: list[EngineLogprobs]
    ) -> None:
        is_first = self._first_event_at is None
        if is_first:
            self._first_event_at = time.monotonic()
        if self._alternatives is None:
            events = segment.feed(text)
        else:
            events = segment.feed_tokens(
                text, [token for group in logprobs for token in group.read(self._alternatives)]
            )
        if events or is_first:
            self._send(choice, events, source)
        if segment.halted:
            source.stop()

    def _send(self, choice: int, events: list[Event], source: CompletionStream | None = None) -> None:
        """Once the engine has finished, events are held for what follows: the end of the reply, or a `_flush`."""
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

    def _account(self) -> Usage:
        """The usage that the client is told, which is also what the counters get."""
        each = [generation.usage for generation in self._generations]
        usage = Usage(each[0].input, each[0].cached, sum(u.output for u in each), sum(u.reasoning for u in each))
        metrics = self._metrics
        metrics.count_usage(usage)
        for generation in self._generations:
            metrics.finishes[generation.finish.reason].inc()
            for outcome in generation.calls:
                metrics.tool_calls[outcome].inc()
        if self._first_event_at is not None:
            metrics.first_token.observe(self._first_event_at - self._context.started)
            if (longest := max(u.output for u in each)) > 1:
                metrics.per_token.observe((time.monotonic() - self._first_event_at) / (longest - 1))
        self._context.facts |= {
            "finish": self._generations[0].finish.reason,
            "input_tokens": usage.input,
            "cached_tokens": usage.cached,
            "output_tokens": usage.output,
            "reasoning_tokens": usage.reasoning,
        }
        return usage
