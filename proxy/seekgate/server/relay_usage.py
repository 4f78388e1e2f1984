"""Finds the usage in a relayed completion's reply as its bytes pass through."""

import json
from abc import ABC, abstractmethod

import msgspec

from seekgate.engines.routes.route import EngineUsage
from seekgate_rewriters.errors import EngineError

_MAX_EVENT = 16 << 20
# Every engine puts the usage after the choices, so a reply of any size needs only its end kept.
_KEPT_END = 16 << 10
_USAGE_KEY = b'"usage":'


class _Choice(msgspec.Struct, gc=False):
    index: int = 0
    text: str | None = None


class _Event(msgspec.Struct, gc=False):
    choices: list[_Choice] = []
    usage: EngineUsage | None = None


_decode_event = msgspec.json.Decoder(_Event).decode


class UsageReader(ABC):
    """Reads one reply."""

    def __init__(self) -> None:
        self.output = bytearray()
        """The output so far as UTF-8, by which a reply without usage is counted."""

    @abstractmethod
    def feed(self, data: bytes) -> bytes:
        """The bytes that can now go to the client."""

    def finish(self) -> bytes:
        """What is left for the client at the end."""
        return b""

    @abstractmethod
    def usage(self) -> EngineUsage | None: ...


class WholeUsageReader(UsageReader):
    """For a reply that is one JSON object."""

    _end = b""

    def feed(self, data: bytes) -> bytes:
        self._end = (self._end + data)[-_KEPT_END:]
        return data

    def usage(self) -> EngineUsage | None:
        after_key = self._end.rpartition(_USAGE_KEY)[2]
        try:
            value, _ = json.JSONDecoder().raw_decode(after_key.decode().lstrip())
            return msgspec.convert(value, EngineUsage)
        except ValueError, RecursionError:
            return None


class StreamUsageReader(UsageReader):
    """For a stream. The proxy always asks for the usage event, so it takes it out again if the client did not."""

    def __init__(self, client_wants_usage: bool) -> None:
        super().__init__()
        self._client_wants_usage = client_wants_usage
        self._unread = bytearray()
        self._total: EngineUsage | None = None
        self._by_choice: dict[int, EngineUsage] = {}

    def feed(self, data: bytes) -> bytes:
        self._unread += data
        if b"\n" not in data:
            if len(self._unread) > _MAX_EVENT:
                raise EngineError("the engine sent an endless line")
            return b""
        *lines, self._unread = self._unread.split(b"\n")
        return b"".join([line + b"\n" for line in lines if self._read_line(line)])

    def finish(self) -> bytes:
        return bytes(self._unread)

    def usage(self) -> EngineUsage | None:
        if self._total or not self._by_choice:
            return self._total
        # llama.cpp gives each choice's usage with its last event, and no total.
        each = list(self._by_choice.values())
        return msgspec.structs.replace(each[0], completion_tokens=sum([usage.completion_tokens or 0 for usage in each]))

    def _read_line(self, line: bytearray) -> bool:
        """Whether the line goes to the client."""
        try:
            event = _decode_event(line.removeprefix(b"data:"))
        except ValueError, RecursionError:
            return True
        for choice in event.choices:
            self.output += (choice.text or "").encode()
            if event.usage:
                self._by_choice[choice.index] = event.usage
        if event.choices or event.usage is None:
            return True
        self._total = event.usage
        return self._client_wants_usage
