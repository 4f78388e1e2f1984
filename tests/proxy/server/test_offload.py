import json
import threading

import pytest

from seekgate.server.offload import reading_size, run_sized


@pytest.mark.parametrize(
    ("messages", "length", "thread"),
    [
        (1, 100, "Main"),
        (300, 2000, "Main"),
        (10_000, 1, "render_"),
        (1, 2 << 20, "render_"),
        (1, 5 << 20, "render-huge"),
    ],
)
async def test_only_quick_reading_stays_on_the_loop(messages, length, thread):
    body = json.dumps({"messages": [{"role": "user", "content": "a" * length}] * messages}).encode()
    assert (await run_sized(reading_size(body), threading.current_thread)).name.startswith(thread)


@pytest.mark.parametrize("value", [[[]] * 200_000, [""] * 200_000, "\\" * 400_000], ids=["arrays", "values", "escapes"])
def test_a_dense_body_is_not_quick_to_read(value):
    body = json.dumps({"messages": value}).encode()
    assert reading_size(body) == len(body) < 1 << 20
