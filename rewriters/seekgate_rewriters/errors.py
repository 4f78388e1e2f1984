"""Every failure a user can see. Each API turns these into its own error body."""

from typing import ClassVar


class SetupError(Exception):
    """The settings, the checkpoint and the engine do not fit together. The message names the fix."""


class RequestError(Exception):
    """A request that cannot be answered. `kind` is safe as a metric label; `field` is the part at fault."""

    kind: ClassVar[str] = "internal"
    status: ClassVar[int] = 500
    # pi decides whether to retry from the wording alone.
    lead: ClassVar[str] = "Internal server error: "

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(f"{self.lead}{field}: {message}" if field else self.lead + message)
        self.reason = message
        self.field = field
        self.engine_status: int | None = None
        """The status with which the engine refused, if it did."""


class BadRequestError(RequestError):
    kind, status, lead = "invalid_request", 400, ""


class ContextOverflowError(BadRequestError):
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
    kind, status = "unauthorized", 401


class NotFoundError(BadRequestError):
    kind, status = "not_found", 404


class WrongMethodError(BadRequestError):
    status = 405


class ForbiddenError(BadRequestError):
    kind, status = "forbidden", 403


class TooManyRequestsError(BadRequestError):
    kind, status = "too_many_requests", 429


class TooLargeError(BadRequestError):
    kind, status = "too_large", 413


class NoWebSocketError(BadRequestError):
    status = 426


class EngineError(RequestError):
    kind, status = "engine_error", 502


class UnavailableError(RequestError):
    kind, status, lead = "unavailable", 503, "Service unavailable: "


class EngineTimeoutError(EngineError):
    kind, status = "engine_timeout", 504
