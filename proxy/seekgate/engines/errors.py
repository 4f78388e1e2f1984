"""An engine's errors, in each of their shapes, as ours."""

import re
from typing import Any

from seekgate.engines.kinds import KINDS, EngineKind
from seekgate_rewriters import jsontext
from seekgate_rewriters.errors import (
    BadRequestError,
    ContextOverflowError,
    EngineError,
    RequestError,
    UnavailableError,
)

# Any engine's wording counts, since they borrow each other's and a router may stand between.
_OVERFLOW = re.compile("|".join(kind.overflow for kind in KINDS.values()))
_LIMIT = re.compile(r"(?:context.length|context.size|allowed length|max_\w+|model length)\D{1,12}(\d{1,9})")


def translate_failure(kind: EngineKind, status: int, body: bytes, prompt_length: int) -> RequestError:
    """`body` is an error response, or an error event under HTTP 200."""
    text = body.decode(errors="replace")
    outer = jsontext.read_object(text) or {}
    inner: Any = outer.get("error", outer)
    details = inner if isinstance(inner, dict) else {"message": inner}
    message = str(details.get("message") or details.get("detail") or text or "no reason given")[:500]
    if status == 200 and isinstance(details.get("code"), int):
        status = details["code"]
    if _OVERFLOW.search(f"{message} {details.get('code')}"):
        limit = _LIMIT.search(message)
        return ContextOverflowError(prompt_length, min(int(limit[1]), prompt_length) if limit else prompt_length)
    if status in (401, 403):
        return EngineError("the engine refused the proxy's key; check the backend_key setting")
    if status in (429, 503):
        return UnavailableError(f"the engine is overloaded or starting: {message}")
    if status in (400, 422) and re.search(kind.request_fault, message):
        return BadRequestError(f"the engine refused the request: {message}")
    return EngineError(f"the engine failed (status {status}): {message}")
