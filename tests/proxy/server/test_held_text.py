"""The text that replies hold counts against `requests_mib`."""

import asyncio

import pytest

from tests.support.client import ask
from tests.support.proxy import proxied_engine
from tests.support.scenes import PROFILE, hold

pytestmark = pytest.mark.slow


async def test_the_longest_reply_ends_when_text_fills_the_budget_and_a_short_one_goes_on():
    async with proxied_engine(PROFILE, config={"requests_mib": 2}) as (proxy, engine):
        release = hold(engine, "Begun ")
        short = asyncio.create_task(ask(proxy))
        await engine.started.wait()
        hold(engine, "word " * 60_000)
        assert (await ask(proxy)).status == 503
        release.set()
        assert (await short).text == "Begun end"
