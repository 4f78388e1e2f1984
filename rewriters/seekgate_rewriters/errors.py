"""Every failure a user can see. Each API turns these into its own error body."""

from typing import ClassVar, Self


class SetupError(Exception):
    """The settings, the checkpoint and the engine do not fit together. The message names the fix."""


class RequestError(Exception):
    """A request that cannot be answered. `kind` is safe as a metric label; `field` is the part at fault."""

    kind: ClassVar[str] = "internal"
    status: ClassVar[int] = 500
    # pi decides whether to retry from the wording alone.
    prefix: ClassVar[str] = "Internal server error: "

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(f"{self.prefix}{field}: {message}" if field else self.prefix + message)
        self.reason = message
        self.field = field
        self.engine_status: int | None = None
        """The status with which the engine refused, if it did."""

    def inside(self, parent: str) -> Self:
        """The same error, with its field named from `parent` down."""
        if not self.field:
            return type(self)(self.reason, parent)
        separator = "" if self.field.startswith("[") else "."
        return type(self)(self.reason, parent + separator + self.field)


class BadRequestError(RequestError):
    """The request is at fault, so sending it again cannot help."""

    kind = "invalid_request"
    status = 400
    prefix = ""


class ContextOverflowError(BadRequestError):
    """The prompt leaves no room for an answer."""

    kind = "context_overflow"

    def __init__(self, tokens: int, limit: int) -> None:
        # Agents compact their history only on wording that they know; between them they need both sentences.
        super().__init__(
            f"prompt is too long: {tokens} tokens > {limit - 1} maximum. "
            f"This model's maximum context length is {limit} tokens."
        )


class ImageRefusedError(BadRequestError):
    """The engine cannot take one of the prompt's images."""


class UnauthorizedError(BadRequestError):
    """The key is missing or wrong."""

    kind = "unauthorized"
    status = 401


class ForbiddenError(BadRequestError):
    """The client is known, but may not do this."""

    kind = "forbidden"
    status = 403


class NotFoundError(BadRequestError):
    """There is no such route, model or stored entry."""

    kind = "not_found"
    status = 404


class WrongMethodError(BadRequestError):
    """The route exists, but takes another HTTP method."""

    status = 405


class TooLargeError(BadRequestError):
    """The request is past a stated limit."""

    kind = "too_large"
    status = 413


class NoWebSocketError(BadRequestError):
    """The client asked for a WebSocket."""

    status = 426


class TooManyRequestsError(BadRequestError):
    """The client has its whole share of requests in flight. It may try again when one has ended."""

    kind = "too_many_requests"
    status = 429


class EngineError(RequestError):
    """The engine failed, or did not do what it was asked."""

    kind = "engine_error"
    status = 502


class EngineSetupError(EngineError):
    """The engine turns the proxy away, and will until an operator changes a setting."""

    prefix = ""


class EngineTimeoutError(EngineError):
    """The engine fell silent."""

    kind = "engine_timeout"
    status = 504


class UnavailableError(RequestError):
    """The proxy, its store or the engine cannot take the request now."""

    kind = "unavailable"
    status = 503
    prefix = "Service unavailable: "
