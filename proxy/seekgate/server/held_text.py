"""The text that replies hold until they end. It is counted once a second, so that a token costs nothing."""

from collections.abc import Iterable

from seekgate.server.context import RequestContext
from seekgate.transport.budget import MemoryBudget
from seekgate.transport.request_body import NO_MEMORY
from seekgate_rewriters.errors import UnavailableError

# The output is held raw, parsed, as ids, and as the parts of the reply.
_COPIES = 4
_HOLDER = "text of replies"


def charge_held_text(requests: Iterable[RequestContext], budget: MemoryBudget) -> None:
    """New requests wait for the room that it takes. Past half of the budget, the longest replies are ended."""
    held = 0
    for context in sorted(requests, key=_held_by):
        size = _held_by(context)
        if held + size > budget.largest:
            context.interrupt(UnavailableError(NO_MEMORY))
        else:
            held += size
    budget.resize(_HOLDER, held)


def _held_by(context: RequestContext) -> int:
    return _COPIES * sum([sent.segment.output_bytes for sent in context.record.engine_requests if sent.segment])
