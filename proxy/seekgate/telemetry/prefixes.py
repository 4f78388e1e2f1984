"""Why a prompt could, or could not, be found in the engine's prefix cache. Only hashes are kept.

A prompt is a list of chunks, about one for each turn. Each chunk gets a digest of the prompt up to its end, and the
digests that were sent before tell how much of a new prompt an engine may have cached.

Usually that part ends where an earlier prompt ended, and all is well. If it does not, the request is either a new
conversation or a known one that has changed. Its messages tell which, and comparing the two tells what changed.
"""

from collections import OrderedDict
from itertools import islice
from typing import Literal

import msgspec

from seekgate_rewriters.types.conversation import Conversation, Message
from seekgate_rewriters.types.engine import Prompt

# Format: the request only added messages, but the model's format renders an earlier turn differently now.
BreakCause = Literal["system", "tools", "effort", "message", "format"]

# With these limits the tracker stays under 20 MB.
_MAX_CHUNKS = 60_000
_MAX_MESSAGES = 400_000
# What a remembered prompt weighs, in messages, besides its own.
_PROMPT_OVERHEAD = 20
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


class PrefixTracker:
    """Remembers recent prompts, and explains each new one by them."""

    def __init__(self, max_chunks: int = _MAX_CHUNKS, max_messages: int = _MAX_MESSAGES) -> None:
        self._max_chunks = max_chunks
        self._max_messages = max_messages
        # When the newer set is full it becomes the older one, so a digest lasts for as long as it is in use.
        self._newer_digests: set[int] = set()
        self._older_digests: set[int] = set()
        self._prompts: OrderedDict[int, _SentPrompt] = OrderedDict()
        self._weight = 0

    def add(self, request_id: str, cache: tuple[str, ...], conversation: Conversation, prompt: Prompt) -> PrefixMatch:
        """`cache` names the prefix cache that the prompt goes to. Prompts for different caches never match."""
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
        current = _SentPrompt(
            request_id=request_id,
            tokens=tokens,
            system=hash((messages[:dialogue_start], conversation.schema)),
            tools=hash(conversation.tools),
            effort=hash((conversation.thinking, conversation.effort)),
            messages=messages[dialogue_start:],
            keys=keys,
        )

        previous = self._prompts.get(digests[reusable_chunks])
        broke = None
        # Opening turns are alike in many conversations, so only a later turn can be known by its messages.
        if previous is None and model_turn is not None and (previous := self._find_by_messages(scope, current)):
            has_new_answer = model_turn - dialogue_start >= len(previous.messages)
            broke = _find_break(previous, current, reusable_tokens, has_new_answer)
        if previous:
            self._forget(previous)
        self._remember(current)
        return PrefixMatch(reusable_tokens, previous.request_id if previous else None, broke)

    def _note_digests(self, digests: list[int]) -> int:
        """Returns how many chunks were sent before. `digests[n]` is the digest of the first n."""
        if len(self._newer_digests) >= self._max_chunks:
            self._older_digests = self._newer_digests
            self._newer_digests = set()
        newer = self._newer_digests
        # A set that has a digest has all those before it, so only the end of a known prompt is looked at.
        count = min(len(digests) - 1, self._max_chunks)
        reusable = 0
        while count and digests[count] not in newer:
            newer.add(digests[count])
            if not reusable and digests[count] in self._older_digests:
                reusable = count
            count -= 1
        return reusable or count

    def _find_by_messages(self, scope: int, current: _SentPrompt) -> _SentPrompt | None:
        found = (self._prompts.get(hash((scope, message))) for message in reversed(current.messages))
        candidates = islice(filter(None, found), _MAX_CANDIDATES)
        return next((earlier for earlier in candidates if _continues(current, earlier)), None)

    def _remember(self, sent: _SentPrompt) -> None:
        for key in sent.keys:
            if key in self._prompts:
                self._remove(key)
            self._prompts[key] = sent
        self._weight += len(sent.keys) * (len(sent.messages) + _PROMPT_OVERHEAD)
        while self._weight > self._max_messages:
            self._remove(next(iter(self._prompts)))

    def _forget(self, sent: _SentPrompt) -> None:
        for key in sent.keys:
            if self._prompts.get(key) is sent:
                self._remove(key)

    def _remove(self, key: int) -> None:
        self._weight -= len(self._prompts.pop(key).messages) + _PROMPT_OVERHEAD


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
