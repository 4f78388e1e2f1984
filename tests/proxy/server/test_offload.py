import json

import pytest

from seekgate.server.offload import reading_size

MESSAGE = {"role": "user", "content": "hi"}
LONG_MESSAGE = {"role": "user", "content": "word " * 1000}


def sizes(messages):
    body = json.dumps({"messages": messages}, separators=(",", ":")).encode()
    return [reading_size(body) for _ in range(100)]


@pytest.mark.parametrize("before", [0, 3, 50])
def test_a_body_with_many_objects_counts_as_more_work_than_an_agents_turn_wherever_they_are(before):
    dense = [LONG_MESSAGE] * before + [MESSAGE] * 10_000 + [LONG_MESSAGE] * (50 - before)
    assert min(sizes(dense)) > 2 * max(sizes([LONG_MESSAGE] * 110))
