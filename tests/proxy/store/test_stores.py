"""The stores themselves, and how much a conversation takes of them."""

import asyncio
import json
from unittest.mock import AsyncMock

import pytest

from seekgate.store import StoreError, open_store
from seekgate.store.history import History
from seekgate.store.memory import MemoryStore
from seekgate_rewriters.errors import NotFoundError, SetupError
from seekgate_rewriters.state import keys
from seekgate_rewriters.state.responses import Blob, FinishedResponse

MIB = 1 << 20


@pytest.fixture(params=["memory", pytest.param("valkey", marks=pytest.mark.valkey)])
def location(request):
    return "memory" if request.param == "memory" else request.getfixturevalue("valkey").url


@pytest.fixture
async def store(location):
    store = open_store(location, MIB, 60)
    yield store
    await store.close()


class Clock:
    now = 0

    def __call__(self):
        return self.now


async def save_turn(store, number, conversation):
    """Adds a question and an answer of about 2 kB each to `conversation`, and returns the response's id."""
    question, answer = (Blob(json.dumps(f"{role} {number} " + "x" * 2000).encode()) for role in ("Q", "A"))
    response = FinishedResponse(
        id=f"resp_{number:024x}",
        fields=b"{}",
        instructions=Blob(b"null"),
        tools=Blob(b"[]"),
        input=[*conversation, question],
        output={f"msg_{number:024x}": answer},
    )
    entries = response.entries({})
    await store.put("alice", entries.new, entries.shared)
    conversation += question, answer
    return response.id


async def conversation_of(store, response_id):
    reserve = AsyncMock()
    history = History(store, "alice", 32 * MIB, reserve)
    items = await history.contents(await history.item_keys(await history.record(response_id)))
    reserve.assert_awaited_with(sum(map(len, items)))
    return items


async def test_an_owner_sees_only_its_own_entries(store):
    await store.put("a:b", {"c": b"new"}, {"d": b""})
    assert await store.get("a:b", ["d", "x", "c"]) == [b"", None, b"new"]
    assert await store.get("a", ["b:c", "c"]) == [None, None]
    await store.delete("a", ["c"])
    await store.delete("a:b", ["d"])
    assert await store.get("a:b", ["c", "d"]) == [b"new", None]


async def test_a_new_entry_replaces_and_a_shared_one_does_not(store):
    await store.put("o", {"new": b"1"}, {"shared": b"1"})
    await store.put("o", {"new": b"2"}, {"shared": b"2"})
    assert await store.get("o", ["new", "shared"]) == [b"2", b"1"]


async def test_an_entry_that_was_only_used_is_not_written(store):
    await store.put("o", {"kept": b"1"}, {})
    await store.put("o", {}, {}, used=["kept", "deleted"])
    assert await store.get("o", ["kept", "deleted"]) == [b"1", None]


async def test_a_write_that_cannot_fit_is_refused_and_evicts_nothing(store):
    await store.put("o", {"small": b"1"}, {})
    with pytest.raises(StoreError, match="store_mib"):
        await store.put("o", {}, {"large": bytes(MIB + 1)})
    assert await store.get("o", ["small"]) == [b"1"]


async def test_more_keys_than_go_in_one_round_trip(store):
    entries = {f"key{number}": b"%d" % number for number in range(2100)}
    await store.put("o", {}, entries)
    assert await store.get("o", list(entries)) == list(entries.values())


async def test_many_requests_at_once_get_their_own_values(store):
    async def write_and_read(number):
        await store.put("o", {f"key{number}": b"%d" % number}, {"common": b"1"})
        return await store.get("o", [f"key{number}"])

    assert await asyncio.gather(*map(write_and_read, range(100))) == [[b"%d" % number] for number in range(100)]


@pytest.mark.parametrize("address", ["127.0.0.1:port", "127.0.0.1?no_such_option=1", "127.0.0.1?db=first"])
def test_a_bad_url_is_refused_at_start_up_without_its_password(address):
    with pytest.raises(SetupError) as refusal:
        open_store(f"redis://:secret@{address}", MIB, 60)
    assert "secret" not in str(refusal.value)


async def test_memory_is_bounded_and_what_is_in_use_stays():
    store = MemoryStore(100_000, 60)
    for number in range(500):
        await store.put("o", {f"key{number}": bytes(1000)}, {"in use": b"%d" % number})
        assert store.size <= 100_000
    assert await store.get("o", ["in use", "key0", "key499"]) == [b"0", None, bytes(1000)]


async def test_a_conversation_outlives_its_early_responses():
    clock, conversation = Clock(), []
    store = MemoryStore(MIB, 60, clock)
    first = await save_turn(store, 1, conversation)
    clock.now = 50
    second = await save_turn(store, 2, conversation)
    clock.now = 100
    with pytest.raises(NotFoundError):
        await conversation_of(store, first)
    assert await conversation_of(store, second) == [item.data for item in conversation]
    clock.now = 110
    with pytest.raises(NotFoundError):
        await conversation_of(store, second)
    assert store.size == 0


async def test_a_conversation_that_has_lost_an_item_is_not_found(store):
    conversation = []
    await save_turn(store, 1, conversation)
    response_id = await save_turn(store, 2, conversation)
    await store.delete("alice", [conversation[0].key])
    with pytest.raises(NotFoundError, match="has left the store"):
        await conversation_of(store, response_id)


async def test_a_chain_takes_memory_in_proportion_to_its_text_and_three_reads():
    class CountingStore(MemoryStore):
        reads = 0

        async def get(self, owner, keys):
            self.reads += 1
            return await super().get(owner, keys)

    store, conversation, sizes = CountingStore(64 * MIB, 60), [], []
    for number in range(200):
        response_id = await save_turn(store, number, conversation)
        sizes.append(store.size)
    assert sizes[199] < 2.1 * sizes[99]
    assert sizes[199] < 2 * sum(len(item.data) for item in conversation)
    assert await conversation_of(store, response_id) == [item.data for item in conversation]
    assert store.reads == 3


async def test_the_entries_behind_an_input_reference_are_renewed_with_its_conversation():
    store = MemoryStore(MIB, 60)
    conversation = [Blob(b'"Hi"')] * 40
    response_id = await save_turn(store, 1, conversation)
    history = History(store, "alice", MIB, AsyncMock())
    await history.referenced({0: keys.input_item_id(response_id, 3)})
    record = await history.record(response_id)
    assert history.references_used == [keys.response_key(response_id), record.pages[0]]
