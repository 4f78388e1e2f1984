"""What happened to a request, without its content. It is the log line, and spans and the inspector show it too."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime

import msgspec
from xxhash import xxh3_64_hexdigest

from seekgate.telemetry.prefixes import BreakCause
from seekgate.telemetry.record import RequestRecord
from seekgate_rewriters.generation.segment import CallRecord
from seekgate_rewriters.types.events import CallOutcome, FinishReason
from seekgate_rewriters.types.rewrite import Rewrite

# Claude Code's, Codex's in two versions, opencode's and pi's.
_CONVERSATION_HEADERS = ("x-claude-code-session-id", "session-id", "session_id", "x-session-id", "x-session-affinity")
_ID = re.compile(r"[\w.:=/+-]{1,128}", re.ASCII)
_TRACEPARENT = re.compile(r"[0-9a-f]{2}-([0-9a-f]{32})-[0-9a-f]{16}-")
_FIELD_STEP = re.compile(r"\.?[a-z_]{1,40}(?=[.\[]|$)|\[[0-9]{1,9}\]")
_MAX_FIELD_STEPS = 8
# Inside fields that end like this, the client chooses the names.
_FREE_FORM = ("arguments", ".input", "json", "kwargs", "logit_bias", "metadata", "parameters", "schema")
_MAX_CALLS = 32


class Summary(msgspec.Struct, omit_defaults=True, gc=False):
    """One request's log line. A field that does not apply is left out. docs/debugging.md describes each."""

    time: datetime
    level: str
    event: str
    request_id: str
    route: str
    status: int
    ms: float
    model: str = ""
    client: str = ""
    conversation: str = ""
    trace_id: str = ""
    finish: FinishReason | None = None
    error: str = ""
    field: str = ""
    engine_status: int | None = None
    input_tokens: int | None = None
    cached_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None
    reusable_tokens: int | None = None
    previous_request_id: str | None = None
    prefix_break: BreakCause | None = None
    changed_message: int | None = None
    lost_tokens: int | None = None
    rewrites: list[Rewrite] | None = None
    reasoning_restored: int = 0
    reasoning_missing: int = 0
    calls: list[CallOutcome] | None = None
    repairs: list[str] | None = None
    grammar_dropped: bool = False
    engine_requests: int | None = None
    read_ms: float | None = None
    render_ms: float | None = None
    wait_ms: float | None = None
    generate_ms: float | None = None


def summarise(record: RequestRecord) -> Summary:
    summary = Summary(
        time=datetime.now(UTC),
        level="info",
        event="request",
        request_id=record.id,
        route=record.route,
        status=record.status,
        ms=_milliseconds(record.ended_at - record.started_at),
        model=record.model,
        client=record.client,
        conversation=_conversation(record.headers),
        error=record.error_type,
        reasoning_restored=record.reasoning_restored,
        reasoning_missing=record.reasoning_missing,
    )
    traceparent = record.traceparent or record.headers.get("traceparent")
    if traceparent and (parsed := _TRACEPARENT.match(traceparent)):
        summary.trace_id = parsed[1]
    if record.error:
        # Never the message, which may quote the request.
        summary.field = _without_own_names(record.error.field or "")
        summary.engine_status = record.error.engine_status
    elif record.generations and not summary.error:
        summary.finish = record.generations[0].finish.reason
    if record.plan and record.plan.rewrites:
        summary.rewrites = sorted(record.plan.rewrites)
    if record.body_read_at:
        summary.read_ms = _milliseconds(record.body_read_at - record.started_at)
        if record.encoded_at:
            summary.render_ms = _milliseconds(record.encoded_at - record.body_read_at)
    if record.engine_requests:
        _add_tokens(summary, record)
        _add_engine_requests(summary, record)
    return summary


def _add_tokens(summary: Summary, record: RequestRecord) -> None:
    if usage := record.usage:
        summary.input_tokens = usage.input
        summary.cached_tokens = usage.cached if record.cached_is_known else None
        summary.output_tokens = usage.output
        summary.reasoning_tokens = usage.reasoning
    if prefix := record.prefix:
        summary.reusable_tokens = prefix.reusable_tokens
        summary.previous_request_id = prefix.previous_request_id
        if prefix.broke:
            summary.prefix_break = prefix.broke.cause
            summary.changed_message = prefix.broke.message
            summary.lost_tokens = prefix.broke.lost_tokens


def _add_engine_requests(summary: Summary, record: RequestRecord) -> None:
    calls: list[CallRecord] = []
    for sent in record.engine_requests:
        calls += sent.calls
        if sent.grammar_was_dropped:
            summary.grammar_dropped = True
    if calls:
        summary.calls = [call.end.outcome for call in calls[:_MAX_CALLS]]
        summary.repairs = sorted({repair for call in calls for repair in call.end.repairs}) or None
    if len(record.engine_requests) > 1:
        summary.engine_requests = len(record.engine_requests)
    first_event_at = record.first_event_at
    summary.wait_ms = _milliseconds((first_event_at or record.ended_at) - record.engine_requests[0].started_at)
    if first_event_at:
        summary.generate_ms = _milliseconds(record.ended_at - first_event_at)


def _milliseconds(seconds: float) -> float:
    """To one decimal. `round` is several times slower when it is given a number of digits."""
    return round(seconds * 10_000) / 10


def _conversation(headers: Mapping[str, str]) -> str:
    """A value that does not look like an id is replaced by its hash, which still groups the turns."""
    for name in _CONVERSATION_HEADERS:
        if name in headers:
            value = headers[name]
            return value if _ID.fullmatch(value) else xxh3_64_hexdigest(value.encode(errors="replace"))
    return ""


def _without_own_names(field: str) -> str:
    """A field's path, up to the first name that the client may have chosen."""
    path = ""
    for _ in range(_MAX_FIELD_STEPS):
        step = _FIELD_STEP.match(field, len(path))
        if step is None or path.endswith(_FREE_FORM):
            break
        path += step[0]
    return path
