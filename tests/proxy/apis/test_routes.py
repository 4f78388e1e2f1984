"""The routes beside generation, and the requests that real clients were seen to send."""

import json
from pathlib import Path

import pytest
from anthropic.types import MessageTokensCount, ModelInfo
from openai.types import Model
from openai.types.responses import InputTokenCountResponse

from tests.support.apis import APIS, CHAT, MESSAGES, RESPONSES, Reply, read_events
from tests.support.apis.sdk_types import conforming

CAPTURES = sorted((Path(__file__).parents[2] / "fixtures/client-requests").glob("*.json"))


@pytest.mark.parametrize(
    ("api", "sdk_type"),
    [(MESSAGES, MessageTokensCount), (RESPONSES, InputTokenCountResponse)],
    ids=["messages", "responses"],
)
@pytest.mark.parametrize("choice", ["auto", "required"])
async def test_a_count_equals_the_usage(service, api, sdk_type, thinking, choice):
    request = api.request(thinking) | api.tools("weather") | api.choice(choice)
    request.pop(api.limit_field, None)
    status, body = await service.proxy.post(api.count_path, request)
    assert (status, service.engine.requests) == (200, [])
    service.writes("Hm.", "", ("weather", {}))
    answer = await service.ask(api, request)
    assert conforming(sdk_type, body)["input_tokens"] == answer.usage["input"] == len(service.engine.requests[0].ids)


async def test_a_prompt_too_long_to_run_can_be_counted(v41):
    status, body = await v41.proxy.post(RESPONSES.count_path, {"input": "word " * 9000})
    assert status == 200
    assert body["input_tokens"] > v41.engine.context


async def test_the_model_list_fits_both_sdks(v41):
    async with v41.proxy.http.get("/v1/models?limit=1000") as response:
        (card,) = (await response.json())["data"]
    assert Model.model_validate_json(json.dumps(card), strict=True).id == "deepseek"
    assert ModelInfo.model_validate_json(json.dumps(card), strict=True).max_input_tokens == v41.engine.context


async def test_codex_gets_a_catalog_that_turns_on_apply_patch(v41):
    async with v41.proxy.http.get("/v1/models?client_version=0.177.4") as response:
        (entry,) = (await response.json())["models"]
    assert (entry["slug"], entry["context_window"]) == ("deepseek", v41.engine.context)
    assert entry["apply_patch_tool_type"] == "freeform"
    assert "*** Begin Patch" in entry["base_instructions"]
    for level in entry["supported_reasoning_levels"]:
        answer = await v41.ask(RESPONSES, {"input": "Weather?", "reasoning": {"effort": level["effort"]}})
        assert bool(answer.reasoning) == (level["effort"] != "none")


async def test_a_websocket_gets_426(v41):
    async with v41.proxy.http.get(
        "/v1/responses", headers={"Connection": "Upgrade", "Upgrade": "websocket"}
    ) as response:
        assert response.status == 426
        assert "WebSocket" in RESPONSES.read_error(await response.json())["message"]


async def test_an_unknown_route_answers_in_its_apis_terms(v41, api):
    status, body = await v41.proxy.post(f"{api.path}/batches/all", {})
    assert status == 404
    assert "no such route" in api.read_error(body)["message"]


@pytest.mark.parametrize("name", [path.stem for path in CAPTURES])
async def test_a_captured_request_is_answered(service, name):
    capture = json.loads(CAPTURES[0].with_stem(name).read_bytes())
    request = capture["body"]
    (api,) = (api for api in APIS if capture["path"].startswith(api.path))
    service.writes("", '{"title": "Sunny"}')
    async with service.proxy.http.post(capture["path"], json=request, headers=capture["headers"]) as response:
        assert response.status == 200, await response.text()
        if request.get("stream"):
            reply = api.read_stream(read_events(await response.text()))
        else:
            reply = api.read(await response.json())
    assert reply == Reply("", '{"title": "Sunny"}')
    assert reply.body["model"] == "deepseek"
    assert "billing" not in service.prompt
    assert service.prompt.count("<tool_result>") == service.prompt.count("invoke name=") - 2 * (
        "## Tools" in service.prompt
    )


async def test_chat_sends_no_usage_chunk_unless_asked(v41):
    *chunks, done = await v41.events(CHAT, CHAT.request(True) | {"stream_options": None})
    assert (chunks[-1]["choices"][0]["finish_reason"], done) == ("stop", "data: [DONE]")


@pytest.mark.parametrize(
    ("api", "fields"),
    [(CHAT, {"logprobs": True}), (RESPONSES, {"include": ["message.output_text.logprobs"]})],
    ids=["chat", "responses"],
)
async def test_logprobs_cover_the_text_alone(v41, api, fields):
    v41.writes("Hm.", "Sunny and warm.")
    answer = await v41.ask(api, api.request(True) | fields | {"top_logprobs": 2})
    if api is CHAT:
        whole, streamed = (
            body["choices"][0]["logprobs"]["content"] for body in (answer.body, api.read_stream(answer.events).body)
        )
    else:
        whole = answer.body["output"][1]["content"][0]["logprobs"]
        streamed = [entry for event in answer.events if "delta" in event for entry in event.get("logprobs", ())]
    assert "".join(entry["token"] for entry in whole) == "Sunny and warm."
    assert {len(entry["top_logprobs"]) for entry in whole} == {2}
    assert [(e["token"], e["logprob"]) for e in streamed] == [(e["token"], e["logprob"]) for e in whole]
