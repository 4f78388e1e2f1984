"""An engine's errors, in each of their shapes, as ours."""

import re
from dataclasses import dataclass
from typing import Any

from seekgate.engines.kinds import KINDS
from seekgate.engines.kinds.kind import EngineKind
from seekgate_rewriters import jsontext
from seekgate_rewriters.errors import (
    BadRequestError,
    ContextOverflowError,
    EngineError,
    EngineSetupError,
    ImageRefusedError,
    RequestError,
    TooLargeError,
    UnavailableError,
)

# Any engine's wording counts, since they borrow each other's and a router may stand between.
_OVERFLOW = re.compile("|".join(kind.overflow for kind in KINDS.values()))
_LIMIT = re.compile(
    r"(?:context.length|context.size|allowed length|model length|max_\w+_len|max_num_tokens)\D{1,12}(\d{1,9})"
)


class IdsRefusedError(UnavailableError):
    """The engine, or a router in front of it, takes no token ids. That will not pass by itself, so ask rarely."""


class TooManyImagesError(ImageRefusedError):
    """The engine would take the prompt with no more than `limit` images."""

    def __init__(self, limit: int) -> None:
        super().__init__(f"the engine takes at most {limit} images in a prompt")
        self.limit = limit


@dataclass(frozen=True)
class Failure:
    """What an engine said of a request that it did not answer."""

    status: int
    """The one that the error names, if it came under HTTP 200."""
    message: str
    code: str


def read_failure(status: int, body: bytes) -> Failure:
    """`body` is an error response, or an error event under HTTP 200."""
    text = body.decode(errors="replace")
    outer = jsontext.read_object(text) or {}
    inner: Any = outer.get("error", outer)
    details = inner if isinstance(inner, dict) else {"message": inner}
    message = str(details.get("message") or details.get("detail") or text or "no reason given")
    code = details.get("code")
    return Failure(code if status == 200 and isinstance(code, int) else status, message[:500], str(code))


def translate_failure(kind: EngineKind, status: int, body: bytes, prompt_length: int) -> RequestError:
    failure = read_failure(status, body)
    error = _classify(kind, failure, prompt_length)
    error.engine_status = failure.status
    return error


def _classify(kind: EngineKind, failure: Failure, prompt_length: int) -> RequestError:
    status = failure.status
    message = failure.message
    if _OVERFLOW.search(f"{message} {failure.code}"):
        limit = _LIMIT.search(message)
        return ContextOverflowError(prompt_length, min(int(limit[1]), prompt_length) if limit else prompt_length)
    if kind.image_limit and (limit := re.search(kind.image_limit, message)):
        return TooManyImagesError(int(limit[1]))
    if kind.image_refusal and re.search(kind.image_refusal, message):
        # Its own message may quote the image.
        return ImageRefusedError("the engine cannot take one of the images")
    if status in (401, 403):
        return EngineSetupError("the engine refused the proxy's key; check the backend_key setting")
    if status == 405 or 300 <= status < 400:
        return EngineSetupError(f"the engine is not at that address (status {status}); check the backend setting")
    if status == 413:
        return TooLargeError(
            "the prompt is too large for the engine or for a gateway in front of it; "
            "raise that server's limit on request bodies (client_max_body_size in nginx)"
        )
    if status in (429, 503):
        return UnavailableError(f"the engine is overloaded or starting: {message}")
    if _blames_request(kind, failure):
        return BadRequestError(f"the engine refused the request: {message}")
    return EngineError(f"the engine failed (status {status}): {message}")


def _blames_request(kind: EngineKind, failure: Failure) -> bool:
    if kind.request_fault and failure.status in (200, 400):
        return re.search(kind.request_fault, failure.message) is not None
    return failure.status in (400, 422, 431)
