"""Every metric's name, labels and buckets. Label values come from settings and closed sets, never from a request."""

from collections.abc import Callable, Iterable
from itertools import product
from typing import get_args

from prometheus_client import CollectorRegistry, Gauge, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from seekgate.telemetry.logs import dropped_lines
from seekgate.telemetry.prefixes import BreakCause, PrefixMatch
from seekgate.telemetry.record import CANCELLED, COMPLETIONS, RequestRecord
from seekgate.telemetry.series import Counter, Histogram, Labels
from seekgate_rewriters import APIS, Cache
from seekgate_rewriters.types.events import CallOutcome, FinishReason, Usage
from seekgate_rewriters.types.rewrite import Rewrite

_MODEL = "gen_ai_request_model"
_CALLER = (_MODEL, "client")
_OPERATION = ("gen_ai_operation_name", "gen_ai_provider_name", *_CALLER)
_ENDING = (*_OPERATION, "error_type")
_TEXT_TOKENS = (*_ENDING, "gen_ai_token_modality")
_USAGE = "gen_ai_client_inference_usage"

# OpenTelemetry's buckets, extended because a reasoning model can take far longer than they allow.
_DURATION = (*(0.01 * 2**power for power in range(14)), 120, 240, 480, 960, 1920, 7680)
_FIRST_TOKEN = (0.001, 0.005, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10)
# The alert's threshold of 30 s must be a bound, since a quantile between two bounds is only a guess.
_LATE_FIRST_TOKEN = (20, 30, 40, 80, 160, 640, 2560)
_PER_TOKEN = (0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.75, 1, 2.5)
_TOKENS = tuple(4**power for power in range(14))
_RENDER = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Metrics(Collector):
    """Counts each request's record, and holds the registry that `/metrics` exports."""

    def __init__(self, token_cache: Cache) -> None:
        self.requests_in_flight: Callable[[], int] = lambda: 0
        self._token_cache = token_cache
        self._started_models: set[tuple[str, str]] = set()
        self._started_clients = {""}
        self._all: list[Counter | Histogram] = []

        def counter(name: str, description: str, *labels: str) -> Counter:
            metric = Counter(name, description, labels)
            self._all.append(metric)
            return metric

        def histogram(name: str, description: str, bounds: tuple[float, ...], *labels: str) -> Histogram:
            metric = Histogram(name, description, labels, bounds)
            self._all.append(metric)
            return metric

        self._input = counter(f"{_USAGE}_input_tokens", "Prompt tokens, cached ones included.", *_TEXT_TOKENS)
        self._cached = counter(f"{_USAGE}_cache_read_input_tokens", "Prompt tokens that were cached.", *_TEXT_TOKENS)
        self._output = counter(f"{_USAGE}_output_tokens", "Generated tokens, reasoning included.", *_TEXT_TOKENS)
        self._reasoning = counter(f"{_USAGE}_reasoning_output_tokens", "Generated reasoning tokens.", *_ENDING)
        self._reported = counter(
            "seekgate_cache_reported_input_tokens",
            "Prompt tokens of requests with a known cached count.",
            *_TEXT_TOKENS,
        )
        self._input_size = histogram(
            "gen_ai_client_inference_operation_input_tokens", "Prompt tokens in a request.", _TOKENS, *_OPERATION
        )
        self._output_size = histogram(
            "gen_ai_client_inference_operation_output_tokens", "Generated tokens in a request.", _TOKENS, *_OPERATION
        )
        self._duration = histogram(
            "gen_ai_server_request_duration_seconds",
            "From a request's headers to the end of its reply.",
            _DURATION,
            *_ENDING,
        )
        self._first_token = histogram(
            "gen_ai_server_time_to_first_token_seconds",
            "From a request's headers to the engine's first event.",
            _FIRST_TOKEN + _LATE_FIRST_TOKEN,
            *_OPERATION,
        )
        self._per_token = histogram(
            "gen_ai_server_time_per_output_token_seconds",
            "A request's mean time for each token after the first.",
            _PER_TOKEN,
            *_OPERATION,
        )
        self._reusable = counter("seekgate_prefix_reusable_tokens", "Prompt tokens that were sent before.", *_CALLER)
        self._breaks = counter("seekgate_prefix_breaks", "Conversations that changed their past.", *_CALLER, "cause")
        self._lost = counter(
            "seekgate_prefix_lost_tokens", "Prompt tokens that were computed again.", *_CALLER, "cause"
        )
        self._restored = counter("seekgate_reasoning_restored", "Turns whose dropped reasoning was restored.", *_CALLER)
        self._missing = counter("seekgate_reasoning_missing", "Turns whose dropped reasoning was not found.", *_CALLER)
        self._render = histogram("seekgate_render_duration_seconds", "From a body to its token ids.", _RENDER, _MODEL)
        self._finishes = counter("seekgate_finishes", "Answers by how they ended.", _MODEL, "reason")
        self._tool_calls = counter("seekgate_tool_calls", "Tool calls by how the model wrote them.", _MODEL, "outcome")
        self._rewrites = counter("seekgate_rewrites", "Requests in which a kind of rewrite was made.", _MODEL, "kind")
        self._retries = counter("seekgate_engine_retries", "Requests resent after a stale connection.", _MODEL)
        self._dropped_grammars = counter("seekgate_dropped_grammars", "Grammars that were not enforced.", _MODEL)
        self._http_requests = counter("seekgate_http_requests", "API requests.", "route", "status", "client")

        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        self.engine_up = Gauge(
            "seekgate_engine_up", "Whether the model can be served.", [_MODEL], registry=self.registry
        )

    def start_series(self, engine: str, model: str) -> None:
        """Starts a model's series at zero. Prometheus's rates miss the first event of a series that did not."""
        self._started_models.add((engine, model))
        self._render.start((model,))
        self._retries.start((model,))
        self._dropped_grammars.start((model,))
        for counter, values in (
            (self._finishes, FinishReason),
            (self._tool_calls, CallOutcome),
            (self._rewrites, Rewrite),
        ):
            for value in get_args(values):
                counter.start((model, value))
        for client in self._started_clients:
            self._start_client(engine, model, client)
        # Histograms are large, so those of named clients start with their first request.
        for api in APIS:
            self._duration.start((api, engine, model, "", ""))
            for histogram in self._first_token, self._per_token, self._input_size, self._output_size:
                histogram.start((api, engine, model, ""))

    def start_clients(self, names: Iterable[str]) -> None:
        """Starts the counters of named clients at zero."""
        self._started_clients.update(names)
        for (engine, model), client in product(self._started_models, self._started_clients):
            self._start_client(engine, model, client)

    def count(self, record: RequestRecord) -> None:
        model = record.model
        self._http_requests.values[record.route, str(record.status), record.client] += 1
        if record.body_read_at and record.encoded_at:
            self._render.observe((model,), record.encoded_at - record.body_read_at)
        if not record.operation:
            return
        error_type = record.error_type
        operation = (record.operation, record.engine, model, record.client)
        ending = (*operation, error_type)
        self._duration.observe(ending, record.ended_at - record.started_at)
        self._count_repairs(record)
        if usage := record.usage:
            self._count_tokens(ending, usage, record.cached_is_known)
            if record.prefix:
                self._count_prefix(record, record.prefix, usage)
            if not error_type:
                self._count_answer(record, operation, usage)

    def collect(self) -> Iterable[Metric]:
        for metric in self._all:
            yield metric.collect()
        yield GaugeMetricFamily("seekgate_requests_in_flight", "API requests being served.", self.requests_in_flight())
        yield CounterMetricFamily("seekgate_dropped_log_lines", "Log lines that could not be written.", dropped_lines())
        yield GaugeMetricFamily("seekgate_cache_bytes", "Size of the message and token cache.", self._token_cache.bytes)
        lookups = CounterMetricFamily("seekgate_cache_lookups", "Look-ups in that cache.", labels=["result"])
        lookups.add_metric(["hit"], self._token_cache.hits)
        lookups.add_metric(["miss"], self._token_cache.misses)
        yield lookups

    def _start_client(self, engine: str, model: str, client: str) -> None:
        for operation, error_type in product([*APIS, COMPLETIONS], ["", CANCELLED]):
            self._count_tokens((operation, engine, model, client, error_type), Usage(), cached_is_known=True)
        for counter in self._reusable, self._restored, self._missing:
            counter.start((model, client))
        for cause in get_args(BreakCause):
            self._breaks.start((model, client, cause))
            self._lost.start((model, client, cause))
        self._lost.start((model, client, "engine"))

    def _count_tokens(self, ending: Labels, usage: Usage, cached_is_known: bool) -> None:
        text = (*ending, "text")
        self._input.values[text] += usage.input
        self._output.values[text] += usage.output
        self._reasoning.values[ending] += usage.reasoning
        if cached_is_known:
            self._cached.values[text] += usage.cached
            self._reported.values[text] += usage.input

    def _count_prefix(self, record: RequestRecord, prefix: PrefixMatch, usage: Usage) -> None:
        caller = (record.model, record.client)
        self._reusable.values[caller] += prefix.reusable_tokens
        if prefix.broke:
            self._breaks.values[*caller, prefix.broke.cause] += 1
            self._lost.values[*caller, prefix.broke.cause] += prefix.broke.lost_tokens
        if record.cached_is_known and usage.cached < prefix.reusable_tokens:
            self._lost.values[*caller, "engine"] += prefix.reusable_tokens - usage.cached

    def _count_repairs(self, record: RequestRecord) -> None:
        """What the proxy had to put right in the request, the engine's work and the model's calls."""
        model = record.model
        if record.plan:
            for kind in record.plan.rewrites:
                self._rewrites.values[model, kind] += 1
        if record.reasoning_restored or record.reasoning_missing:
            self._restored.values[model, record.client] += record.reasoning_restored
            self._missing.values[model, record.client] += record.reasoning_missing
        for sent in record.engine_requests:
            if sent.was_resent:
                self._retries.values[(model,)] += 1
            if sent.grammar_was_dropped:
                self._dropped_grammars.values[(model,)] += 1
        for call in record.calls:
            self._tool_calls.values[model, call.end.outcome] += 1

    def _count_answer(self, record: RequestRecord, operation: Labels, usage: Usage) -> None:
        self._input_size.observe(operation, usage.input)
        self._output_size.observe(operation, usage.output)
        for generation in record.generations:
            self._finishes.values[record.model, generation.finish.reason] += 1
        first_event_at = record.first_event_at
        if first_event_at is None:
            return
        self._first_token.observe(operation, first_event_at - record.started_at)
        # Choices are generated side by side. A relayed completion has no generations.
        tokens = usage.output / (len(record.generations) or 1)
        if tokens > 1:
            self._per_token.observe(operation, (record.ended_at - first_event_at) / (tokens - 1))
