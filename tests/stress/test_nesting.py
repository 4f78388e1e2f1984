"""A JSON decoder goes as deep as the stack allows, which is far deeper than Python code can follow it."""

import pytest

from tests.stress.mutations import nested_at_each_place
from tests.stress.seeds import ROUTES
from tests.support.proxy import proxied_engine

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("depth", [2000, 15_000, 70_000])
async def test_a_deep_value_at_any_place_is_ignored_or_refused(depth):
    statuses = set()
    async with proxied_engine("v4.1") as (proxy, engine):
        engine.script = "Done."
        for path, (_, seeds) in ROUTES.items():
            for seed in seeds:
                for body in nested_at_each_place(seed, depth):
                    async with proxy.http.post(path, data=body) as response:
                        await response.read()
                        statuses.add(response.status)
        assert "unexpected failure" not in proxy.log()
    # The 502s are for the requests with an output format, which the scripted answer does not fit.
    assert statuses == {200, 400, 502}
