"""One JSON object a line, on standard error."""

import contextlib
import logging
import os
import sys
import traceback
from datetime import UTC, datetime
from typing import Any

import msgspec
from aiohttp.http import HttpProcessingError
from aiohttp.web import RequestPayloadError

_LEVELS = logging.getLevelNamesMapping()
_logger = logging.getLogger("seekgate")


def log(level: str, event: str, **fields: Any) -> None:
    if _logger.isEnabledFor(_LEVELS[level.upper()]):
        line = {"time": datetime.now(UTC), "level": level, "event": event, **fields}
        # A full disk or a closed pipe must not cost a client its answer.
        with contextlib.suppress(OSError):
            sys.stderr.buffer.write(msgspec.json.encode(line) + b"\n")
            sys.stderr.buffer.flush()


def describe_exception(error: BaseException) -> dict[str, Any]:
    """Its type and place. Its text is left out, because it may quote a request."""
    frames = traceback.extract_tb(error.__traceback__)
    return {"exception": type(error).__name__, "at": [f"{frame.filename}:{frame.lineno}" for frame in frames]}


class _LibraryHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        if isinstance(error, HttpProcessingError | RequestPayloadError):
            # Anyone can send this, so it must not set off alerts on errors.
            log("info", "malformed HTTP", exception=type(error).__name__)
            return
        # Unformatted, since aiohttp's arguments and exceptions can hold a client's header lines.
        event = str(record.msg).partition("\n")[0]
        log(record.levelname.lower(), event, logger=record.name, **(describe_exception(error) if error else {}))


def configure_logs(level: str) -> None:
    logging.basicConfig(level=logging.WARNING, handlers=[_LibraryHandler()], force=True)
    _logger.setLevel(level.upper())
    # These libraries print advice as plain text, through handlers that they install on import.
    for variable in ("TRANSFORMERS_VERBOSITY", "HF_HUB_VERBOSITY"):
        os.environ.setdefault(variable, "error")
