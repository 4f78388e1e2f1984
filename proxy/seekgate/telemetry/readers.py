"""Hands each request's record to everything that reads it."""

import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from seekgate.telemetry.logs import log, write_line
from seekgate.telemetry.metrics import Metrics
from seekgate.telemetry.prefixes import PrefixTracker
from seekgate.telemetry.record import EngineRequestRecord, RequestRecord
from seekgate.telemetry.summary import Summary, summarise

if TYPE_CHECKING:
    from seekgate.telemetry.spans import Spans

Reader = Callable[[RequestRecord, Summary], None]


class Telemetry:
    """The server calls this at the three moments of a request that a reader may care about."""

    def __init__(self, metrics: Metrics) -> None:
        self.metrics = metrics
        self.readers: list[Reader] = []
        """Those that are optional. Each gets the record and the summary of every request that ends."""
        self._prefixes = PrefixTracker()
        self._spans = _start_spans()
        if self._spans:
            self.readers.append(self._spans.end_request)

    def request_began(self, record: RequestRecord) -> None:
        """Its headers have arrived."""
        if self._spans:
            record.traceparent = self._spans.begin_request(record)

    def engine_request_began(self, record: RequestRecord, sent: EngineRequestRecord) -> None:
        """`sent` is about to go to the engine."""
        record.engine_requests.append(sent)
        if self._spans:
            sent.traceparent = self._spans.begin_engine_request(record)
        if record.prefix is None and record.plan and record.prompt:
            cache = (record.model, record.plan.options.get("cache_salt", ""))
            record.prefix = self._prefixes.add(record.id, cache, record.plan.conversation, record.prompt)

    def request_ended(self, record: RequestRecord) -> None:
        record.ended_at = time.monotonic()
        self.metrics.count(record)
        summary = summarise(record)
        write_line(summary.level, summary)
        for reader in self.readers:
            reader(record, summary)

    def close(self) -> None:
        """Sends the spans that are still waiting. It blocks."""
        if self._spans:
            self._spans.close()


def _start_spans() -> Spans | None:
    """Spans are on when OpenTelemetry's standard variables ask for them."""
    endpoint = _otlp_variable("ENDPOINT")
    exporters = os.environ.get("OTEL_TRACES_EXPORTER") or ("otlp" if endpoint else "none")
    if "otlp" not in exporters or os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return None
    if _otlp_variable("PROTOCOL") == "grpc":
        # A platform may set these for every pod, so they must not stop the proxy.
        log("warning", "spans are off", reason="set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf, and an HTTP endpoint")
        return None
    from seekgate.telemetry.spans import Spans

    return Spans()


def _otlp_variable(name: str) -> str | None:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}")
