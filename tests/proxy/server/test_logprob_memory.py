"""Log probabilities that a reply holds count against `requests_mib`."""

import asyncio

import pytest

from tests.support.client import PATHS, request_body
from tests.support.engines import DONE, open_stream, sse, text_event
from tests.support.proxy import proxied_engine
from tests.support.scenes import PROFILE

pytestmark = pytest.mark.slow

BUDGET_MIB = 16
TOKENS_IN_A_MIB = 450


@pytest.fixture(scope="module")
async def pair():
    async with proxied_engine(PROFILE, config={"requests_mib": BUDGET_MIB, "max_body_mib": 1}) as pair:
        yield pair


def write_logprobs(engine, mib):
    """Makes the engine send that much and wait. Setting the returned event lets it finish."""
    top = {f"token_id:{1000 + rank}": -1.123456789 - rank for rank in range(20)}
    logprobs = {"tokens": ["token_id:1000"], "token_logprobs": [-1.0], "top_logprobs": [top]}
    choice = {"index": 0, "text": engine.tokenizer.decode([1000]), "token_ids": [1000], "logprobs": logprobs}
    may_finish = asyncio.Event()

    async def answer(request):
        response = await open_stream(request)
        await response.write(sse({"choices": [choice]}) * mib * TOKENS_IN_A_MIB)
        await may_finish.wait()
        await response.write(text_event("", "stop") + DONE)
        return response

    engine.fault = answer
    return may_finish


async def ask(proxy, api="chat", **fields):
    body = request_body(api, logprobs=True, top_logprobs=20, **fields)
    async with proxy.http.post(PATHS[api], json=body) as response:
        return response.status, await response.text()


async def test_replies_that_find_the_budget_full_are_refused_and_the_others_finish(pair):
    proxy, engine = pair
    may_finish = write_logprobs(engine, mib=5)
    asked = [asyncio.create_task(ask(proxy)) for _ in range(4)]
    await asyncio.wait(asked, return_when=asyncio.FIRST_COMPLETED, timeout=30)
    may_finish.set()
    assert {status for status, _ in await asyncio.gather(*asked)} == {200, 503}


async def test_one_reply_may_hold_half_of_the_budget_and_a_chat_stream_holds_none(pair):
    proxy, engine = pair
    write_logprobs(engine, mib=10).set()
    status, text = await ask(proxy)
    assert (status, "top_logprobs: the log probabilities need" in text) == (413, True)
    assert "event: response.failed" in (await ask(proxy, "responses", stream=True))[1]
    assert (await ask(proxy, stream=True))[1].endswith("data: [DONE]\n\n")
