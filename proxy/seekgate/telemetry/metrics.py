"""Every metric's name, labels and buckets. Label values come from settings and closed sets, never from a request."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import get_args

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from seekgate.telemetry.record import RequestRecord
from seekgate_rewriters import APIS, Cache
from seekgate_rewriters.prompt.normalise import Rewrite
from seekgate_rewriters.types.events import CallOutcome, FinishReason, Usage

_MODEL = "gen_ai_request_model"
_OPERATION = ("gen_ai_operation_name", "gen_ai_provider_name", _MODEL)
_USAGE = "gen_ai_client_inference_usage"

# OpenTelemetry's buckets, extended because a reasoning model can take far longer than they allow.
_DURATION = (*(0.01 * 2**power for power in range(14)), 120, 240, 480, 960, 1920, 7680)
_FIRST_TOKEN = (0.001, 0.005, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10)
_LATE_FIRST_TOKEN = (20, 40, 80, 160, 640, 2560)
_PER_TOKEN = (0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.75, 1, 2.5)
_TOKENS = tuple(4**power for power in range(14))
_RENDER = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Metrics(Collector):
    def __init__(self, token_cache: Cache) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        self.requests_in_flight: Callable[[], int] = int
        self._token_cache = token_cache
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(name, text, labels, registry=self.registry)

        def histogram(name: str, text: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
            return Histogram(name, text, labels, registry=self.registry, buckets=buckets)

        text_tokens = (*_OPERATION, "gen_ai_token_modality")
        self.input = counter(f"{_USAGE}_input_tokens", "Prompt tokens, cached ones included.", *text_tokens)
        self.cached = counter(f"{_USAGE}_cache_read_input_tokens", "Prompt tokens in the engine's cache.", *text_tokens)
        self.output = counter(f"{_USAGE}_output_tokens", "Generated tokens, reasoning included.", *text_tokens)
        self.reasoning = counter(f"{_USAGE}_reasoning_output_tokens", "Generated reasoning tokens.", *_OPERATION)
        self.input_size = histogram(
            "gen_ai_client_inference_operation_input_tokens", "Prompt tokens in a request.", _TOKENS, *_OPERATION
        )
        self.output_size = histogram(
            "gen_ai_client_inference_operation_output_tokens", "Generated tokens in a request.", _TOKENS, *_OPERATION
        )
        self.duration = histogram(
            "gen_ai_server_request_duration_seconds",
            "From a request's headers to the end of its reply.",
            _DURATION,
            *_OPERATION,
            "error_type",
        )
        self.first_token = histogram(
            "gen_ai_server_time_to_first_token_seconds",
            "From a request's headers to the engine's first event.",
            _FIRST_TOKEN + _LATE_FIRST_TOKEN,
            *_OPERATION,
        )
        self.per_token = histogram(
            "gen_ai_server_time_per_output_token_seconds",
            "A request's mean time for each token after the first.",
            _PER_TOKEN,
            *_OPERATION,
        )
        render = histogram("seekgate_render_duration_seconds", "From a body to its token ids.", _RENDER, _MODEL)
        self.render_of = cache(render.labels)
        self.finishes = counter("seekgate_finishes", "Answers by how they ended.", _MODEL, "reason")
        self.tool_calls = counter("seekgate_tool_calls", "Tool calls by how the model wrote them.", _MODEL, "outcome")
        self.rewrites = counter("seekgate_rewrites", "Requests in which a kind of rewrite was made.", _MODEL, "kind")
        self.retries = counter("seekgate_engine_retries", "Requests resent after a stale connection.", _MODEL)
        self.engine_up = Gauge(
            "seekgate_engine_up", "Whether the model can be served.", [_MODEL], registry=self.registry
        )
        self.http_requests = cache(counter("seekgate_http_requests", "API requests.", "route", "status").labels)
        self.operation = cache(lambda api, engine, model: OperationMetrics(self, api, engine, model))

    def start_series(self, engine: str, model: str) -> None:
        """A rate misses the first event of a series that did not start at zero."""
        self.render_of(model)
        for api in APIS:
            self.operation(api, engine, model)

    def count(self, record: RequestRecord) -> None:
        self.http_requests(record.route, record.status).inc()
        if record.body_read_at and record.encoded_at:
            self.render_of(record.model).observe(record.encoded_at - record.body_read_at)
        if record.operation:
            self.operation(record.operation, record.engine, record.model).count(record)

    def collect(self) -> Iterable[Metric]:
        yield GaugeMetricFamily("seekgate_requests_in_flight", "API requests being served.", self.requests_in_flight())
        yield GaugeMetricFamily("seekgate_cache_bytes", "Size of the message and token cache.", self._token_cache.bytes)
        lookups = CounterMetricFamily("seekgate_cache_lookups", "Look-ups in that cache.", labels=["result"])
        lookups.add_metric(["hit"], self._token_cache.hits)
        lookups.add_metric(["miss"], self._token_cache.misses)
        yield lookups


class OperationMetrics:
    """The series of one API on one model, looked up once."""

    def __init__(self, metrics: Metrics, api: str, engine: str, model: str) -> None:
        labels = api, engine, model
        self.duration = cache(lambda error_type: metrics.duration.labels(*labels, error_type))
        self.duration("")
        self.first_token, self.per_token = metrics.first_token.labels(*labels), metrics.per_token.labels(*labels)
        self.retries = metrics.retries.labels(model)
        self.finishes = {reason: metrics.finishes.labels(model, reason) for reason in get_args(FinishReason)}
        self.tool_calls = {outcome: metrics.tool_calls.labels(model, outcome) for outcome in get_args(CallOutcome)}
        self.rewrites = {kind: metrics.rewrites.labels(model, kind) for kind in get_args(Rewrite)}
        self._input, self._cached, self._output = (
            counter.labels(*labels, "text") for counter in (metrics.input, metrics.cached, metrics.output)
        )
        self._reasoning = metrics.reasoning.labels(*labels)
        self._input_size, self._output_size = metrics.input_size.labels(*labels), metrics.output_size.labels(*labels)

    def count(self, record: RequestRecord) -> None:
        self.duration(record.error_type).observe(record.ended_at - record.started_at)
        for kind in record.plan.rewrites if record.plan else ():
            self.rewrites[kind].inc()
        for sent in record.engine_requests:
            if sent.was_resent:
                self.retries.inc()
        if record.error_type or not record.usage:
            return
        self.count_usage(record.usage)
        for generation in record.generations:
            self.finishes[generation.finish.reason].inc()
            for call in generation.calls:
                self.tool_calls[call.end.outcome].inc()
        if (first_event_at := record.first_event_at) is not None:
            self.first_token.observe(first_event_at - record.started_at)
            if (tokens := record.usage.output / len(record.generations)) > 1:
                self.per_token.observe((record.ended_at - first_event_at) / (tokens - 1))

    def count_usage(self, usage: Usage) -> None:
        self._input.inc(usage.input)
        self._cached.inc(usage.cached)
        self._output.inc(usage.output)
        self._reasoning.inc(usage.reasoning)
        self._input_size.observe(usage.input)
        self._output_size.observe(usage.output)
