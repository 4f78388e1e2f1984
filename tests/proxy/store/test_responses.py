"""Stored responses, as a client sees them."""

import asyncio

import pytest
from openai.types.responses import ResponseItemList

from tests.proxy.store.deployment import TOOLS, deployed, result_of, user
from tests.support.proxy import eventually
from tests.support.scenes import hold

NOT_FOUND = 400, "previous_response_not_found", "previous_response_id"


def reference(item):
    return {"type": "item_reference", "id": item["id"]}


@pytest.mark.parametrize("stream", [False, True])
async def test_a_continued_conversation_gets_the_prompt_of_its_whole_history(gate, stream):
    history, previous, new = [], None, user("Weather?")
    for step in range(4):
        gate.writes(f"Thought {step}.", "Looking.", *[("weather", {"city": "Oslo"})] * (step != 2))
        await gate.respond([*history, new], tools=TOOLS, store=False)
        whole_prompt = gate.prompt
        response = await gate.respond([new], tools=TOOLS, previous_response_id=previous, stream=stream)
        assert gate.prompt == whole_prompt
        assert (response["store"], response["previous_response_id"]) == (True, previous)
        history += [new, *response["output"]]
        previous = response["id"]
        new = user("And tomorrow?") if step == 2 else result_of(response)
    assert [gate.prompt.count(f"Thought {step}.") for step in range(3)] == [1, 1, 1]


async def test_instructions_are_not_inherited_and_input_is_optional(gate):
    first = await gate.respond("Weather?", instructions="Be brief.")
    await gate.respond("More?", previous_response_id=first["id"], instructions="Be kind.")
    assert "Be brief." not in gate.prompt
    assert "Be kind.<｜User｜>Weather?" in gate.prompt
    await gate.ok("POST", "/v1/responses", {"previous_response_id": first["id"]})
    assert "Sunny." in gate.prompt


async def test_a_reference_stands_for_its_item(gate):
    gate.writes("Hm.", "Looking.", ("weather", {"city": "Oslo"}))
    first = await gate.respond("Weather?", tools=TOOLS)
    await gate.respond([user("Weather?"), *first["output"], result_of(first)], tools=TOOLS)
    whole_prompt = gate.prompt
    listed = await gate.ok("GET", f"/v1/responses/{first['id']}/input_items")
    # The type of a reference is optional.
    references = [{"id": listed["data"][0]["id"]}, *map(reference, first["output"])]
    second = await gate.respond([*references, result_of(first)], tools=TOOLS)
    assert gate.prompt == whole_prompt
    await gate.respond([result_of(second)], tools=TOOLS, previous_response_id=second["id"])
    assert gate.prompt.startswith(whole_prompt)


@pytest.mark.parametrize("fields", [{}, {"stream": True}, {"max_output_tokens": 4}])
async def test_a_retrieved_response_is_the_one_that_was_sent(gate, fields):
    response = await gate.respond([user("é\n")] * 31, instructions="Be brief.", tools=TOOLS, **fields)
    assert await gate.ok("GET", f"/v1/responses/{response['id']}") == response


async def test_the_input_is_listed_a_page_at_a_time(gate):
    first = await gate.respond([user("Again.")] * 40)
    second = await gate.respond(
        [{"role": "assistant", "content": "So."}, user("Last.")], previous_response_id=first["id"]
    )
    path = f"/v1/responses/{second['id']}/input_items"
    pages = [await gate.ok("GET", path)]
    while pages[-1]["has_more"]:
        pages.append(await gate.ok("GET", f"{path}?after={pages[-1]['last_id']}"))
    assert [len(ResponseItemList.model_validate(page).data) for page in pages] == [20, 20, 4]
    oldest_first = (await gate.ok("GET", f"{path}?order=asc&limit=100"))["data"]
    assert [item for page in pages for item in page["data"]] == oldest_first[::-1]
    assert [item["content"][0]["text"] for item in oldest_first] == ["Again."] * 40 + ["Hm.", "Sunny.", "So.", "Last."]
    for query in ("limit=0", "limit=many", "order=up", "after=msg_1"):
        status, reply = await gate.send("GET", f"{path}?{query}")
        assert (status, reply["error"]["param"]) == (400, query.partition("=")[0])


async def test_deleting_a_response_leaves_the_later_ones_whole(gate):
    first = await gate.respond("Weather?")
    second = await gate.respond("More?", previous_response_id=first["id"])
    path = f"/v1/responses/{first['id']}"
    assert await gate.ok("DELETE", path) == {"id": first["id"], "object": "response", "deleted": True}
    for method in ("GET", "DELETE"):
        assert (await gate.send(method, path))[0] == 404
    assert await gate.refusal("More?", previous_response_id=first["id"]) == NOT_FOUND
    assert await gate.refusal([user("Hi"), reference(first["output"][1])]) == (404, "not_found", "input[1].id")
    await gate.respond("Again?", previous_response_id=second["id"])
    assert "Weather?" in gate.prompt


async def test_no_id_leads_to_the_input_of_a_deleted_response(gate):
    response = await gate.respond([user(f"Secret {number}.") for number in range(40)])
    path = f"/v1/responses/{response['id']}"
    listed = (await gate.ok("GET", f"{path}/input_items?order=asc&limit=100"))["data"]
    await gate.respond([reference(listed[39]), reference(listed[31])], store=False)
    assert "Secret 39.\n\nSecret 31." in gate.prompt
    past_the_input = {"id": listed[0]["id"].removesuffix("0") + "40"}
    assert (await gate.refusal([reference(past_the_input)]))[0] == 404
    await gate.ok("DELETE", path)
    assert (await gate.refusal([reference(listed[0])]))[0] == 404


async def test_a_request_in_flight_does_not_bring_back_what_was_deleted_meanwhile(gate):
    first = await gate.respond("Weather?")
    history = [user("Weather?"), reference(first["output"][1]), user("More?")]
    may_answer = hold(gate.engine, after="Hm.")
    in_flight = asyncio.create_task(gate.respond(history))
    await eventually(lambda: len(gate.engine.requests) == 2)
    await gate.ok("DELETE", f"/v1/responses/{first['id']}")
    may_answer.set()
    await in_flight
    assert (await gate.refusal(history))[0] == 404


async def test_a_response_belongs_to_its_client(gate):
    response = await gate.respond("Weather?")
    path = f"/v1/responses/{response['id']}"
    input_item = (await gate.ok("GET", f"{path}/input_items"))["data"][0]
    for method, route in (("GET", path), ("GET", f"{path}/input_items"), ("DELETE", path)):
        assert (await gate.send(method, route, key="bob-key"))[0] == 404
    assert await gate.refusal("More?", "bob-key", previous_response_id=response["id"]) == NOT_FOUND
    for item in (input_item, response["output"][0]):
        assert (await gate.refusal([reference(item)], "bob-key"))[0] == 404
    assert await gate.ok("GET", path, key="alice-spare") == response


async def test_store_false_keeps_nothing(gate):
    response = await gate.respond("Weather?", store=False)
    assert response["store"] is False
    assert await gate.refusal("More?", previous_response_id=response["id"]) == NOT_FOUND
    assert (await gate.refusal([reference(response["output"][1])]))[0] == 404


@pytest.mark.parametrize("made_up", ["resp_1", "resp_*\r\nFLUSHALL", "é" * 5000])
async def test_a_made_up_id_is_not_found(gate, made_up):
    assert await gate.refusal("More?", previous_response_id=made_up) == NOT_FOUND
    assert (await gate.refusal([{"type": "item_reference", "id": made_up}]))[0] == 404


async def test_references_cannot_make_a_conversation_larger_than_a_body_may_be(gate):
    response = await gate.respond([user("Hi") | {"padding": "x" * 100_000}])
    item = (await gate.ok("GET", f"/v1/responses/{response['id']}/input_items"))["data"][0]
    assert (await gate.refusal([reference(item)] * 30))[:2] == (413, "too_large")


@pytest.mark.slow
async def test_without_a_store_a_response_says_that_it_was_not_kept():
    async with deployed(store="none") as gate:
        response = await gate.respond("Weather?")
        assert response["store"] is False
        assert (await gate.send("GET", f"/v1/responses/{response['id']}"))[0] == 404
        assert (await gate.refusal("More?", previous_response_id=response["id"]))[::2] == NOT_FOUND[::2]
