"""Why a prompt could, or could not, be found in the engine's prefix cache. Only hashes are kept.

A prompt is a list of chunks, about one for each turn. Each chunk gets a digest of the prompt up to its end, and the
digests that were sent before tell how much of a new prompt an engine may have cached.

Usually that part ends where an earlier prompt ended, and all is well. If it does not, the request is either a new
conversation or a known one that has changed. Its messages tell which, and comparing the two tells what changed.
"""

from itertools import islice
from typing import Literal

import msgspec

from seekgate_rewriters.types.conversation import Conversation, Message
from seekgate_rewriters.types.engine import Prompt

# Format: the request only added messages, but the model's format renders an earlier turn differently now.
BreakCause = Literal["system", "tools", "effort", "message", "format"]

# The tracker holds two periods of this size. The other sizes are what CPython takes for each thing in one.
_PERIOD_BYTES = 7 << 20
_DIGEST_BYTES = 80
_MESSAGE_BYTES = 45
_PROMPT_BYTES = 550
# How many similar prompts one request is compared with.
_MAX_CANDIDATES = 4
# Templates write the header of a turn differently once the turn is over. So few tokens are no break.
_HEADER_TOKENS = 16
_INSTRUCTIONS = ("system", "developer")


class PrefixBreak(msgspec.Struct, frozen=True, gc=False):
    """The first difference between a conversation's prompt and its previous one."""

    cause: BreakCause
    lost_tokens: int
    """The tokens that would have been reusable without it."""
    message: int | None = None
    """Which message changed, counted from 1 after the system text."""


class PrefixMatch(msgspec.Struct, frozen=True, gc=False):
    """How a prompt relates to those that were sent before it."""

    reusable_tokens: int
    """The tokens at its start that an earlier prompt also had, in whole chunks."""
    previous_request_id: str | None = None
    """The conversation's previous turn, if it is known."""
    broke: PrefixBreak | None = None


class _SentPrompt(msgspec.Struct, gc=False):
    """The latest prompt of a conversation, with a hash for each of its parts."""

    request_id: str
    tokens: int
    system: int
    tools: int
    effort: int
    messages: tuple[int, ...]
    """Those after the system text."""
    keys: list[int]
    """What it can be found by: the digest of all its chunks, its last message, and the model's last turn."""


class _Period:
    """What was sent in one stretch of time."""

    def __init__(self) -> None:
        self.digests: set[int] = set()
        """With each digest it has those of all the chunks before."""
        self.prompts: dict[int, _SentPrompt] = {}
        self.bytes = 0

    def remember(self, sent: _SentPrompt) -> None:
        for key in sent.keys:
            self.prompts[key] = sent
        self.bytes += _PROMPT_BYTES + _MESSAGE_BYTES * len(sent.messages)

    def forget(self, sent: _SentPrompt) -> None:
        keys = [key for key in sent.keys if self.prompts.get(key) is sent]
        for key in keys:
            self.prompts.pop(key, None)
        if keys:
            self.bytes -= _PROMPT_BYTES + _MESSAGE_BYTES * len(sent.messages)


class PrefixTracker:
    """Remembers recent prompts, and explains each new one by them.

    When the current period is full, it takes the place of the past one. So whatever is still in use stays known.
    """

    def __init__(self, period_bytes: int = _PERIOD_BYTES) -> None:
        self._period_bytes = period_bytes
        self._current = _Period()
        self._past = _Period()

    def add(self, request_id: str, cache: tuple[str, ...], conversation: Conversation, prompt: Prompt) -> PrefixMatch:
        """`cache` names the prefix cache that the prompt goes to. Prompts for different caches never match."""
        if self._current.bytes >= self._period_bytes:
            self._past = self._current
            self._current = _Period()
        scope = hash(cache)
        # The last chunk only opens the model's turn, and the next prompt has the whole turn in its place.
        chunks = prompt.chunks[:-1]
        digest = scope
        digests = [digest]
        tokens = 0
        for chunk in chunks:
            digest = hash((digest, chunk.json))
            digests.append(digest)
            tokens += chunk.length
        reusable_chunks = self._note_digests(digests)
        reusable_tokens = tokens
        for chunk in chunks[reusable_chunks:]:
            reusable_tokens -= chunk.length

        messages = tuple(map(hash, conversation.messages))
        dialogue_start = _count_instructions(conversation.messages)
        keys = [digest, hash((scope, *messages[-1:]))]
        model_turn = _last_model_turn(conversation.messages)
        if model_turn is not None:
            keys.append(hash((scope, messages[model_turn])))
        sent = _SentPrompt(
            request_id=request_id,
            tokens=tokens,
            system=hash((messages[:dialogue_start], conversation.schema)),
            tools=hash(conversation.tools),
            effort=hash((conversation.thinking, conversation.effort)),
            messages=messages[dialogue_start:],
            keys=keys,
        )

        previous = self._find(digests[reusable_chunks])
        broke = None
        # Opening turns are alike in many conversations, so only a later turn can be known by its messages.
        if previous is None and model_turn is not None and (previous := self._find_by_messages(scope, sent)):
            has_new_answer = model_turn - dialogue_start >= len(previous.messages)
            broke = _find_break(previous, sent, reusable_tokens, has_new_answer)
        if previous:
            self._current.forget(previous)
            self._past.forget(previous)
        self._current.remember(sent)
        return PrefixMatch(reusable_tokens, previous.request_id if previous else None, broke)

    def _note_digests(self, digests: list[int]) -> int:
        """Returns how many chunks were sent before. `digests[n]` is the digest of the first n."""
        current = self._current
        count = len(digests) - 1
        sent_in_past = 0
        while count and digests[count] not in current.digests:
            current.digests.add(digests[count])
            current.bytes += _DIGEST_BYTES
            if not sent_in_past and digests[count] in self._past.digests:
                sent_in_past = count
            count -= 1
        return sent_in_past or count

    def _find(self, key: int) -> _SentPrompt | None:
        return self._current.prompts.get(key) or self._past.prompts.get(key)

    def _find_by_messages(self, scope: int, sent: _SentPrompt) -> _SentPrompt | None:
        found = (self._find(hash((scope, message))) for message in reversed(sent.messages))
        candidates = islice(filter(None, found), _MAX_CANDIDATES)
        return next((earlier for earlier in candidates if _continues(sent, earlier)), None)


def _count_instructions(messages: list[Message]) -> int:
    """How many messages make up the system text."""
    count = 0
    while count < len(messages) and messages[count].role in _INSTRUCTIONS:
        count += 1
    return count


def _last_model_turn(messages: list[Message]) -> int | None:
    at = len(messages) - 1
    while at >= 0 and messages[at].role != "assistant":
        at -= 1
    return at if at >= 0 else None


def _continues(current: _SentPrompt, earlier: _SentPrompt) -> bool:
    """Whether it has most of the earlier prompt's messages, and does not just ask something else after them."""
    had = set(earlier.messages)
    kept = had.intersection(current.messages)
    goes_on = len(current.messages) > len(earlier.messages) or kept.issuperset(earlier.messages[-1:])
    return goes_on and len(kept) > len(had) / 2


def _find_break(
    previous: _SentPrompt, current: _SentPrompt, reusable_tokens: int, has_new_answer: bool
) -> PrefixBreak | None:
    lost_tokens = min(previous.tokens, current.tokens) - reusable_tokens
    if lost_tokens <= 0:
        return None
    if previous.effort != current.effort:
        return PrefixBreak("effort", lost_tokens)
    if previous.system != current.system:
        return PrefixBreak("system", lost_tokens)
    if previous.tools != current.tools:
        return PrefixBreak("tools", lost_tokens)
    for number, (before, now) in enumerate(zip(previous.messages, current.messages, strict=False), start=1):
        if before != now:
            return PrefixBreak("message", lost_tokens, number)
    # Without a new answer, the last chunk has only grown, as when a user's text joins the tool results before it.
    if has_new_answer and lost_tokens > _HEADER_TOKENS:
        return PrefixBreak("format", lost_tokens)
    return None
