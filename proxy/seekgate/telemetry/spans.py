"""OpenTelemetry spans: one for each request, and under it one for each engine request.

The SDK reads its standard variables itself. This module is imported only when they name a receiver.
"""

import time
from dataclasses import dataclass, field
from typing import Any

import msgspec
from opentelemetry import propagate, trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from seekgate.telemetry.record import COMPLETIONS, EngineRequestRecord, RequestRecord
from seekgate.telemetry.summary import Summary

# The fields of a summary that the conventions have a name for. The others go under `seekgate.`.
_CONVENTIONAL_NAMES = {
    "route": "http.route",
    "status": "http.response.status_code",
    "error": "error.type",
    "model": "gen_ai.request.model",
    "conversation": "gen_ai.conversation.id",
    "input_tokens": "gen_ai.usage.input_tokens",
    "cached_tokens": "gen_ai.usage.cache_read.input_tokens",
    "output_tokens": "gen_ai.usage.output_tokens",
    "reasoning_tokens": "gen_ai.usage.reasoning.output_tokens",
}
_ONLY_FOR_THE_LOG = ("time", "level", "event", "ms", "trace_id")
_SAMPLING_OPTIONS = ("temperature", "top_p", "top_k", "frequency_penalty", "presence_penalty", "seed")
_TEXT_COMPLETION = "text_completion"


@dataclass(slots=True)
class _OpenSpans:
    request: Span
    engine_requests: list[Span] = field(default_factory=list)


class Spans:
    """Follows each request with spans, which the SDK exports from a thread of its own."""

    def __init__(self) -> None:
        resource = Resource.create({SERVICE_NAME: "seekgate"}).merge(OTELResourceDetector().detect())
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer: Tracer = self._provider.get_tracer("seekgate")
        self._open: dict[RequestRecord, _OpenSpans] = {}

    def begin_request(self, record: RequestRecord) -> str | None:
        """Returns the span's `traceparent`."""
        span = self._tracer.start_span(record.route, propagate.extract(record.headers), SpanKind.SERVER)
        self._open[record] = _OpenSpans(span)
        return _traceparent(span)

    def begin_engine_request(self, record: RequestRecord) -> str | None:
        """Returns the span's `traceparent`, which makes it the parent of the engine's own span."""
        spans = self._open[record]
        parent = trace.set_span_in_context(spans.request)
        span = self._tracer.start_span(f"{_TEXT_COMPLETION} {record.model}", parent, SpanKind.CLIENT)
        spans.engine_requests.append(span)
        return _traceparent(span)

    def end_request(self, record: RequestRecord, summary: Summary) -> None:
        spans = self._open.pop(record)
        if not spans.request.is_recording():
            return
        for span, sent in zip(spans.engine_requests, record.engine_requests, strict=True):
            span.set_attributes(_engine_request_attributes(record, sent))
            if record.error and sent is record.engine_requests[-1]:
                span.set_attribute("error.type", record.error.kind)
                span.set_status(StatusCode.ERROR)
            span.end(_nanoseconds(sent.ended_at or record.ended_at))
        attributes = {
            _CONVENTIONAL_NAMES.get(name, f"seekgate.{name}"): value
            for name, value in msgspec.to_builtins(summary).items()
            if name not in _ONLY_FOR_THE_LOG
        }
        if record.operation:
            attributes |= _generation_attributes(record)
            spans.request.update_name(f"{attributes['gen_ai.operation.name']} {record.model}")
        spans.request.set_attributes(attributes)
        # By the conventions, a client's own mistake is no error of the server's span.
        if record.error and record.error.status >= 500:
            spans.request.set_status(StatusCode.ERROR)
        spans.request.end()

    def close(self) -> None:
        self._provider.shutdown()


def _generation_attributes(record: RequestRecord) -> dict[str, Any]:
    attributes: dict[str, Any] = {
        "gen_ai.operation.name": _TEXT_COMPLETION if record.operation == COMPLETIONS else "chat",
        "gen_ai.provider.name": record.engine,
        "gen_ai.response.model": record.model,
    }
    if plan := record.plan:
        attributes |= {
            f"gen_ai.request.{name}": plan.options[name] for name in _SAMPLING_OPTIONS if name in plan.options
        }
        attributes["gen_ai.request.stream"] = plan.request.stream
        attributes["gen_ai.request.choice.count"] = plan.request.choices
        if plan.max_tokens:
            attributes["gen_ai.request.max_tokens"] = plan.max_tokens
    if record.generations and not record.error_type:
        attributes["gen_ai.response.finish_reasons"] = [generation.finish.reason for generation in record.generations]
    return attributes


def _engine_request_attributes(record: RequestRecord, sent: EngineRequestRecord) -> dict[str, Any]:
    """Usage is left to the request's span, so that a backend that adds spans up counts each token once."""
    attributes: dict[str, Any] = {
        "gen_ai.operation.name": _TEXT_COMPLETION,
        "gen_ai.provider.name": record.engine,
        "gen_ai.request.model": record.model,
        "seekgate.choice": sent.choice,
    }
    if sent.segment:
        attributes["gen_ai.request.max_tokens"] = sent.segment.request.max_tokens
    if sent.first_event_at:
        attributes["gen_ai.response.time_to_first_chunk"] = sent.first_event_at - sent.started_at
    return attributes


def _traceparent(span: Span) -> str | None:
    headers: dict[str, str] = {}
    TraceContextTextMapPropagator().inject(headers, trace.set_span_in_context(span))
    return headers.get("traceparent")


def _nanoseconds(monotonic_time: float) -> int:
    """Since the epoch."""
    return time.time_ns() - round((time.monotonic() - monotonic_time) * 1e9)
