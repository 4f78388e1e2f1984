"""Finds again the reasoning that a client has dropped from its history.

A turn with calls is known by their ids. An answer without calls has no id, so it is known by a digest of its text and
of the conversation before it. If the model gave one answer twice, with different reasoning, neither is restored.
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


class _Ambiguous(msgspec.Struct, tag="ambiguous", gc=False):
    """The entry of an answer that has had more than one reasoning."""


_Entry = _Thought | _LaterCall | _Ambiguous
_ENTRY: msgspec.json.Decoder[_Entry] = msgspec.json.Decoder(_Entry)
_to_json = msgspec.json.Encoder().encode
_pack = msgspec.msgpack.Encoder().encode


def uses_tools(request: Request) -> bool:
    """Without tools, the formats leave earlier reasoning out of the prompt, so it is neither kept nor looked for."""
    return bool(request.tools or [message for message in request.messages if message.calls or message.tools])


def reconcile(entry: bytes, earlier: bytes | None) -> bytes:
    """What to store under a key that may have an `earlier` entry, from another choice or another request."""
    return entry if earlier is None or earlier == entry else _to_json(_Ambiguous())


def lacks_reasoning(request: Request) -> bool:
    return bool([turn for turn in request.messages if turn.role == "assistant" and not turn.reasoning])


def entries_for_calls(reasoning: str, call_ids: Sequence[str]) -> dict[str, bytes]:
    """What to store for a turn in which the model made these calls."""
    first, *later = filter(None, map(keys.call_key, call_ids))
    entries = {first: _to_json(_Thought(reasoning))}
    for key in later:
        entries[key] = _to_json(_LaterCall(first))
    return entries


def entries_for_answers(request: Request, answers: Sequence[Message]) -> dict[str, bytes]:
    """What to store for the turns without calls that the model wrote in reply to `request`, one for each choice."""
    answer_keys = _AnswerKeys(request)
    entries: dict[str, bytes] = {}
    for answer in answers:
        key = answer_keys.key(len(request.messages), answer.text)
        entries[key] = reconcile(_to_json(_Thought(answer.reasoning)), entries.get(key))
    return entries


class DroppedReasoning:
    """The earlier turns of a request that have no reasoning. Look up `wanted` and `take` it, until none is wanted."""

    def __init__(self, request: Request) -> None:
        self.messages = list(request.messages)
        """With the reasoning that has been found so far."""
        self.restored = 0
        self.missing = 0
        self.restored_bytes = 0
        self.used: list[str] = []
        """The keys of the entries found, which should live as long as the conversation does."""
        self._positions: dict[str, int] = {}
        history = request.messages[:-1] if request.continues else request.messages
        answer_keys = _AnswerKeys(request)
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
            self.used.append(key)
            entry = _ENTRY.decode(value)
            if isinstance(entry, _Ambiguous):
                continue
            if isinstance(entry, _LaterCall):
                first_calls[position] = entry.first_call
                continue
            self.missing -= 1
            # Empty reasoning is stored too: a turn in which the model did not think has lost nothing.
            if entry.text:
                self.messages[position] = replace(self.messages[position], reasoning=entry.text)
                self.restored += 1
                self.restored_bytes += len(value)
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

    def __init__(self, request: Request) -> None:
        self._request = request
        self._messages = request.messages
        self._digest: xxh3_128 | None = None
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
        if self._digest is None:
            self._digest = _digest_of_setting(self._request)
        for message in self._messages[start:position]:
            self._digest.update(_for_digest(message))
        self._digested = position
        answer = self._digest.copy()
        # Clients trim the text that they send back.
        answer.update(_pack(text.strip()))
        return keys.answer_key(answer.hexdigest())


def _digest_of_setting(request: Request) -> xxh3_128:
    """What comes before the first message. A gateway that has one key for all its users parts them by the salt."""
    definitions = [tool.definition for tool in request.tools]
    return xxh3_128(_pack((request.options.get("cache_salt"), definitions)))


def _for_digest(message: Message) -> bytes:
    """Field by field, so that a change to `Message` does not change the keys."""
    parts = [part if isinstance(part, str) else (part.kind, part.base64.decode()) for part in message.parts]
    calls = [(call.name, call.arguments) for call in message.calls]
    return _pack((message.role, parts, calls))
