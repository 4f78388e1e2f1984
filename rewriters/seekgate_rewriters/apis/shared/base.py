"""What an API provides, and the framing of server-sent events."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec

from seekgate_rewriters.cache import Cache
from seekgate_rewriters.errors import RequestError
from seekgate_rewriters.prompt.plan import Plan
from seekgate_rewriters.state.responses import FinishedResponse
from seekgate_rewriters.types.accumulator import ResponseAccumulator
from seekgate_rewriters.types.events import Event, Usage, unique_id
from seekgate_rewriters.types.request import Request

to_json = msgspec.json.Encoder().encode


def data_event(data: dict[str, Any]) -> bytes:
    return b"data: %b\n\n" % to_json(data)


def named_event(data: dict[str, Any]) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (data["type"].encode(), to_json(data))


class Reply(msgspec.Struct):
    """What is known about a reply before the model writes."""

    plan: Plan
    model: str
    input_tokens: int
    reasoning_field: str = "reasoning_content"
    """Where Chat Completions puts the reasoning."""


class Writer(ABC):
    """Writes one reply: either `whole`, or `start`, any `write` and `keep_alive`, then `end` or `fail`."""

    def __init__(self, reply: Reply) -> None:
        self.reply = reply
        self.request = reply.plan.request
        self.id = unique_id()
        self.created = int(time.time())
        self.is_stored = self.request.store
        """What the reply says, if its API has a field for it. Clear it if the store has refused the reply."""

    def streamed_choices(self) -> list[ResponseAccumulator]:
        """What a stream's writer keeps of the reply, if it needs to keep any."""
        return []

    def for_store(self, choices: list[ResponseAccumulator], usage: Usage) -> FinishedResponse | None:
        """None on an API whose replies cannot be retrieved."""
        return None

    @abstractmethod
    def whole(self, choices: list[ResponseAccumulator], usage: Usage) -> dict[str, Any]: ...

    def whole_in_pieces(self, choices: list[ResponseAccumulator], usage: Usage) -> Iterator[bytes]:
        """The JSON of `whole`. An API with several choices writes one at a time, so that other work can go on."""
        yield to_json(self.whole(choices, usage))

    @abstractmethod
    def start(self) -> bytes: ...

    @abstractmethod
    def write(self, choice: int, events: list[Event]) -> bytes: ...

    @abstractmethod
    def keep_alive(self) -> bytes: ...

    @abstractmethod
    def end(self, usage: Usage) -> bytes: ...

    def end_in_pieces(self, usage: Usage) -> Iterator[bytes]:
        """The bytes of `end`, for an API whose last event repeats the whole reply."""
        yield self.end(usage)

    @abstractmethod
    def fail(self, error: RequestError) -> bytes: ...


class PartWriter(Writer, ResponseAccumulator):
    """For the APIs whose streams open, extend and close one part at a time. The hooks `emit` what they write."""

    def __init__(self, reply: Reply) -> None:
        Writer.__init__(self, reply)
        ResponseAccumulator.__init__(self)
        self._emitted: list[bytes] = []
        self.emit = self._emitted.append

    def streamed_choices(self) -> list[ResponseAccumulator]:
        return [self]

    def write(self, choice: int, events: list[Event]) -> bytes:
        self.add(events)
        data = b"".join(self._emitted)
        self._emitted.clear()
        return data


@dataclass(frozen=True)
class Api:
    """One client API: its route, its reader, its writer and the shape of its errors."""

    name: str
    path: str
    read: Callable[[bytes, Cache], Request]
    writer: type[Writer]
    error_body: Callable[[RequestError], dict[str, Any]]
    count_path: str | None = None
    count_body: Callable[[int], dict[str, Any]] = lambda tokens: {"input_tokens": tokens}
    own_fields: Mapping[str, str] = field(default_factory=dict)
    """Its own names for the fields that errors outside the readers call by Chat's names."""

    def reword(self, error: RequestError) -> RequestError:
        own = self.own_fields.get(error.field or "")
        if own is None:
            return error
        reworded = type(error)(error.reason, own)
        reworded.engine_status = error.engine_status
        return reworded
