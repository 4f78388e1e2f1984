"""The record of one request. The server fills it in; metrics, the log and the rest only read it."""

import time
from collections.abc import Mapping, Sequence

import msgspec
from msgspec import field

from seekgate.telemetry.prefixes import PrefixMatch
from seekgate_rewriters import Generation, Tokenizer
from seekgate_rewriters.errors import BadRequestError, RequestError
from seekgate_rewriters.generation.segment import CallRecord, Segment
from seekgate_rewriters.prompt.plan import Plan
from seekgate_rewriters.types.engine import Prompt
from seekgate_rewriters.types.events import Usage

CLIENT_LEFT = 499  # nginx's status for it
CANCELLED = "cancelled"
STORE_UNAVAILABLE = "store_unavailable"
# The operation of a request that is relayed to `/v1/completions`.
COMPLETIONS = "completions"


class EngineRequestRecord(msgspec.Struct):
    """One request to the engine. Times are from `time.monotonic`."""

    segment: Segment | None
    """None for a relayed completion."""
    choice: int = 0
    started_at: float = field(default_factory=time.monotonic)
    first_event_at: float | None = None
    ended_at: float | None = None
    was_resent: bool = False
    constraint_was_dropped: bool = False
    traceparent: str | None = None
    """Set by telemetry, to take the place of the client's header."""

    @property
    def calls(self) -> Sequence[CallRecord]:
        """The calls in its output that went to the client."""
        return self.segment.calls if self.segment else ()

    @property
    def grammar_was_dropped(self) -> bool:
        """Whether the engine was asked for a grammar, and refused or ignored it."""
        return self.constraint_was_dropped or (self.segment is not None and self.segment.constraint_was_ignored)


class RequestRecord(msgspec.Struct, eq=False):
    """One API request, closed however it ends. Times are from `time.monotonic`."""

    id: str
    route: str
    headers: Mapping[str, str]
    started_at: float = field(default_factory=time.monotonic)
    client: str = ""
    model: str = ""
    engine: str = ""
    operation: str = ""
    """The API's name, once a request to generate has found its model."""
    body_read_at: float | None = None
    encoded_at: float | None = None
    plan: Plan | None = None
    prompt: Prompt | None = None
    tokenizer: Tokenizer | None = None
    reasoning_restored: int = 0
    """Earlier turns whose dropped reasoning was found again."""
    reasoning_missing: int = 0
    store_failures: int = 0
    """The store operations that failed without failing the request."""
    generations: list[Generation] = field(default_factory=list)
    engine_requests: list[EngineRequestRecord] = field(default_factory=list)
    usage: Usage | None = None
    """What the engine did, however the request ended. None if no engine took the request."""
    cached_is_known: bool = False
    status: int = CLIENT_LEFT
    error: RequestError | None = None
    ended_at: float = 0
    traceparent: str | None = None
    """Set by telemetry, if the request has a span."""
    prefix: PrefixMatch | None = None
    """Set by telemetry, once the prompt goes to the engine."""

    @property
    def error_type(self) -> str:
        """Empty on success."""
        if self.error:
            return self.error.kind
        if self.status == CLIENT_LEFT:
            return CANCELLED
        # An engine's refusal of a relayed completion is passed on as it is.
        return BadRequestError.kind if self.status >= 400 else ""

    @property
    def first_event_at(self) -> float | None:
        first = None
        for sent in self.engine_requests:
            if sent.first_event_at is not None and (first is None or sent.first_event_at < first):
                first = sent.first_event_at
        return first
