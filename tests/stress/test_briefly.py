"""A few seconds of the soak and of the route fuzzer, so that neither can rot."""

import pytest

from tests.stress.fuzz_routes import fuzz
from tests.stress.soak import soak

pytestmark = pytest.mark.slow


async def test_a_small_soak():
    outcomes = (await soak(streams=100, requests=500, kills=1))["outcomes"]
    assert outcomes["exactly right"] > 100
    assert outcomes["client left"] and outcomes["error event"] + outcomes["error status"]


async def test_the_first_cases_of_the_route_fuzzer():
    outcomes, findings = await fuzz(iter(range(1500)), profiles=("v4.1", "v3.1"))
    assert findings == []
    assert min(outcomes["200"], outcomes["400"], outcomes["raw"]) > 100
