"""Two proxies, and a Valkey that is killed, slow, full or forgetful."""

import asyncio

import pytest

from tests.proxy.store.deployment import TOOLS, deployed, result_of, user
from tests.proxy.store.valkey_server import PASSWORD
from tests.support.proxy import eventually

pytestmark = pytest.mark.valkey
UNAVAILABLE = 503, "store_unavailable", None
NOT_FOUND = 400, "previous_response_not_found", "previous_response_id"


@pytest.fixture
async def gate(two_proxies, valkey):
    await valkey.client.flushall()
    two_proxies.engine.reset()
    two_proxies.writes("Early thought.", "", ("weather", {"city": "Oslo"}))
    return two_proxies


async def assert_only_requests_that_name_an_entry_fail(gate, stored):
    call = stored["output"][-1]
    named, retrieved, unnamed = await asyncio.gather(
        gate.refusal("More?", previous_response_id=stored["id"]),
        gate.send("GET", f"/v1/responses/{stored['id']}"),
        gate.respond([user("Weather?"), call, result_of(stored)], tools=TOOLS, stream=True),
    )
    assert (named, retrieved[0]) == (UNAVAILABLE, 503)
    assert (unnamed["status"], unnamed["store"]) == ("completed", False)
    assert "Early thought." not in gate.prompt


async def test_a_killed_server_and_its_return_with_its_data(gate, valkey):
    stored = await gate.respond("Weather?", tools=TOOLS)
    await valkey.client.save()
    async with valkey.down():
        await assert_only_requests_that_name_an_entry_fail(gate, stored)
    for _ in gate.proxies:
        await gate.respond([result_of(stored)], tools=TOOLS, previous_response_id=stored["id"])
        assert "Early thought." in gate.prompt
    await eventually(lambda: any("the reply was not stored" in proxy.log() for proxy in gate.proxies))
    assert not any(PASSWORD in proxy.log() for proxy in gate.proxies)


async def test_a_restart_between_requests_loses_entries_but_fails_no_write(gate, valkey):
    stored = [await gate.respond("Weather?") for _ in gate.proxies]
    async with valkey.down():
        pass
    assert [(await gate.respond("Weather?"))["store"] for _ in gate.proxies] == [True, True]
    assert await gate.refusal("More?", previous_response_id=stored[0]["id"]) == NOT_FOUND


async def test_a_server_that_does_not_answer_is_waited_for_only_once(gate, valkey):
    async def failures():
        return sum([(await proxy.metrics())("seekgate_store_failures_total") for proxy in gate.proxies])

    async def is_back():
        return all([(await gate.send("GET", path))[0] == 200 for _ in gate.proxies])

    stored = await gate.respond("Weather?", tools=TOOLS)
    path = f"/v1/responses/{stored['id']}"
    failures_before = await failures()
    with valkey.frozen():
        await assert_only_requests_that_name_an_entry_fail(gate, stored)
        # Two requests failed, and the third could neither read nor write.
        assert await failures() == failures_before + 4
        for _ in gate.proxies:
            assert "has stopped answering" in (await gate.send("GET", path))[1]["error"]["message"]
    await eventually(is_back)
    # No late answer is taken for that of another command.
    for _ in range(4):
        assert await gate.ok("GET", path) == stored


async def test_a_reply_ends_only_once_it_can_be_read(gate, valkey):
    await valkey.client.client_pause(500, all=False)
    response = await gate.respond("Weather?", stream=True)
    assert await gate.ok("GET", f"/v1/responses/{response['id']}") == response


async def test_a_full_server_that_refuses_writes_still_serves_what_it_has(gate, valkey):
    stored = await gate.respond("Weather?", tools=TOOLS)
    async with valkey.limited(1, "noeviction"):
        later = await gate.respond([result_of(stored)], tools=TOOLS, previous_response_id=stored["id"])
    assert "Early thought." in gate.prompt
    assert later["store"] is False
    assert await gate.refusal("More?", previous_response_id=later["id"]) == NOT_FOUND


async def test_a_full_server_that_evicts_never_shortens_a_conversation(gate, valkey):
    gate.writes("Hm.", "Sunny.")
    stored = [await gate.respond([user(f"Part {part} of {n}.") for part in range(5)]) for n in range(20)]
    used = (await valkey.client.info("memory"))["used_memory"]
    async with valkey.limited(used - 10_000, "allkeys-random"):
        await valkey.client.ping()
    statuses = set()
    for number, response in enumerate(stored):
        request = {"input": "More?", "previous_response_id": response["id"], "store": False}
        status, _ = await gate.send("POST", "/v1/responses", request)
        statuses.add(status)
        assert status == 400 or gate.prompt.count(f" of {number}.") == 5
    assert 400 in statuses


async def test_use_renews_a_conversation_and_every_entry_expires(gate, valkey):
    first = await gate.respond("Weather?", tools=TOOLS)
    for key in await valkey.client.keys():
        assert 0 < await valkey.client.ttl(key) <= 86400
        await valkey.client.expire(key, 100)
    second = await gate.respond([result_of(first)], tools=TOOLS, previous_response_id=first["id"])
    for key in await valkey.client.keys():
        if await valkey.client.ttl(key) <= 100:
            await valkey.client.delete(key)
    assert await gate.refusal("More?", previous_response_id=first["id"]) == NOT_FOUND
    await gate.respond([result_of(second)], tools=TOOLS, previous_response_id=second["id"])
    assert "Weather?" in gate.prompt


async def test_store_ttl_empties_the_server(valkey):
    async def is_empty():
        return not await valkey.client.keys()

    await valkey.client.flushall()
    async with deployed(store=valkey.url, store_ttl=1) as gate:
        response = await gate.respond("Weather?")
        assert response["store"] is True
        await eventually(is_empty)
        assert await gate.refusal("More?", previous_response_id=response["id"]) == NOT_FOUND
