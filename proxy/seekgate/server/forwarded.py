"""The headers of a client's request that reach the engine."""

from aiohttp import web

# Trace context, and the headers by which a router keeps a conversation on the engine that has it cached.
_FORWARDED = frozenset(
    b"traceparent tracestate baggage b3 x-b3-traceid x-b3-spanid x-b3-sampled "
    b"session-id session_id thread-id x-session-id x-session-affinity x-claude-code-session-id x-client-request-id "
    b"x-user-id x-gateway-inference-objective x-gateway-inference-fairness-id".split()
)


def engine_headers(request: web.BaseRequest, request_id: str, traceparent: str | None) -> bytes:
    """`traceparent` names the proxy's own span, and takes the place of the client's."""
    forwarded = [(name, value) for name, value in request.raw_headers if name.lower() in _FORWARDED]
    if traceparent:
        forwarded = [(name, value) for name, value in forwarded if name.lower() != b"traceparent"]
        forwarded.append((b"traceparent", traceparent.encode()))
    forwarded.append((b"X-Request-Id", request_id.encode()))
    return b"".join([b"%b: %b\r\n" % header for header in forwarded])
