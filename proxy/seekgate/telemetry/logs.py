"""One JSON object a line, on standard error. A thread writes the lines, so a full pipe never stops the event loop."""

import atexit
import logging
import os
import sys
import threading
import time
import traceback
from collections import deque
from datetime import UTC, datetime
from typing import Any

import msgspec
from aiohttp.http import HttpProcessingError
from aiohttp.web import RequestPayloadError

_LEVELS = {name.lower(): number for name, number in logging.getLevelNamesMapping().items()}
_MAX_WAITING_LINES = 10_000
# Waking the thread for each line would cost a small request a tenth of its time, so lines go out in batches.
_BATCH_SECONDS = 0.1
_EXIT_SECONDS = 1


class LineWriter:
    """Writes lines to a file descriptor from its own thread, and drops those that the descriptor cannot take."""

    def __init__(self, descriptor: int) -> None:
        self.dropped = 0
        self._descriptor = descriptor
        self._lines: deque[bytes] = deque()
        self._has_lines = threading.Event()
        self._is_closing = False
        self._thread = threading.Thread(target=self._run, name="log", daemon=True)
        self._thread.start()

    def add(self, line: bytes) -> None:
        if len(self._lines) >= _MAX_WAITING_LINES:
            self.dropped += 1
            return
        self._lines.append(line)
        if not self._has_lines.is_set():
            self._has_lines.set()

    def close(self) -> None:
        """Waits briefly for the lines that are left."""
        self._is_closing = True
        self._has_lines.set()
        self._thread.join(_EXIT_SECONDS)

    def _run(self) -> None:
        while not self._is_closing:
            self._has_lines.wait()
            time.sleep(_BATCH_SECONDS)
            self._has_lines.clear()
            self._write_waiting()
        self._write_waiting()

    def _write_waiting(self) -> None:
        unwritten = b"".join([self._lines.popleft() for _ in range(len(self._lines))])
        try:
            while unwritten:
                written = os.write(self._descriptor, unwritten)
                unwritten = unwritten[written:]
        except OSError:  # a full disk, or a closed pipe
            self.dropped += unwritten.count(b"\n")


_logger = logging.getLogger("seekgate")
_writer: LineWriter | None = None


def log(level: str, event: str, **fields: Any) -> None:
    write_line(level, {"time": datetime.now(UTC), "level": level, "event": event, **fields})


def write_line(level: str, line: object) -> None:
    """`line` has its time, level and event already. Does nothing until `configure_logs` has been called."""
    if _writer and _logger.isEnabledFor(_LEVELS[level]):
        _writer.add(msgspec.json.encode(line) + b"\n")


def dropped_lines() -> int:
    return _writer.dropped if _writer else 0


def describe_exception(error: BaseException) -> dict[str, Any]:
    """Its type and place. Its text is left out, because it may quote a request."""
    places = [f"{frame.f_code.co_filename}:{line}" for frame, line in traceback.walk_tb(error.__traceback__)]
    return {"exception": type(error).__name__, "at": places}


class _LibraryHandler(logging.Handler):
    """Turns the libraries' records into lines of this log."""

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        if isinstance(error, HttpProcessingError | RequestPayloadError):
            # Anyone can send this, so it must not set off alerts on errors.
            log("info", "malformed HTTP", exception=type(error).__name__)
            return
        # Unformatted, since aiohttp's arguments and exceptions can hold a client's header lines.
        event = str(record.msg).partition("\n")[0]
        level = "error" if record.levelno >= logging.ERROR else "warning"
        log(level, event, logger=record.name, **(describe_exception(error) if error else {}))


def configure_logs(level: str) -> None:
    global _writer
    _writer = LineWriter(sys.stderr.fileno())
    atexit.register(_writer.close)
    _logger.setLevel(level.upper())
    logging.basicConfig(level=logging.WARNING, handlers=[_LibraryHandler(logging.WARNING)], force=True)
    logging.captureWarnings(True)
    # These libraries print advice as plain text, through handlers that they install on import.
    for variable in ("TRANSFORMERS_VERBOSITY", "HF_HUB_VERBOSITY"):
        os.environ.setdefault(variable, "error")
