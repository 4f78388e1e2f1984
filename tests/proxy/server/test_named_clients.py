"""Named clients, each held to its own models, share, ceiling and priority, and pages of other origins."""

import asyncio

import pytest

from tests.support import records
from tests.support.client import PATHS, ask, request_body
from tests.support.engines import ScriptedEngine
from tests.support.proxy import eventually, running_proxy
from tests.support.scenes import ANSWER, PROFILE, hold

SEARCH = {"x-api-key": "search-key"}
BATCH = {"x-api-key": "batch-key"}
UNNAMED = {"x-api-key": "unnamed-key"}
PAGE = {"Origin": "https://chat.example.com"}


@pytest.fixture(scope="module")
async def started():
    async with ScriptedEngine(PROFILE, adapters=["tuned", "forgotten"]) as engine:
        settings = {
            "profile": PROFILE,
            "client_keys": ["unnamed-key"],
            "clients": [
                {"name": "search", "keys": ["search-key", "next-key"], "models": ["quick"], "max_requests": 3},
                {"name": "batch", "keys": ["batch-key"], "max_tokens": 50, "priority": 10},
            ],
            "cors_origins": ["https://Chat.example.com/"],
            "default_model": "org/base",
            "models": [
                {"name": "org/base", "aliases": ["quick"], "backend": engine.url, "backend_model": engine.model},
                {"name": "special", "backend": engine.url, "backend_model": "tuned"},
            ],
        }
        async with running_proxy(config=settings) as proxy:
            await eventually(lambda: len(records.log_lines(proxy, event="model ready")) == 2)
            yield proxy, engine


@pytest.fixture
def pair(started):
    _, engine = started
    engine.reset()
    engine.script = ANSWER
    return started


async def get(proxy, path, headers):
    async with proxy.http.get(path, headers=headers) as response:
        return response.status, await response.json()


async def test_a_client_uses_only_its_own_models_under_any_of_their_names(pair, api):
    proxy, _ = pair
    for model, status in [("quick", 200), ("org/base", 200), ("unknown", 200), ("special", 403)]:
        assert (await ask(proxy, api, headers=SEARCH, model=model)).status == status
    assert (await ask(proxy, api, headers=BATCH, model="special")).status == 200


async def test_a_client_is_shown_only_its_own_models(pair):
    proxy, _ = pair
    _, listed = await get(proxy, "/v1/models", SEARCH)
    _, catalog = await get(proxy, "/v1/models?client_version=1", SEARCH)
    assert [card["id"] for card in listed["data"]] == [card["slug"] for card in catalog["models"]]
    assert [card["id"] for card in listed["data"]] == ["org/base", "quick"]
    assert (await get(proxy, "/v1/models/special", SEARCH))[0] == 403


@pytest.mark.parametrize("spelling", ["org/base", "org%2Fbase"])
async def test_a_models_id_may_hold_a_slash(pair, spelling):
    status, card = await get(pair[0], f"/v1/models/{spelling}", SEARCH)
    assert (status, card["id"], card["input_modalities"]) == (200, "org/base", ["text"])


async def test_an_adapter_is_served_only_if_it_is_configured(pair):
    proxy, engine = pair
    assert (await ask(proxy, headers=BATCH, model="tuned")).text == ANSWER
    assert engine.requests[-1].adapter == "tuned"
    reply = await ask(proxy, headers=BATCH, model="forgotten")
    assert reply.status == 404
    assert "backend_model: forgotten" in reply.message
    assert (await ask(proxy, headers=SEARCH, model="tuned")).status == 403


async def test_a_client_past_its_share_gets_429_on_any_of_its_keys_while_others_go_on(pair):
    proxy, engine = pair
    release = hold(engine)
    admitted = asyncio.gather(ask(proxy, headers=SEARCH, n=2), ask(proxy, headers=SEARCH), ask(proxy, headers=BATCH))
    await eventually(lambda: engine.active == 4)
    refused = [await ask(proxy, api, headers={"x-api-key": "next-key"}) for api in PATHS]
    release.set()
    assert [(reply.status, reply.headers["Retry-After"]) for reply in refused] == [(429, "1")] * 3
    assert {reply.status for reply in await admitted} == {200}
    assert (await ask(proxy, headers=SEARCH, n=3)).status == 200
    assert (await records.request_line(proxy, refused[0].headers["X-Request-Id"]))["client"] == "search"


async def test_more_choices_than_the_whole_share_are_not_worth_a_retry(pair):
    reply = await ask(pair[0], headers=SEARCH, n=4)
    assert (reply.status, reply.error["param"]) == (400, "n")


@pytest.mark.parametrize(("asked", "sent"), [(None, 50), (1000, 50), (20, 20)])
async def test_the_output_ceiling_holds(pair, api, asked, sent):
    proxy, engine = pair
    await ask(proxy, api, headers=BATCH, **{"max_output_tokens" if api == "responses" else "max_tokens": asked})
    assert engine.requests[-1].body["max_tokens"] == sent


@pytest.mark.parametrize(
    ("client", "asked", "sent"),
    [(BATCH, None, 10), (BATCH, -1000, 10), (BATCH, 20, 20), (SEARCH, -1000, 0), (UNNAMED, -1000, -1000)],
)
async def test_a_named_client_cannot_raise_its_priority(pair, client, asked, sent):
    proxy, engine = pair
    await ask(proxy, headers=client, priority=asked)
    assert engine.requests[-1].body.get("priority", 0) == sent


async def test_a_stored_response_belongs_to_its_client_whichever_key_it_uses(pair):
    proxy, _ = pair
    _, response = await proxy.post("/responses", request_body("responses"), SEARCH)
    path = f"/v1/responses/{response['id']}"
    for headers, status in [({"x-api-key": "next-key"}, 200), (BATCH, 404), (UNNAMED, 404), ({}, 401)]:
        assert (await get(proxy, path, headers))[0] == status
        assert (await get(proxy, f"{path}/input_items", headers))[0] == status


async def test_a_preflight_needs_no_key(pair):
    proxy, _ = pair
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "x-api-key,x-stainless-os"}
    async with proxy.http.options("/v1/messages", headers=PAGE | asking) as response:
        assert response.status == 204
        assert response.headers["Access-Control-Allow-Origin"] == PAGE["Origin"]
        assert response.headers["Access-Control-Allow-Methods"] == "POST"
        assert response.headers["Access-Control-Allow-Headers"] == "x-api-key, x-stainless-os"
    async with proxy.http.options("/v1/messages", headers={"Origin": "https://other.example"} | asking) as response:
        assert response.status == 403
        assert "Access-Control-Allow-Origin" not in response.headers


@pytest.mark.parametrize("key", [BATCH, {}], ids=["answer", "error"])
async def test_a_listed_origin_may_read_every_reply(pair, key, stream):
    reply = await ask(pair[0], stream=stream, headers=PAGE | key)
    assert (reply.headers["Access-Control-Allow-Origin"], reply.headers["Vary"]) == (PAGE["Origin"], "Origin")
    assert "Retry-After" in reply.headers["Access-Control-Expose-Headers"]
