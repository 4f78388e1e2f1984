"""Every metric's name, labels and buckets. Label values come from settings and closed sets, never from a request."""

from collections.abc import Iterator

from prometheus_client.core import Metric

from seekgate.telemetry.series import Counter, Histogram

MODEL = "gen_ai_request_model"
_CALLER = (MODEL, "client")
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


class Catalog:
    """The counters and histograms that requests add to."""

    def __init__(self) -> None:
        self._all: list[Counter | Histogram] = []
        self.input = self._counter(f"{_USAGE}_input_tokens", "Prompt tokens, cached ones included.", *_TEXT_TOKENS)
        self.cached = self._counter(
            f"{_USAGE}_cache_read_input_tokens", "Prompt tokens that were cached.", *_TEXT_TOKENS
        )
        self.output = self._counter(f"{_USAGE}_output_tokens", "Generated tokens, reasoning included.", *_TEXT_TOKENS)
        self.reasoning = self._counter(f"{_USAGE}_reasoning_output_tokens", "Generated reasoning tokens.", *_ENDING)
        self.reported = self._counter(
            "seekgate_cache_reported_input_tokens",
            "Prompt tokens of requests with a known cached count.",
            *_TEXT_TOKENS,
        )
        self.input_size = self._histogram(
            "gen_ai_client_inference_operation_input_tokens", "Prompt tokens in a request.", _TOKENS, *_OPERATION
        )
        self.output_size = self._histogram(
            "gen_ai_client_inference_operation_output_tokens", "Generated tokens in a request.", _TOKENS, *_OPERATION
        )
        self.duration = self._histogram(
            "gen_ai_server_request_duration_seconds",
            "From a request's headers to the end of its reply.",
            _DURATION,
            *_ENDING,
        )
        self.first_token = self._histogram(
            "gen_ai_server_time_to_first_token_seconds",
            "From a request's headers to the engine's first event.",
            _FIRST_TOKEN + _LATE_FIRST_TOKEN,
            *_OPERATION,
        )
        self.per_token = self._histogram(
            "gen_ai_server_time_per_output_token_seconds",
            "A request's mean time for each token after the first.",
            _PER_TOKEN,
            *_OPERATION,
        )
        self.reusable = self._counter(
            "seekgate_prefix_reusable_tokens", "Prompt tokens that were sent before.", *_CALLER
        )
        self.breaks = self._counter(
            "seekgate_prefix_breaks", "Conversations that changed their past.", *_CALLER, "cause"
        )
        self.lost = self._counter(
            "seekgate_prefix_lost_tokens", "Prompt tokens that were computed again.", *_CALLER, "cause"
        )
        self.restored = self._counter(
            "seekgate_reasoning_restored", "Turns whose dropped reasoning was restored.", *_CALLER
        )
        self.missing = self._counter(
            "seekgate_reasoning_missing", "Turns whose dropped reasoning was not found.", *_CALLER
        )
        self.render = self._histogram(
            "seekgate_render_duration_seconds", "From a body to its token ids.", _RENDER, MODEL
        )
        self.finishes = self._counter("seekgate_finishes", "Answers by how they ended.", MODEL, "reason")
        self.tool_calls = self._counter(
            "seekgate_tool_calls", "Tool calls by how the model wrote them.", MODEL, "outcome"
        )
        self.rewrites = self._counter(
            "seekgate_rewrites", "Requests in which a kind of rewrite was made.", MODEL, "kind"
        )
        self.retries = self._counter("seekgate_engine_retries", "Requests resent after a stale connection.", MODEL)
        self.dropped_grammars = self._counter("seekgate_dropped_grammars", "Grammars that were not enforced.", MODEL)
        self.store_failures = self._counter("seekgate_store_failures", "Reads and writes of the store that failed.")
        self.http_requests = self._counter("seekgate_http_requests", "API requests.", "route", "status", "client")

    def collect(self) -> Iterator[Metric]:
        return (metric.collect() for metric in self._all)

    def _counter(self, name: str, description: str, *labels: str) -> Counter:
        counter = Counter(name, description, labels)
        self._all.append(counter)
        return counter

    def _histogram(self, name: str, description: str, bounds: tuple[float, ...], *labels: str) -> Histogram:
        histogram = Histogram(name, description, labels, bounds)
        self._all.append(histogram)
        return histogram
