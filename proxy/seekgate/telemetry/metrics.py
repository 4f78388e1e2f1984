"""Adds each request's record to the metrics."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from itertools import product
from typing import get_args

from prometheus_client import CollectorRegistry, Gauge, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from seekgate.telemetry.catalog import MODEL, Catalog
from seekgate.telemetry.logs import dropped_lines
from seekgate.telemetry.prefixes import BreakCause, PrefixMatch
from seekgate.telemetry.record import CANCELLED, COMPLETIONS, STORE_UNAVAILABLE, RequestRecord
from seekgate.telemetry.series import Count
from seekgate_rewriters import APIS, Cache
from seekgate_rewriters.types.events import CallOutcome, FinishReason, Usage
from seekgate_rewriters.types.rewrite import Rewrite

# The cause of lost tokens that were reusable, but not in the engine's cache.
_ENGINE = "engine"


class Metrics(Collector):
    """Counts each request's record, and holds the registry that `/metrics` exports."""

    def __init__(self, token_cache: Cache) -> None:
        self.requests_in_flight: Callable[[], int] = lambda: 0
        self._token_cache = token_cache
        self._catalog = Catalog()
        self._started_models: set[tuple[str, str]] = set()
        self._started_clients = {""}
        self._series = cache(partial(_Series, self._catalog))
        self._answer_series = cache(partial(_AnswerSeries, self._catalog))
        self._http_requests = cache(self._find_http_requests)
        self._render = cache(self._catalog.render.labels)
        self._store_failures = self._catalog.store_failures.labels()
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        self.engine_up = Gauge(
            "seekgate_engine_up", "Whether the model can be served.", [MODEL], registry=self.registry
        )

    def start_series(self, engine: str, model: str) -> None:
        """Starts a model's series at zero. Prometheus's rates miss the first event of a series that did not."""
        self._started_models.add((engine, model))
        self._render(model)
        # Histograms are large, so those of named clients start with their first request.
        for api in APIS:
            self._answer_series(api, engine, model, "")
        self._start_counters()

    def start_clients(self, names: Iterable[str]) -> None:
        """Starts the counters of named clients at zero."""
        self._started_clients.update(names)
        self._start_counters()

    def count(self, record: RequestRecord) -> None:
        self._http_requests(record.route, record.status, record.client).value += 1
        if record.body_read_at and record.encoded_at:
            self._render(record.model).observe(record.encoded_at - record.body_read_at)
        self._store_failures.value += record.store_failures
        if record.error and record.error.kind == STORE_UNAVAILABLE:
            self._store_failures.value += 1
        if not record.operation:
            return
        error_type = record.error_type
        self._series(record.operation, record.engine, record.model, record.client, error_type).count(record)
        if record.usage and not error_type:
            self._answer_series(record.operation, record.engine, record.model, record.client).count(
                record, record.usage
            )

    def collect(self) -> Iterable[Metric]:
        yield from self._catalog.collect()
        yield GaugeMetricFamily("seekgate_requests_in_flight", "API requests being served.", self.requests_in_flight())
        yield CounterMetricFamily("seekgate_dropped_log_lines", "Log lines that could not be written.", dropped_lines())
        yield GaugeMetricFamily("seekgate_cache_bytes", "Size of the message and token cache.", self._token_cache.bytes)
        lookups = CounterMetricFamily("seekgate_cache_lookups", "Look-ups in that cache.", labels=["result"])
        lookups.add_metric(["hit"], self._token_cache.hits)
        lookups.add_metric(["miss"], self._token_cache.misses)
        yield lookups

    def _start_counters(self) -> None:
        for (engine, model), client in product(self._started_models, self._started_clients):
            for operation, error_type in product([*APIS, COMPLETIONS], ["", CANCELLED]):
                self._series(operation, engine, model, client, error_type)

    def _find_http_requests(self, route: str, status: int, client: str) -> Count:
        return self._catalog.http_requests.labels(route, str(status), client)


class _Series:
    """The series of one client's requests that ended one way, on one API and model. They are looked up only once."""

    def __init__(self, catalog: Catalog, operation: str, engine: str, model: str, client: str, error_type: str) -> None:
        labels = (operation, engine, model, client, error_type)
        # A histogram is large, so this one starts only when it is first used.
        self._duration = cache(partial(catalog.duration.labels, *labels))
        self._input = catalog.input.labels(*labels, "text")
        self._cached = catalog.cached.labels(*labels, "text")
        self._reported = catalog.reported.labels(*labels, "text")
        self._output = catalog.output.labels(*labels, "text")
        self._reasoning = catalog.reasoning.labels(*labels)
        self._reusable = catalog.reusable.labels(model, client)
        self._breaks = {cause: catalog.breaks.labels(model, client, cause) for cause in get_args(BreakCause)}
        self._lost = {cause: catalog.lost.labels(model, client, cause) for cause in (*self._breaks, _ENGINE)}
        self._restored = catalog.restored.labels(model, client)
        self._missing = catalog.missing.labels(model, client)
        self._rewrites = {kind: catalog.rewrites.labels(model, kind) for kind in get_args(Rewrite)}
        self._tool_calls = {outcome: catalog.tool_calls.labels(model, outcome) for outcome in get_args(CallOutcome)}
        self._retries = catalog.retries.labels(model)
        self._dropped_grammars = catalog.dropped_grammars.labels(model)

    def count(self, record: RequestRecord) -> None:
        self._duration().observe(record.ended_at - record.started_at)
        self._restored.value += record.reasoning_restored
        self._missing.value += record.reasoning_missing
        if record.plan:
            for kind in record.plan.rewrites:
                self._rewrites[kind].value += 1
        for sent in record.engine_requests:
            if sent.was_resent:
                self._retries.value += 1
            if sent.grammar_was_dropped:
                self._dropped_grammars.value += 1
            for call in sent.calls:
                self._tool_calls[call.end.outcome].value += 1
        usage = record.usage
        if usage is None:
            return
        self._input.value += usage.input
        self._output.value += usage.output
        self._reasoning.value += usage.reasoning
        if record.cached_is_known:
            self._cached.value += usage.cached
            self._reported.value += usage.input
        if record.prefix:
            self._count_prefix(record.prefix, usage.cached if record.cached_is_known else None)

    def _count_prefix(self, prefix: PrefixMatch, cached_tokens: int | None) -> None:
        self._reusable.value += prefix.reusable_tokens
        if prefix.broke:
            self._breaks[prefix.broke.cause].value += 1
            self._lost[prefix.broke.cause].value += prefix.broke.lost_tokens
        if cached_tokens is not None and cached_tokens < prefix.reusable_tokens:
            self._lost[_ENGINE].value += prefix.reusable_tokens - cached_tokens


class _AnswerSeries:
    """The series that only successful requests add to."""

    def __init__(self, catalog: Catalog, operation: str, engine: str, model: str, client: str) -> None:
        labels = (operation, engine, model, client)
        catalog.duration.labels(*labels, "")
        self._input_size = catalog.input_size.labels(*labels)
        self._output_size = catalog.output_size.labels(*labels)
        self._first_token = catalog.first_token.labels(*labels)
        self._per_token = catalog.per_token.labels(*labels)
        self._finishes = {reason: catalog.finishes.labels(model, reason) for reason in get_args(FinishReason)}

    def count(self, record: RequestRecord, usage: Usage) -> None:
        self._input_size.observe(usage.input)
        self._output_size.observe(usage.output)
        for generation in record.generations:
            self._finishes[generation.finish.reason].value += 1
        first_event_at = record.first_event_at
        if first_event_at is None:
            return
        self._first_token.observe(first_event_at - record.started_at)
        # Choices are generated side by side. A relayed completion has no generations.
        tokens = usage.output / (len(record.generations) or 1)
        if tokens > 1:
            self._per_token.observe((record.ended_at - first_event_at) / (tokens - 1))
