"""The headers of a client's request that reach the engine."""

from seekgate.server.context import RequestContext

_TRACING = b"traceparent tracestate baggage b3 x-b3-traceid x-b3-spanid x-b3-sampled"
# By these, a router keeps a conversation on the engine that has it cached.
_AFFINITY = (
    b"session-id session_id thread-id x-session-id x-session-affinity x-claude-code-session-id x-client-request-id "
    b"x-user-id"
)
_SCHEDULING = b"x-gateway-inference-objective x-gateway-inference-fairness-id"
# A named client must not choose its own place in a router's queue.
_FROM_A_NAMED_CLIENT = frozenset(_TRACING.split() + _AFFINITY.split())
_FROM_ANY_OTHER = _FROM_A_NAMED_CLIENT.union(_SCHEDULING.split())


def engine_headers(context: RequestContext, traceparent: str | None) -> bytes:
    """`traceparent` names the proxy's own span, and takes the place of the client's."""
    forwarded = _FROM_A_NAMED_CLIENT if context.client.name else _FROM_ANY_OTHER
    lines = [b"X-Request-Id: %b\r\n" % context.id.encode()]
    if traceparent:
        forwarded -= {b"traceparent"}
        lines.append(b"traceparent: %b\r\n" % traceparent.encode())
    for name, value in context.request.raw_headers:
        if name.lower() in forwarded:
            lines.append(b"%b: %b\r\n" % (name, value))
    return b"".join(lines)
