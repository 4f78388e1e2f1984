"""Hands each request's record to everything that reads it."""

import time
from typing import Any

from seekgate.telemetry.logs import log
from seekgate.telemetry.metrics import Metrics
from seekgate.telemetry.record import EngineRequestRecord, RequestRecord


class Telemetry:
    """The server calls this at the three moments of a request that a reader may care about."""

    def __init__(self, metrics: Metrics) -> None:
        self.metrics = metrics

    def request_began(self, record: RequestRecord) -> None:
        """Its headers have arrived."""

    def engine_request_began(self, record: RequestRecord, sent: EngineRequestRecord) -> None:
        """`sent` is about to go to the engine."""
        record.engine_requests.append(sent)

    def request_ended(self, record: RequestRecord) -> None:
        record.ended_at = time.monotonic()
        self.metrics.count(record)
        facts: dict[str, Any] = {"model": record.model} if record.model else {}
        if record.error_type:
            # Never the message, which may quote the request.
            facts["error"] = record.error_type
        elif usage := record.usage:
            facts |= {
                "finish": record.generations[0].finish.reason,
                "input_tokens": usage.input,
                "cached_tokens": usage.cached,
                "output_tokens": usage.output,
                "reasoning_tokens": usage.reasoning,
            }
        milliseconds = round((record.ended_at - record.started_at) * 1e3, 1)
        log("info", "request", request_id=record.id, route=record.route, status=record.status, ms=milliseconds, **facts)
