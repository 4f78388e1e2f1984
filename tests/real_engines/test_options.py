"""Request options against a real engine. Thinking is on unless a test turns it off."""

import asyncio
import json
import math

import openai
import pytest

from tests.support.proxy import eventually
from tests.support.real_engines import CONTEXT
from tests.support.tiny_model import ANSWER, ARGUMENTS, FILLER, JSON_ANSWER, PARAMETERS, REASONING, TOOL_NAME

pytestmark = pytest.mark.engines

QUESTION = {"role": "user", "content": "Hello"}
TOOLS = [{"type": "function", "function": {"name": TOOL_NAME, "parameters": PARAMETERS}}]
NO_THINKING = {"thinking": {"type": "disabled"}}
# The model has no script for this ending, so it never stops.
ENDLESS = [QUESTION, {"role": "assistant", "content": "Tra", "prefix": True}]


def schema_format(schema):
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}


@pytest.fixture
def ask(client):
    return lambda messages=(QUESTION,), **options: client.chat.completions.create(
        model="any", messages=messages, extra_body=options
    )


@pytest.mark.parametrize(
    "tool_choice", ["required", {"type": "function", "function": {"name": TOOL_NAME}}], ids=["required", "named"]
)
async def test_a_forced_call_follows_the_reasoning(ask, tool_choice):
    (choice,) = (await ask(tools=TOOLS, tool_choice=tool_choice)).choices
    (call,) = choice.message.tool_calls
    assert (choice.finish_reason, choice.message.reasoning_content) == ("tool_calls", REASONING)
    assert (call.function.name, json.loads(call.function.arguments)) == (TOOL_NAME, ARGUMENTS)
    assert not choice.message.content, "left to itself the model writes an answer first"


@pytest.mark.parametrize("thinking", ["enabled", "disabled"])
@pytest.mark.parametrize(
    "response_format",
    [
        schema_format({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}),
        {"type": "json_object"},
    ],
    ids=["schema", "object"],
)
async def test_json_output_is_enforced(ask, response_format, thinking):
    (choice,) = (await ask(response_format=response_format, thinking={"type": thinking})).choices
    assert (choice.finish_reason, json.loads(choice.message.content)) == ("stop", JSON_ANSWER)
    assert (getattr(choice.message, "reasoning_content", None) == REASONING) == (thinking == "enabled")


async def test_a_thinking_budget_cuts_the_reasoning_and_the_answer_follows(ask, proxy):
    reply = await ask(tools=TOOLS, thinking_token_budget=4)
    _, rendered = await proxy.post("/v1/chat/completions/render", {"messages": [QUESTION], "tools": TOOLS})
    message = reply.choices[0].message
    assert (message.reasoning_content, message.content) == ("The user wants code", ANSWER)
    assert reply.usage.prompt_tokens == len(rendered["token_ids"])


async def test_max_tokens_ends_the_reply(ask):
    reply = await ask(ENDLESS, max_tokens=20, **NO_THINKING)
    assert (reply.choices[0].finish_reason, reply.choices[0].message.content) == ("length", FILLER * 20)
    assert reply.usage.completion_tokens == 20


@pytest.mark.parametrize("limit", [{}, {"max_tokens": 1_000_000}], ids=["no limit", "limit beyond the context"])
async def test_a_reply_may_fill_the_context(ask, limit):
    reply = await ask([{"role": "user", "content": FILLER * (CONTEXT - 40)}, ENDLESS[-1]], **NO_THINKING, **limit)
    assert reply.choices[0].finish_reason == "length"
    assert CONTEXT - 1 <= reply.usage.total_tokens <= CONTEXT


@pytest.mark.parametrize("stream", [True, False])
async def test_a_prompt_beyond_the_context_is_a_400(client, stream):
    with pytest.raises(openai.BadRequestError) as refusal:
        await client.chat.completions.create(
            model="any", messages=[{"role": "user", "content": FILLER * CONTEXT}], stream=stream
        )
    assert refusal.value.code == "context_length_exceeded"


async def test_stop_strings_end_the_content_and_not_the_reasoning(ask):
    # Five of them, one more than vLLM takes; "code" is in the reasoning too.
    (choice,) = (await ask(stop=["code", "A1", "B2", "C3", "D4"])).choices
    assert (choice.message.reasoning_content, choice.message.content) == (REASONING, "Here is the ")
    assert choice.finish_reason == "stop"


@pytest.mark.only_on("llama.cpp")
async def test_a_request_that_a_stop_string_ends_keeps_its_cached_count(ask):
    await ask(stop=["code"])
    assert (await ask(stop=["code"])).usage.prompt_tokens_details.cached_tokens > 0


async def test_a_choice_of_texts_is_enforced(ask):
    # The model would write "Here is the code".
    reply = await ask(guided_choice=['Here "is"', "Elsewhere"], temperature=0, **NO_THINKING)
    assert reply.choices[0].message.content == 'Here "is"'


async def test_several_choices_even_at_temperature_zero(ask):
    one, two = [await ask(tools=TOOLS, temperature=0, n=n) for n in (1, 2)]
    assert [(choice.index, choice.message.content) for choice in two.choices] == [(0, ANSWER), (1, ANSWER)]
    assert two.usage.prompt_tokens == one.usage.prompt_tokens
    assert two.usage.completion_tokens == 2 * one.usage.completion_tokens


@pytest.mark.parametrize("alternatives", [0, 2])
async def test_logprobs(ask, alternatives):
    reply = await ask(max_tokens=4, logprobs=True, top_logprobs=alternatives, **NO_THINKING)
    entries = reply.choices[0].logprobs.content
    assert [entry.token for entry in entries] == ["Here", " is", " the", " code"]
    assert all(math.exp(entry.logprob) > 0.99 for entry in entries)
    assert [len(entry.top_logprobs) for entry in entries] == [alternatives] * 4


async def test_a_seed_fixes_the_sample(ask):
    # No script spells these letters, so the model finds them all equally likely.
    letters = schema_format({"type": "string", "pattern": "^[j-q]{24}$"})

    async def sample(seed):
        reply = await ask(response_format=letters, seed=seed, max_tokens=8, **NO_THINKING)
        return reply.choices[0].message.content

    assert await sample(2**40 + 1) == await sample(2**40 + 1) != await sample(2)


@pytest.mark.parametrize(("penalty", "tokens"), [("frequency_penalty", 20), ("repetition_penalty", 2)])
async def test_a_penalty_breaks_a_loop(ask, penalty, tokens):
    # Kept short: off its scripts the model writes broken UTF-8, which llama.cpp answers with a 500.
    reply = await ask(ENDLESS, max_tokens=tokens, temperature=0, **{penalty: 2}, **NO_THINKING)
    assert reply.choices[0].message.content.startswith(FILLER)
    assert reply.choices[0].message.content != FILLER * tokens


async def test_a_cache_salt_separates_tenants_or_is_refused(ask, engine):
    async def cached_tokens(salt):
        reply = await ask([{"role": "user", "content": "A shared prefix. " * 100}], max_tokens=1, cache_salt=salt)
        return reply.usage.prompt_tokens_details.cached_tokens

    if engine.kind == "llama.cpp":
        with pytest.raises(openai.BadRequestError, match="cache_salt"):
            await cached_tokens("first")
    else:
        assert await cached_tokens("first") == 0
        assert await cached_tokens("first") > 0
        assert await cached_tokens("second") == 0


async def test_a_schema_that_the_engine_cannot_compile_is_a_400(ask):
    with pytest.raises(openai.BadRequestError):
        await ask(response_format=schema_format({"type": "nope"}), **NO_THINKING)


@pytest.mark.parametrize("stream", [True, False])
async def test_the_engine_stops_when_the_client_leaves(proxy, engine, stream):
    async def read_reply():
        body = {"messages": ENDLESS, "stream": stream, **NO_THINKING}
        async with proxy.http.post("/v1/chat/completions", json=body) as response:
            await response.read()

    async def idle():
        return not await engine.running_requests()

    await eventually(idle)
    before = await engine.decoding_steps()
    request = asyncio.create_task(read_reply())
    await eventually(engine.running_requests)
    request.cancel()
    await eventually(idle)
    assert await engine.decoding_steps() - before < CONTEXT / 2, "the engine ran on until its context was full"
