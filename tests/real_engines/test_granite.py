"""A trained model that is not DeepSeek's calls tools, with nothing but the engine's address in the settings."""

import json

import anthropic
import openai
import pytest
from openai.lib.streaming.chat import ChatCompletionStreamState
from transformers import AutoTokenizer

from tests.support.real_engines import GRANITE

pytestmark = pytest.mark.engines

QUESTION = {"role": "user", "content": "What is the weather in Paris?"}
RESULT = "Sunny, 23 degrees"
PARAMETERS = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
FUNCTION = {"name": "get_weather", "description": "Get the current weather in a city.", "parameters": PARAMETERS}
CHAT_TOOLS = [{"type": "function", "function": FUNCTION}]
GREEDY = {"model": "any", "extra_body": {"temperature": 0}}


@pytest.fixture(scope="module")
def tokenizer():
    return AutoTokenizer.from_pretrained(GRANITE)


@pytest.fixture
async def client(granite_proxy):
    async with openai.AsyncOpenAI(base_url=f"{granite_proxy.url}/v1", api_key="made-up", max_retries=0) as client:
        yield client


async def chat_turn(client, messages, **options):
    state = ChatCompletionStreamState()
    request = GREEDY | {"messages": messages, "tools": CHAT_TOOLS, "max_tokens": 100} | options
    async for chunk in await client.chat.completions.create(**request, stream=True):
        state.handle_chunk(chunk)
    return state.current_completion_snapshot.choices[0]


async def test_a_tool_loop_on_chat_completions(client):
    first = await chat_turn(client, [QUESTION])
    (call,) = first.message.tool_calls
    assert (call.function.name, json.loads(call.function.arguments)) == ("get_weather", {"city": "Paris"})

    result = {"role": "tool", "tool_call_id": call.id, "content": RESULT}
    second = await chat_turn(client, [QUESTION, first.message.model_dump(exclude_none=True), result])
    assert second.finish_reason == "stop"
    assert "23" in second.message.content


async def test_a_tool_loop_on_messages(granite_proxy):
    tools = [{"name": "get_weather", "description": FUNCTION["description"], "input_schema": PARAMETERS}]

    async def turn(client, messages):
        async with client.messages.stream(**GREEDY, max_tokens=100, messages=messages, tools=tools) as stream:
            return await stream.get_final_message()

    async with anthropic.AsyncAnthropic(base_url=granite_proxy.url, api_key="made-up", max_retries=0) as client:
        first = await turn(client, [QUESTION])
        (call,) = first.content
        assert (call.name, call.input) == ("get_weather", {"city": "Paris"})

        result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call.id, "content": RESULT}]}
        second = await turn(client, [QUESTION, {"role": "assistant", "content": first.content}, result])
    assert second.stop_reason == "end_turn"
    assert "23" in second.content[0].text


async def test_a_tool_loop_on_responses(client):
    async def turn(items):
        tools = [{"type": "function", **FUNCTION}]
        async with client.responses.stream(**GREEDY, input=items, tools=tools, max_output_tokens=100) as stream:
            return await stream.get_final_response()

    (call,) = (await turn([QUESTION])).output
    assert (call.name, json.loads(call.arguments)) == ("get_weather", {"city": "Paris"})

    second = await turn([QUESTION, call, {"type": "function_call_output", "call_id": call.call_id, "output": RESULT}])
    assert second.status == "completed"
    assert "23" in second.output_text


async def test_a_forced_call_is_made_where_the_model_would_have_answered(client):
    greeting = [{"role": "user", "content": "Say hello."}]
    assert not (await chat_turn(client, greeting, max_tokens=4)).message.tool_calls
    (call,) = (await chat_turn(client, greeting, tool_choice="required")).message.tool_calls
    assert call.function.name == "get_weather"
    assert isinstance(json.loads(call.function.arguments), dict)


async def test_arguments_written_as_a_json_string_arrive_decoded(client, granite_proxy, granite_engine, tokenizer):
    # The model does this now and then. Denied the tokens that open an object, it does it every time.
    no_object = {str(token): -100 for text, token in tokenizer.get_vocab().items() if text.startswith("Ġ{")}
    _, rendered = await granite_proxy.post("/v1/chat/completions/render", {"messages": [QUESTION], "tools": CHAT_TOOLS})
    direct = {"prompt": rendered["token_ids"], "temperature": 0, "max_tokens": 100, "logit_bias": no_object}
    assert '"arguments": "{' in (await granite_engine.post("/v1/completions", direct))["choices"][0]["text"]

    (call,) = (await chat_turn(client, [QUESTION], logit_bias=no_object)).message.tool_calls
    assert json.loads(call.function.arguments) == {"city": "Paris"}


async def test_the_prompt_is_the_one_that_transformers_renders(granite_proxy, tokenizer):
    _, rendered = await granite_proxy.post("/v1/chat/completions/render", {"messages": [QUESTION], "tools": CHAT_TOOLS})
    theirs = tokenizer.apply_chat_template([QUESTION], CHAT_TOOLS, add_generation_prompt=True)
    assert rendered["token_ids"] == theirs["input_ids"]
