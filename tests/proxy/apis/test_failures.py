"""Refusals, failures and waiting, in each API's own terms."""

import asyncio
import re

import pytest
from aiohttp import web

from tests.support.apis import CHAT, MESSAGES, QUESTION, RESPONSES, Reply, read_events
from tests.support.engines import open_stream, text_event

ANSWERED = [QUESTION, {"role": "assistant", "content": "It is"}]


def blocks(*content):
    return {"messages": [{"role": "user", "content": list(content)}]}


REFUSED = [
    (CHAT, {"messages": []}, "messages"),
    (CHAT, {"messages": [QUESTION, {"role": "robot"}]}, "messages[1].role"),
    (CHAT, blocks({"type": "hologram"}), "messages[0].content[0].type"),
    (CHAT, {"reasoning_effort": "hgih"}, "reasoning_effort"),
    (CHAT, {"tools": [{"type": "function", "function": {"name": 'a"b'}}]}, "tools[0].function.name"),
    (CHAT, {"tools": [{"type": "custom"}]}, "tools[0].custom"),
    (CHAT, {"response_format": {"type": "json_schema"}}, "response_format.json_schema.schema"),
    (CHAT, {"functions": [{"name": "weather"}]}, "functions"),
    (CHAT, {"guided_grammar": "root ::= a"}, "guided_grammar"),
    (CHAT, {"web_search_options": {}}, "web_search_options"),
    (CHAT, {"add_generation_prompt": False}, "add_generation_prompt"),
    (CHAT, {"n": 0}, "n"),
    (MESSAGES, {"messages": [{"role": "tool", "content": "x"}]}, "messages[0].role"),
    (MESSAGES, blocks({"type": "hologram"}), "messages[0].content"),
    (
        MESSAGES,
        blocks({"type": "tool_removal", "tool": {"type": "tool_reference", "name": "a"}}),
        "messages[0].content",
    ),
    (MESSAGES, {"system": 5}, "system"),
    (MESSAGES, {"thread": {"type": "continue", "previous_message_id": "msg_1"}}, "thread"),
    (MESSAGES, {"compaction": {"type": "summarize"}}, "compaction"),
    (MESSAGES, {"thinking": {"type": "sometimes"}}, "thinking.type"),
    (MESSAGES, {"output_config": {"effort": "hgih"}}, "output_config.effort"),
    (MESSAGES, {"output_config": {"format": {"type": "json_schema"}}}, "output_config.format.schema"),
    (MESSAGES, {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, "tools"),
    (MESSAGES, {"tools": [{"type": "bash_20250124", "name": "bash"}]}, "tools[0].type"),
    (MESSAGES, {"mcp_servers": [{"type": "url", "name": "notes"}]}, "mcp_servers"),
    (MESSAGES, {"messages": ANSWERED} | MESSAGES.json_output(None), "messages"),
    (RESPONSES, {"previous_response_id": "resp_1"}, "previous_response_id"),
    (RESPONSES, {"conversation": "conv_1"}, "conversation"),
    (RESPONSES, {"prompt": {"id": "pmpt_1"}}, "prompt"),
    (RESPONSES, {"continue_final_message": True}, "input"),
    (RESPONSES, {"background": True}, "background"),
    (RESPONSES, {"input": [QUESTION, {"type": "compaction_trigger"}]}, "input[1].type"),
    (RESPONSES, {"input": [{"content": "Who says this?"}]}, "input[0].role"),
    (RESPONSES, {"reasoning": {"effort": "hgih"}}, "reasoning.effort"),
    (RESPONSES, {"text": {"format": {"type": "json_schema"}}}, "text.format.schema"),
    (RESPONSES, {"tools": [{"type": "web_search"}]}, "tools"),
    (RESPONSES, {"tools": [{"type": "function", "name": "a"}, {"type": "shell"}]}, "tools[1].type"),
    (RESPONSES, {"tools": [{"type": "namespace", "name": "a", "tools": [{}]}]}, "tools[0].tools[0].name"),
    (RESPONSES, {"tool_choice": {"type": "web_search"}}, "tool_choice.type"),
    *(
        (api, fields, field)
        for api in (CHAT, MESSAGES, RESPONSES)
        for fields, field in (
            ({"temperature": 9}, "temperature"),
            ({api.limit_field: -1}, api.limit_field),
            (api.choice("required"), "tool_choice"),
            (api.tools("weather") | api.named_choice("time"), "tool_choice"),
        )
    ),
]


@pytest.mark.parametrize(("api", "fields", "field"), REFUSED, ids=[f"{api.name}-{field}" for api, _, field in REFUSED])
async def test_a_refusal_names_the_field(v41, api, fields, field):
    assert (await v41.refusal(api, api.request(True) | fields)).startswith(f"{field}: ")
    assert not v41.engine.requests


async def test_a_body_that_is_not_json(v41, api):
    async with v41.proxy.http.post(api.path, data=b'{"model": ') as response:
        assert response.status == 400
        assert "JSON" in api.read_error(await response.json())["message"]


async def test_overflow_is_a_400_in_the_words_that_make_agents_compact(v41, api):
    request = api.request(True) | {api.history: [{"role": "user", "content": "word " * 9000}], "stream": True}
    status, body = await v41.proxy.post(api.path, request)
    wording = r"prompt is too long: 90\d\d tokens > 8191 maximum\. This model's maximum context length is 8192 tokens\."
    assert status == 400
    assert re.fullmatch(wording, api.read_error(body)["message"])
    assert body["error"]["type"] == "invalid_request_error"
    assert body["error"].get("code") == (None if api is MESSAGES else "context_length_exceeded")
    assert not v41.engine.requests


async def test_an_engine_that_fails_at_once_gives_a_status(v41, api):
    async def fail(_):
        return web.json_response({"error": {"message": "out of memory"}}, status=500)

    v41.engine.fault = fail
    status, body = await v41.proxy.post(api.path, api.request(True))
    assert status == 502
    assert api.read_error(body)["message"].startswith("Internal server error: ")


@pytest.mark.parametrize("place", ["reasoning", "text", "call"])
async def test_a_stream_that_breaks_ends_in_an_error_event(v41, api, place):
    turn = v41.dsml.turn("<think>", "In reasoning.", "In text.", ("weather", {"city": "In call."}))

    async def break_off(request):
        response = await open_stream(request)
        await response.write(text_event(turn[: turn.index(f"In {place}") + 3]))
        return response

    v41.engine.fault = break_off
    events = await v41.events(api, api.request(True) | api.tools("weather"))
    # pi retries on these words, and Claude Code streams its retry only after this type.
    assert api.read_stream(events).message.startswith("Internal server error: ")
    assert api is not MESSAGES or events[-1]["error"]["type"] == "overloaded_error"


async def test_a_silent_engine_is_covered_by_keep_alives(v41, api):
    heard = asyncio.Event()

    async def wait(_):
        await heard.wait()

    v41.engine.fault = wait
    async with v41.proxy.http.post(api.path, json=api.request(True) | {"stream": True}) as response:
        text = ""
        while not text or not api.count_keep_alives(read_events(text)):
            text += (await response.content.readuntil(b"\n\n")).decode()
        heard.set()
        text += (await response.content.read()).decode()
    assert api.read_stream(read_events(text)) == Reply("Hm.", "Sunny.")
