import json
import random

import pytest

from seekgate.server.offload import reading_size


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
