"""What a request to generate takes from the store, and what it leaves there."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from seekgate.server.context import RequestContext
from seekgate.server.offload import run_sized
from seekgate.store import Store, StoreError
from seekgate.store.history import History
from seekgate.telemetry.logs import log
from seekgate_rewriters import Generation, ResponseAccumulator
from seekgate_rewriters.apis.responses.read import StoredHistoryError
from seekgate_rewriters.apis.shared.base import Writer
from seekgate_rewriters.errors import BadRequestError, NotFoundError
from seekgate_rewriters.state.reasoning import DroppedReasoning, entries_for_answers, entries_for_calls, reconcile
from seekgate_rewriters.types.conversation import Message
from seekgate_rewriters.types.events import Usage
from seekgate_rewriters.types.request import Request

# `run_sized` counts in bytes to tokenize. Reading or digesting stored items is at least this many times quicker.
_QUICKER_THAN_TOKENIZING = 32
# Each item also costs about as much as tokenizing this many bytes.
_BYTES_FOR_AN_ITEM = 8


class PreviousResponseNotFoundError(BadRequestError):
    """The conversation that a request continues is not in the store. The kind is OpenAI's code for it."""

    kind = "previous_response_not_found"


def open_history(context: RequestContext, store: Store) -> History:
    return History(store, context.client.owner, context.settings.max_body_mib << 20, context.reserve_for_stored)


def work_size(size: int, items: int) -> int:
    """For `run_sized`: the work of going through stored items of `size` bytes in all."""
    return size // _QUICKER_THAN_TOKENIZING + items * _BYTES_FOR_AN_ITEM


class RequestStorage:
    """One request's use of the store. A failing store fails the request only in `load_history`."""

    __slots__ = ("_context", "_store", "_used", "loaded_bytes", "thinking")

    def __init__(self, context: RequestContext, store: Store | None) -> None:
        self.loaded_bytes = 0
        """How much longer the conversation is than the request's body."""
        self.thinking: bool | None = False
        """Whether the reply will have reasoning that is worth keeping. None if the model's template does not tell."""
        self._context = context
        self._store = store
        self._used: list[str] = []

    async def load_history(self, needed: StoredHistoryError) -> Request:
        """The request with the items that its `previous_response_id` and its references stand for."""
        if self._store is None:
            raise needed
        request = needed.request
        history = open_history(self._context, self._store)
        previous_id = request.body.previous_response_id
        previous = await _conversation_up_to(previous_id, history) if previous_id else []
        referenced = await history.referenced(request.references) if request.references else {}
        self.loaded_bytes += history.bytes_read
        self._used += history.references_used
        size = work_size(history.bytes_read, len(previous) + len(request.items))
        return await run_sized(size, partial(request.complete, previous, referenced))

    async def restore_reasoning(self, request: Request) -> Request:
        """The request with the reasoning that its client dropped."""
        dropped = await run_sized(work_size(0, len(request.messages)), partial(DroppedReasoning, request))
        if not dropped.missing:
            return request
        await self._look_up(dropped)
        self._used += dropped.used
        self.loaded_bytes += dropped.restored_bytes
        record = self._context.record
        record.reasoning_restored = dropped.restored
        # A template that has no switch for thinking may belong to a model that never thinks.
        record.reasoning_missing = dropped.missing if self.thinking or dropped.restored else 0
        return replace(request, messages=dropped.messages)

    async def save(
        self, writer: Writer, choices: list[ResponseAccumulator], generations: Sequence[Generation], usage: Usage
    ) -> None:
        """Call it before the reply's last bytes."""
        request = writer.request
        if self._store is None or not request.store:
            return
        entries: dict[str, bytes] = {}
        shared: dict[str, bytes] = {}
        answers: list[Message] = []
        for generation in self._that_thought(generations):
            if calls := generation.calls:
                entries |= entries_for_calls(generation.reasoning, [call.start.id for call in calls])
            # A client that wrote the start of the turn will send back more than this text.
            elif not request.continues:
                answers.append(Message("assistant", generation.text, generation.reasoning))
        try:
            if answers:
                entries |= await self._entries_for_answers(self._store, request, answers)
            if response := writer.for_store(choices, usage):
                size = work_size(response.size, len(response.input))
                with_response = await run_sized(size, partial(response.entries, entries))
                entries = with_response.new
                shared = with_response.shared
            if entries or self._used:
                await self._store.put(self._context.client.owner, entries, shared, self._used)
        except StoreError as error:
            self._report("the reply was not stored", error)
            writer.is_stored = False

    async def _look_up(self, dropped: DroppedReasoning) -> None:
        try:
            while self._store and (wanted := dropped.wanted):
                dropped.take(await self._store.get(self._context.client.owner, wanted))
        except StoreError as error:
            self._report("reasoning was not restored", error)

    def _that_thought(self, generations: Sequence[Generation]) -> Sequence[Generation]:
        if self.thinking is None:
            return [generation for generation in generations if generation.reasoning]
        return generations if self.thinking else ()

    async def _entries_for_answers(self, store: Store, request: Request, answers: list[Message]) -> dict[str, bytes]:
        entries = await run_sized(work_size(0, len(request.messages)), partial(entries_for_answers, request, answers))
        # A call's id is always new, but the same answer may have been given before.
        earlier = await store.get(self._context.client.owner, list(entries))
        return {key: reconcile(entries[key], stored) for key, stored in zip(entries, earlier, strict=True)}

    def _report(self, event: str, error: StoreError) -> None:
        self._context.record.store_failures += 1
        log("warning", event, request_id=self._context.id, reason=error.reason)


async def _conversation_up_to(response_id: str, history: History) -> list[bytes]:
    try:
        record = await history.record(response_id)
        return await history.contents(await history.item_keys(record))
    except NotFoundError as error:
        raise PreviousResponseNotFoundError(error.reason, "previous_response_id") from None
