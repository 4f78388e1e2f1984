"""The recent requests, with their content, in bounded memory."""

from collections import OrderedDict
from itertools import count

import msgspec

from seekgate.telemetry.record import EngineRequestRecord, RequestRecord
from seekgate.telemetry.summary import Summary
from seekgate_rewriters import Generation, Tokenizer
from seekgate_rewriters.generation.segment import Segment
from seekgate_rewriters.generation.step import Halt, Purpose
from seekgate_rewriters.types.engine import Prompt, TokenChunk

_MAX_BYTES = 64 << 20
_MAX_REQUESTS = 1000
# What an object costs besides its text, and the most that Python takes for a character.
_OBJECT_BYTES = 200
_CHARACTER_BYTES = 4


class Call(msgspec.Struct, frozen=True):
    """A tool call, as the client got it."""

    id: str
    name: str
    arguments: str
    outcome: str
    repairs: tuple[str, ...]


class Answer(msgspec.Struct, frozen=True):
    """One choice, as the client got it."""

    reasoning: str
    text: str
    calls: list[Call]


class EngineExchange(msgspec.Struct, frozen=True):
    """One engine request, and what came back."""

    choice: int
    ending: list[TokenChunk]
    """The end of its prompt, from where that differs from the request's first prompt."""
    purpose: Purpose
    max_tokens: int
    has_grammar: bool
    output: str
    halt: Halt | None
    """Why the proxy left the end of the output out."""


class Content(msgspec.Struct, frozen=True):
    """The text of a request that reached a prompt. The prompt stays as ids until somebody looks at it."""

    tokenizer: Tokenizer
    prompt: list[TokenChunk]
    exchanges: list[EngineExchange]
    answers: list[Answer]

    @property
    def size(self) -> int:
        chunks = [*self.prompt, *(chunk for exchange in self.exchanges for chunk in exchange.ending)]
        texts = [exchange.output for exchange in self.exchanges]
        for answer in self.answers:
            texts += [answer.reasoning, answer.text]
            texts += [text for call in answer.calls for text in (call.name, call.arguments)]
        ids_size = sum([len(chunk.json) + _OBJECT_BYTES for chunk in chunks])
        return ids_size + sum([len(text) * _CHARACTER_BYTES + _OBJECT_BYTES for text in texts])


class Entry(msgspec.Struct):
    """One request that has ended."""

    number: int
    """Unique, which the ids that clients choose need not be."""
    summary: Summary
    error_message: str | None
    previous: int | None
    """The number of its conversation's previous turn."""
    content: Content | None = None
    size: int = 0


class History:
    """Keeps the newest requests that fit. It holds no record, since that would keep images and bodies alive."""

    def __init__(self, max_bytes: int = _MAX_BYTES) -> None:
        self._max_bytes = max_bytes
        self._bytes = 0
        self._entries: OrderedDict[int, Entry] = OrderedDict()
        self._numbers = count(1)

    def add(self, record: RequestRecord, summary: Summary) -> None:
        if not (record.operation or record.error):
            return
        entry = Entry(
            number=next(self._numbers),
            summary=summary,
            error_message=str(record.error)[:2000] if record.error else None,
            previous=self._number_of(summary.previous_request_id),
        )
        content = _capture(record)
        # One huge request must not push out all the others.
        if content and (size := content.size) <= self._max_bytes // 2:
            entry.content = content
            entry.size = size
        self._entries[entry.number] = entry
        self._bytes += entry.size
        while self._bytes > self._max_bytes or len(self._entries) > _MAX_REQUESTS:
            self._bytes -= self._entries.pop(next(iter(self._entries))).size

    def get(self, number: int | None) -> Entry | None:
        return self._entries.get(number) if number else None

    def search(self, text: str) -> list[Entry]:
        """The entries with `text` in an id or a name, newest first."""
        return [entry for entry in reversed(self._entries.values()) if not text or _mentions(entry, text)]

    def _number_of(self, request_id: str | None) -> int | None:
        if request_id is None:
            return None
        newest_first = reversed(self._entries.values())
        return next((entry.number for entry in newest_first if entry.summary.request_id == request_id), None)


def _mentions(entry: Entry, text: str) -> bool:
    # Each API puts a prefix in front of a call's id.
    answers = entry.content.answers if entry.content else []
    if any(call.id in text for answer in answers for call in answer.calls):
        return True
    summary = entry.summary
    ids = (summary.request_id, summary.conversation, summary.trace_id)
    names = (summary.client, summary.model, summary.error, summary.prefix_break or "")
    return any(text in value for value in (*ids, *names))


def _capture(record: RequestRecord) -> Content | None:
    if not (record.prompt and record.tokenizer):
        return None
    exchanges = [_exchange(sent, sent.segment, record.prompt) for sent in record.engine_requests if sent.segment]
    return Content(record.tokenizer, record.prompt.chunks, exchanges, list(map(_answer, record.generations)))


def _exchange(sent: EngineRequestRecord, segment: Segment, first: Prompt) -> EngineExchange:
    request = segment.request
    return EngineExchange(
        choice=sent.choice,
        ending=[] if request.prompt is first else request.prompt.chunks[len(first.chunks) - 1 :],
        purpose=segment.step.purpose,
        max_tokens=request.max_tokens,
        has_grammar=request.constraint is not None,
        output=segment.output,
        halt=segment.halt,
    )


def _answer(generation: Generation) -> Answer:
    calls = [
        Call(call.start.id, call.start.name, call.arguments, call.end.outcome, call.end.repairs)
        for call in generation.calls
    ]
    return Answer(generation.reasoning, generation.text, calls)
