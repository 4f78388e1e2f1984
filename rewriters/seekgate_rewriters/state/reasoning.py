"""Finds again the reasoning that a client has dropped from its history.

A turn with calls is known by their ids. An answer without calls has no id, so it is known by a digest of its text and
of the conversation before it.
"""

from collections.abc import Mapping, Sequence

import msgspec
from msgspec.structs import replace
from xxhash import xxh3_128

from seekgate_rewriters.state import keys
from seekgate_rewriters.types.conversation import Message
from seekgate_rewriters.types.request import Request


class _Thought(msgspec.Struct, tag="reasoning", gc=False):
    """The entry of an answer, or of a turn's first call."""

    text: str


class _LaterCall(msgspec.Struct, tag="later_call", gc=False):
    """The entry of each further call of a turn, so that the text is held once."""

    first_call: str
    """The first call's key."""


_ENTRY: msgspec.json.Decoder[_Thought | _LaterCall] = msgspec.json.Decoder(_Thought | _LaterCall)
_to_json = msgspec.json.Encoder().encode
_pack = msgspec.msgpack.Encoder().encode


def uses_tools(request: Request) -> bool:
    """Without tools, the formats leave earlier reasoning out of the prompt, so it is neither kept nor looked for."""
    return bool(request.tools) or any(message.calls or message.tools for message in request.messages)


def entries_for_turn(request: Request, reasoning: str, text: str, call_ids: Sequence[str]) -> dict[str, bytes]:
    """What to store for the turn that the model wrote in reply to `request`."""
    thought = _to_json(_Thought(reasoning))
    call_keys = [key for key in map(keys.call_key, call_ids) if key]
    if call_keys:
        first, *later = call_keys
        return {first: thought} | dict.fromkeys(later, _to_json(_LaterCall(first)))
    if request.continues:
        # The client wrote the start of this turn, and will send back more than `text`.
        return {}
    end = len(request.messages)
    return {_AnswerKeys(request.messages).key(end, text): thought}


class DroppedReasoning:
    """The earlier turns of a request that have no reasoning. Look up `wanted` and `take` it, until none is wanted."""

    def __init__(self, request: Request) -> None:
        self.messages = list(request.messages)
        """With the reasoning that has been found so far."""
        self.restored = 0
        self.missing = 0
        self.found: dict[str, bytes] = {}
        """The entries in use, which should live as long as the conversation does."""
        self._positions: dict[str, int] = {}
        history = request.messages[:-1] if request.continues else request.messages
        answer_keys = _AnswerKeys(history)
        for position, turn in enumerate(history):
            if turn.role != "assistant" or turn.reasoning:
                continue
            key = keys.call_key(turn.calls[0].id) if turn.calls else answer_keys.key(position, turn.text)
            self.missing += 1
            if key:
                self._positions.setdefault(key, position)

    @property
    def wanted(self) -> list[str]:
        return list(self._positions)

    def take(self, values: Sequence[bytes | None]) -> None:
        """`values` are the store's for `wanted`. More is wanted only where a turn has lost its first call."""
        first_calls: dict[int, str] = {}
        for (key, position), value in zip(self._positions.items(), values, strict=True):
            if value is None:
                continue
            self.found[key] = value
            entry = _ENTRY.decode(value)
            if isinstance(entry, _LaterCall):
                first_calls[position] = entry.first_call
                continue
            self.missing -= 1
            # Empty reasoning is stored too: a turn in which the model did not think has lost nothing.
            if entry.text:
                self.messages[position] = replace(self.messages[position], reasoning=entry.text)
                self.restored += 1
        self._positions = self._without_split_turns(first_calls) if first_calls else {}

    def _without_split_turns(self, first_calls: Mapping[int, str]) -> dict[str, int]:
        """Some clients make a turn of each parallel call. The reasoning then belongs to the first call's turn alone."""
        leading = {keys.call_key(turn.calls[0].id) for turn in self.messages if turn.calls}
        wanted: dict[str, int] = {}
        for position, key in first_calls.items():
            if key not in leading:
                wanted.setdefault(key, position)
        self.missing -= len(first_calls) - len(wanted)
        return wanted


class _AnswerKeys:
    """The keys of a conversation's answers. Asked for in order, they take one pass over it in all.

    The digest covers everything before the answer, so that one user's reasoning cannot reach another's prompt through
    a common reply such as "Done.". A call that was made here has a random id, which stands for all that came before it.
    """

    def __init__(self, messages: Sequence[Message]) -> None:
        self._messages = messages
        self._digest = xxh3_128()
        self._digested = 0

    def key(self, position: int, text: str) -> str:
        """The key of an answer that follows the first `position` messages."""
        start = self._digested
        for earlier in reversed(range(start, position)):
            calls = self._messages[earlier].calls
            if calls and (call_key := keys.call_key(calls[-1].id)):
                self._digest = xxh3_128(call_key.encode())
                start = earlier + 1
                break
        for message in self._messages[start:position]:
            self._digest.update(_for_digest(message))
        self._digested = position
        answer = self._digest.copy()
        # Clients trim the text that they send back.
        answer.update(_pack(text.strip()))
        return keys.answer_key(answer.hexdigest())


def _for_digest(message: Message) -> bytes:
    """Field by field, so that a change to `Message` does not change the keys."""
    parts = [part if isinstance(part, str) else (part.kind, part.base64) for part in message.parts]
    calls = [(call.name, call.arguments) for call in message.calls]
    return _pack((message.role, parts, calls))
