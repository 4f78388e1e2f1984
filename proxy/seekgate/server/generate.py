"""Answers one request: runs each choice's legs on the engine, and writes the events as they come."""

import asyncio
import time
from dataclasses import dataclass
from functools import partial

from aiohttp import web

from seekgate.engines.logprobs import EngineLogprobs
from seekgate.engines.stream import Completion
from seekgate.models.discovery import Discovered
from seekgate.server.context import Visit
from seekgate.server.offload import run_sized
from seekgate.telemetry.metrics import OperationMetrics
from seekgate_rewriters import Generation, Prompter, Transcript
from seekgate_rewriters.generation.segment import Leg
from seekgate_rewriters.prompt.plan import Plan
from seekgate_rewriters.types.events import Event, Usage


@dataclass(slots=True)
class Prepared:
    model_name: str
    discovered: Discovered
    plan: Plan
    prompter: Prompter


class Exchange:
    def __init__(self, visit: Visit, prepared: Prepared, metrics: OperationMetrics) -> None:
        plan, discovered = prepared.plan, prepared.discovered
        request = plan.request
        self._visit, self._metrics, self._discovered, self._plan = visit, metrics, discovered, plan
        self._alternatives = request.logprobs
        self._generations = [Generation(plan, prepared.prompter) for _ in range(request.choices)]
        name, input_tokens = prepared.model_name, prepared.prompter.first.length
        self._writer = visit.writer = visit.api.writer(request, name, input_tokens, visit.settings.reasoning_field)
        self._outlet = visit.stream(self._writer.start()) if request.stream else None
        self._transcripts = [] if request.stream else [Transcript() for _ in self._generations]
        self._first_event_at: float | None = None

    async def run(self) -> web.StreamResponse:
        self._visit.on_tick = self._keep_alive
        if self._plan.request.schema:
            await self._discovered.engine.require_constraints(self._discovered.probe)
        await (self._generate(0) if len(self._generations) == 1 else self._generate_all())
        self._visit.on_tick = None
        usage = self._account()
        if self._outlet:
            return await self._outlet.close(self._writer.end(usage))
        return self._visit.json(self._writer.whole(self._transcripts, usage))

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
        generation, engine = self._generations[choice], self._discovered.engine
        options = self._plan.options
        if "seed" in options:
            options = options | {"seed": options["seed"] ^ choice}
        if self._alternatives is not None:
            options = options | {"logprobs": self._alternatives}
        fields, headers = engine.translate(options), self._visit.engine_headers()
        legs, prefix, written = generation.legs(), sum(map(len, self._plan.opening)), 0
        # Moving to the next leg tokenizes the answer so far.
        while leg := await run_sized(prefix + written, partial(next, legs, None)):
            if written:
                self._flush()
            completion = await engine.complete(
                leg.prompt,
                fields | {"max_tokens": leg.max_tokens} | ({"stop": [leg.stop]} if leg.stop else {}),
                partial(self._on_text, choice, leg),
                leg.schema,
                headers,
            )
            if completion.resent:
                self._metrics.retries.inc()
            cut_short = completion.finish_reason == "length"
            self._send(choice, leg.finish(cut_short, completion.output_tokens, completion.cached_tokens))
            written += sum(map(len, leg.output))
        self._send(choice, [generation.finish])

    def _on_text(self, choice: int, leg: Leg, source: Completion, text: str, logprobs: list[EngineLogprobs]) -> None:
        is_first = self._first_event_at is None
        if is_first:
            self._first_event_at = time.monotonic()
        if self._alternatives is None:
            events = leg.feed(text)
        else:
            events = leg.feed_tokens(text, [token for group in logprobs for token in group.read(self._alternatives)])
        if events or is_first:
            self._send(choice, events, source)
        if leg.halted:
            source.stop()

    def _send(self, choice: int, events: list[Event], source: Completion | None = None) -> None:
        """Once the engine has finished, events are held for what follows: the end of the reply, or a `_flush`."""
        if not self._outlet:
            self._transcripts[choice].add(events)
        elif source and not source.is_done:
            self._outlet.write(self._writer.write(choice, events), source)
        else:
            self._outlet.hold(self._writer.write(choice, events))

    def _flush(self) -> None:
        if self._outlet:
            self._outlet.write(b"")

    def _keep_alive(self) -> None:
        outlet = self._outlet
        if outlet and outlet.quiet_seconds > self._visit.settings.keep_alive_interval and not outlet.stalled_seconds:
            outlet.write(self._writer.keep_alive())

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
            metrics.first_token.observe(self._first_event_at - self._visit.started)
            if (longest := max(u.output for u in each)) > 1:
                metrics.per_token.observe((time.monotonic() - self._first_event_at) / (longest - 1))
        self._visit.facts |= {
            "finish": self._generations[0].finish.reason,
            "input_tokens": usage.input,
            "cached_tokens": usage.cached,
            "output_tokens": usage.output,
            "reasoning_tokens": usage.reasoning,
        }
        return usage
