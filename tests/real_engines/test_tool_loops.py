"""Each API's own SDK holds a two-turn tool conversation with a real engine."""

import json

import anthropic
import pytest
from openai.lib.streaming.chat import ChatCompletionStreamState

from tests.support.checkpoints import reference_tokenizer
from tests.support.tiny_model import (
    ANSWER,
    ARGUMENTS,
    FINAL_ANSWER,
    FINAL_REASONING,
    PARAMETERS,
    PROFILE,
    REASONING,
    TOOL_NAME,
)

pytestmark = pytest.mark.engines

QUESTION = {"role": "user", "content": "Write some code, then check the weather in 杭州."}
CHAT_TOOLS = [{"type": "function", "function": {"name": TOOL_NAME, "parameters": PARAMETERS}}]
streamed_and_whole = pytest.mark.parametrize("streamed", [True, False], ids=["streamed", "whole"])


@streamed_and_whole
@pytest.mark.parametrize("thinking", ["enabled", "disabled"])
async def test_chat_completions(client, streamed, thinking):
    async def turn(messages):
        request = {"model": "any", "messages": messages, "tools": CHAT_TOOLS}
        request["extra_body"] = {"thinking": {"type": thinking}}
        if not streamed:
            return (await client.chat.completions.create(**request)).choices[0]
        stream = await client.chat.completions.create(**request, stream=True)
        state = ChatCompletionStreamState()
        async for chunk in stream:
            state.handle_chunk(chunk)
        return state.get_final_completion().choices[0]

    first = await turn([QUESTION])
    (call,) = first.message.tool_calls
    assert (first.finish_reason, first.message.content) == ("tool_calls", ANSWER)
    assert (call.function.name, json.loads(call.function.arguments)) == (TOOL_NAME, ARGUMENTS)

    result = {"role": "tool", "tool_call_id": call.id, "content": "Sunny"}
    second = await turn([QUESTION, first.message.model_dump(exclude_none=True), result])
    assert (second.finish_reason, second.message.content) == ("stop", FINAL_ANSWER)

    reasoning = [getattr(choice.message, "reasoning_content", None) or None for choice in (first, second)]
    assert reasoning == ([REASONING, FINAL_REASONING] if thinking == "enabled" else [None, None])


@streamed_and_whole
async def test_messages(proxy, streamed):
    async def turn(client, messages):
        tools = [{"name": TOOL_NAME, "input_schema": PARAMETERS}]
        request = {"model": "any", "max_tokens": 2048, "messages": messages, "tools": tools}
        request["thinking"] = {"type": "enabled", "budget_tokens": 1024}
        if not streamed:
            return await client.messages.create(**request)
        async with client.messages.stream(**request) as stream:
            return await stream.get_final_message()

    async with anthropic.AsyncAnthropic(base_url=proxy.url, api_key="made-up", max_retries=0) as client:
        first = await turn(client, [QUESTION])
        thought, text, call = first.content
        assert (first.stop_reason, thought.thinking, text.text) == ("tool_use", REASONING, ANSWER)
        assert (call.name, call.input) == (TOOL_NAME, ARGUMENTS)

        result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call.id, "content": "Sunny"}]}
        second = await turn(client, [QUESTION, {"role": "assistant", "content": first.content}, result])
        thought, text = second.content
        assert (second.stop_reason, thought.thinking, text.text) == ("end_turn", FINAL_REASONING, FINAL_ANSWER)


@streamed_and_whole
async def test_responses(client, streamed):
    async def turn(items):
        tools = [{"type": "function", "name": TOOL_NAME, "parameters": PARAMETERS}]
        if not streamed:
            return await client.responses.create(model="any", input=items, tools=tools)
        async with client.responses.stream(model="any", input=items, tools=tools) as stream:
            return await stream.get_final_response()

    first = await turn([QUESTION])
    assert [item.type for item in first.output] == ["reasoning", "message", "function_call"]
    call = first.output[-1]
    assert (first.output_text, call.name, json.loads(call.arguments)) == (ANSWER, TOOL_NAME, ARGUMENTS)

    result = {"type": "function_call_output", "call_id": call.call_id, "output": "Sunny"}
    second = await turn([QUESTION, *first.output, result])
    assert (second.status, second.output_text) == ("completed", FINAL_ANSWER)


async def test_usage_equals_the_rendered_ids_and_the_engines_own_count(proxy, engine):
    request = {"messages": [{"role": "system", "content": "Be brief."}, QUESTION], "tools": CHAT_TOOLS}
    _, rendered = await proxy.post("/v1/chat/completions/render", request)
    _, reply = await proxy.post("/v1/chat/completions", request)
    ids = rendered["token_ids"]
    direct = await engine.post("/v1/completions", {"prompt": ids, "max_tokens": 500})

    assert reply["usage"]["prompt_tokens"] == len(ids) == direct["usage"]["prompt_tokens"]
    assert reply["usage"]["completion_tokens"] == direct["usage"]["completion_tokens"]
    assert await engine.tokenize(reference_tokenizer(PROFILE).decode(ids, skip_special_tokens=False)) == ids
