"""What happened to a request, without its content. The log, spans and the inspector all show this."""

import re
from collections.abc import Mapping
from typing import Any

from xxhash import xxh3_64_hexdigest

from seekgate.telemetry.record import RequestRecord
from seekgate_rewriters.errors import RequestError
from seekgate_rewriters.generation.segment import CallRecord

# Claude Code's, Codex's in two versions, opencode's and pi's.
_CONVERSATION_HEADERS = ("x-claude-code-session-id", "session-id", "session_id", "x-session-id", "x-session-affinity")
_ID = re.compile(r"[\w.:=/+-]{1,128}", re.ASCII)
_TRACEPARENT = re.compile(r"[0-9a-f]{2}-([0-9a-f]{32})-[0-9a-f]{16}-")
_FIELD_STEP = re.compile(r"\.?[a-z_]{1,40}\b(?=[.\[]|$)|\[[0-9]{1,9}\]", re.ASCII)
_MAX_FIELD_STEPS = 8
# Inside these fields, the client chooses the names.
_FREE_FORM = ("arguments", ".input", "json", "kwargs", "logit_bias", "metadata", "parameters", "schema")
_MAX_CALLS = 32


def summarise(record: RequestRecord) -> dict[str, Any]:
    """A field that does not apply is left out."""
    summary: dict[str, Any] = {
        "request_id": record.id,
        "route": record.route,
        "status": record.status,
        "ms": _milliseconds(record.ended_at - record.started_at),
    }
    _add_caller(summary, record)
    _add_ending(summary, record)
    _add_tokens(summary, record)
    _add_repairs(summary, record)
    _add_phases(summary, record)
    return summary


def _add_caller(summary: dict[str, Any], record: RequestRecord) -> None:
    if record.model:
        summary["model"] = record.model
    if record.client:
        summary["client"] = record.client
    if conversation := _conversation(record.headers):
        summary["conversation"] = conversation
    traceparent = record.traceparent or record.headers.get("traceparent")
    if traceparent and (parsed := _TRACEPARENT.match(traceparent)):
        summary["trace_id"] = parsed[1]


def _add_ending(summary: dict[str, Any], record: RequestRecord) -> None:
    if error_type := record.error_type:
        # Never the message, which may quote the request.
        summary["error"] = error_type
    elif record.generations:
        summary["finish"] = record.generations[0].finish.reason
    if error := record.error:
        if field := _refused_field(error):
            summary["field"] = field
        if error.engine_status:
            summary["engine_status"] = error.engine_status


def _add_tokens(summary: dict[str, Any], record: RequestRecord) -> None:
    if usage := record.usage:
        summary["input_tokens"] = usage.input
        if record.cached_is_known:
            summary["cached_tokens"] = usage.cached
        summary["output_tokens"] = usage.output
        summary["reasoning_tokens"] = usage.reasoning
    if prefix := record.prefix:
        summary["reusable_tokens"] = prefix.reusable_tokens
        if prefix.previous_request_id:
            summary["previous_request_id"] = prefix.previous_request_id
        if prefix.broke:
            summary["prefix_break"] = prefix.broke.cause
            summary["lost_tokens"] = prefix.broke.lost_tokens
            if prefix.broke.message:
                summary["changed_message"] = prefix.broke.message


def _add_repairs(summary: dict[str, Any], record: RequestRecord) -> None:
    if record.plan and record.plan.rewrites:
        summary["rewrites"] = sorted(record.plan.rewrites)
    if record.reasoning_restored:
        summary["reasoning_restored"] = record.reasoning_restored
    if record.reasoning_missing:
        summary["reasoning_missing"] = record.reasoning_missing
    calls: list[CallRecord] = []
    for sent in record.engine_requests:
        calls += sent.calls
        if sent.grammar_was_dropped:
            summary["grammar_dropped"] = True
    if calls:
        summary["calls"] = [call.end.outcome for call in calls[:_MAX_CALLS]]
        if repairs := {repair for call in calls for repair in call.end.repairs}:
            summary["repairs"] = sorted(repairs)
    if len(record.engine_requests) > 1:
        summary["engine_requests"] = len(record.engine_requests)


def _add_phases(summary: dict[str, Any], record: RequestRecord) -> None:
    if record.body_read_at:
        summary["read_ms"] = _milliseconds(record.body_read_at - record.started_at)
        if record.encoded_at:
            summary["render_ms"] = _milliseconds(record.encoded_at - record.body_read_at)
    if record.engine_requests:
        first_event_at = record.first_event_at
        summary["wait_ms"] = _milliseconds((first_event_at or record.ended_at) - record.engine_requests[0].started_at)
        if first_event_at:
            summary["generate_ms"] = _milliseconds(record.ended_at - first_event_at)


def _milliseconds(seconds: float) -> float:
    # Rounding to a number of digits takes five times as long as rounding to a whole number.
    return round(seconds * 10_000) / 10


def _conversation(headers: Mapping[str, str]) -> str | None:
    """A value that does not look like an id is replaced by its hash, which still groups the turns."""
    for name in _CONVERSATION_HEADERS:
        if value := headers.get(name):
            return value if _ID.fullmatch(value) else xxh3_64_hexdigest(value.encode(errors="replace"))
    return None


def _refused_field(error: RequestError) -> str:
    """The field's path, for as long as its names are the API's own."""
    path = ""
    for _ in range(_MAX_FIELD_STEPS):
        step = _FIELD_STEP.match(error.field or "", len(path))
        if step is None:
            break
        path += step[0]
        if path.endswith(_FREE_FORM):
            break
    return path
