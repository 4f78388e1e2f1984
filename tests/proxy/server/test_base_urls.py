"""Each route answers under every base URL that clients are given."""

import pytest

from tests.support import records
from tests.support.client import PATHS, read_reply, request_body
from tests.support.scenes import ANSWER


@pytest.mark.parametrize("base", ["", "/v1", "/beta", "/beta/v1", "/anthropic", "/anthropic/v1"])
async def test_each_base_url_is_served_and_recorded_under_one_name(with_defaults, api, base):
    proxy, engine = with_defaults
    path = base + PATHS[api].removeprefix("/v1")
    async with proxy.http.post(path, json=request_body(api)) as response:
        if "anthropic" in base and api != "messages":
            assert response.status == 404
            return
        reply = await read_reply(api, response)
    assert reply.text == ANSWER
    assert reply.headers["Request-Id"] == reply.headers["X-Request-Id"]
    assert (await records.request_line(proxy, reply.headers["Request-Id"]))["route"] == PATHS[api]
    _, rendered = await proxy.post(f"{path}/render", request_body(api))
    assert rendered["token_ids"] == engine.requests[0].ids
    assert await proxy.answers(f"{base}/models")


async def test_with_one_model_any_name_is_described_as_that_model(with_defaults):
    proxy, engine = with_defaults
    async with proxy.http.get("/v1/models/gpt-4") as response:
        assert (await response.json())["id"] == engine.model


@pytest.mark.parametrize(
    ("method", "path", "allowed"),
    [("GET", "/v1/messages", "POST"), ("HEAD", "/chat/completions", "POST"), ("PUT", "/responses/x", "DELETE, GET")],
)
async def test_a_wrong_method_is_told_the_right_ones(with_defaults, method, path, allowed):
    async with with_defaults[0].http.request(method, path) as response:
        assert (response.status, response.headers["Allow"]) == (405, allowed)


async def test_no_origin_is_allowed_by_default(with_defaults):
    headers = {"Origin": "https://chat.example.com", "Access-Control-Request-Method": "POST"}
    async with with_defaults[0].http.options("/v1/messages", headers=headers) as response:
        assert response.status == 405
        assert "Access-Control-Allow-Origin" not in response.headers
