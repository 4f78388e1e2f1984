import asyncio
import json
import random
import threading
from pathlib import Path

import pytest

from seekgate.server.offload import end_idle_threads, reading_size, run_sized
from tests.support.client import PATHS, request_body
from tests.support.proxy import eventually, proxied_engine
from tests.support.scenes import ANSWER, PROFILE


def message(length):
    return json.dumps({"role": "user", "content": "a" * length}, separators=(",", ":")) + ","


def block(size):
    """Half of it is tiny messages."""
    dense = message(2) * (size // 2 // len(message(2)))
    return dense + message(size - len(dense) - len(message(0)))


def sizes(messages):
    return [reading_size(messages.encode()) for _ in range(100)]


TURN = message(5000) * 110
DENSE_BODIES = {
    "at the start": message(2) * 10_000 + message(5000) * 50,
    "at the end": message(5000) * 50 + message(2) * 10_000,
    **{f"in blocks of {size} KiB": block(size << 10) * (960 // size) for size in (16, 32, 64)},
}


@pytest.mark.parametrize("where", DENSE_BODIES)
def test_many_objects_count_as_more_work_than_an_agents_turn_wherever_they_are(where, monkeypatch):
    monkeypatch.setattr(random, "random", random.Random(0).random)
    assert min(sizes(DENSE_BODIES[where])) > max(sizes(TURN))


def dialogue(sizes, salt):
    roles = ("user", "assistant")
    messages = [{"role": roles[at % 2], "content": f"{at} word " * (size // 8)} for at, size in enumerate(sizes)]
    return {"messages": messages, "cache_salt": salt}


def render_threads(proxy):
    """By name, since the watcher of the settings starts a thread at a time of its own."""
    names = Path(f"/proc/{proxy.process.pid}/task").glob("*/comm")
    return sum(name.read_text().startswith("render") for name in names)


@pytest.mark.parametrize(
    ("sizes", "threads_alone"),
    [([5000] * 101, 0), ([100_000], 0), ([5000] * 50 + [300_000], 1)],
    ids=["a new conversation", "a long result", "a message longer than a slice"],
)
async def test_a_lone_request_needs_a_thread_only_for_a_huge_message_and_gets_the_same_ids(sizes, threads_alone):
    async with proxied_engine(PROFILE) as (proxy, engine):
        engine.script = ANSWER
        await proxy.post(PATHS["chat"], dialogue(sizes, "alone"))
        assert render_threads(proxy) == threads_alone

        engine.delay = 60
        other = asyncio.create_task(proxy.post(PATHS["chat"], request_body("chat")))
        await eventually(lambda: len(engine.requests) == 2)
        engine.delay = 0
        await proxy.post(PATHS["chat"], dialogue(sizes, "beside another"))
        other.cancel()
        assert render_threads(proxy) == 1
        alone, _, beside_another = engine.requests
        assert alone.ids == beside_another.ids


async def test_a_thread_outlasts_the_pause_between_turns_and_ends_after_a_long_one():
    async def thread_after(seconds):
        for _ in range(seconds):
            end_idle_threads()
        return await run_sized(1 << 20, threading.current_thread)

    first = await thread_after(0)
    assert await thread_after(100) is first
    assert await thread_after(100) is first
    assert await thread_after(200) is not first
    first.join(10)
    assert not first.is_alive()
