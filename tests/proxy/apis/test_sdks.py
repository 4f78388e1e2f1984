"""The official SDKs run a tool loop with their own helpers, streamed and whole."""

import agents
import anthropic
import openai
import pydantic
import pytest

from tests.support.apis import QUESTION

CALLS = ("forecast", {"city": "Oslo", "days": 2}), ("forecast", {"city": "北京", "days": 1})
ANSWER = '{"sky": "clear"}'

pytestmark = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])


class Forecast(pydantic.BaseModel):
    city: str
    days: int


class Outlook(pydantic.BaseModel):
    sky: str


async def forecast(city: str, days: int) -> str:
    """Gives the weather."""
    return f"{city}: sun for {days + 1}"


@pytest.fixture
def loop(service):
    """A model that makes two calls and then answers. Afterwards, its turn must have come back as it was written."""
    turn = "I need the tool.", "", *CALLS

    def script(prompt, _):
        return service.dsml.turn(prompt, *(("Both are in.", ANSWER) if "<tool_result>" in prompt else turn))

    service.engine.script = script
    yield service
    first, last = service.engine.requests[0].prompt, service.prompt
    assert last.startswith(first + service.dsml.turn(first, *turn))
    assert "<tool_result>Oslo: sun for 3</tool_result>\n\n<tool_result>北京: sun for 2</tool_result>" in last


@pytest.fixture
async def openai_client(service):
    async with openai.AsyncOpenAI(base_url=f"{service.proxy.url}/v1", api_key="made-up", max_retries=0) as client:
        yield client


async def test_openai_chat(loop, openai_client, stream):
    messages, completions = [QUESTION], openai_client.chat.completions
    tools = [openai.pydantic_function_tool(Forecast, name="forecast")]

    async def ask():
        request = {"model": "any", "messages": messages, "tools": tools, "response_format": Outlook}
        if not stream:
            return (await completions.parse(**request)).choices[0].message
        async with completions.stream(**request) as events:
            return (await events.get_final_completion()).choices[0].message

    messages.append(message := await ask())
    for call in message.tool_calls:
        result = await forecast(**dict(call.function.parsed_arguments))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    assert (await ask()).parsed == Outlook(sky="clear")


async def test_openai_responses(loop, openai_client, stream):
    items, tools = [QUESTION], [openai.pydantic_function_tool(Forecast, name="forecast")]

    async def ask():
        request = {"model": "any", "input": items, "tools": tools, "text_format": Outlook}
        if not stream:
            return await openai_client.responses.parse(**request)
        async with openai_client.responses.stream(**request) as events:
            return await events.get_final_response()

    output = (await ask()).output
    items += output
    for call in output[1:]:
        result = await forecast(**dict(call.parsed_arguments))
        items.append({"type": "function_call_output", "call_id": call.call_id, "output": result})
    assert (await ask()).output_parsed == Outlook(sky="clear")


async def test_anthropic_tool_runner(loop, stream):
    async with anthropic.AsyncAnthropic(base_url=loop.proxy.url, api_key="made-up", max_retries=0) as client:
        runner = client.beta.messages.tool_runner(
            model="any",
            max_tokens=1000,
            thinking={"type": "adaptive"},
            messages=[QUESTION],
            tools=[anthropic.beta_async_tool(forecast)],
            output_format=Outlook,
            stream=stream,
        )
        message = await runner.until_done()
    assert message.content[0].thinking == "Both are in."
    assert message.parsed_output == Outlook(sky="clear")


@pytest.mark.parametrize("model", [agents.OpenAIResponsesModel, agents.OpenAIChatCompletionsModel])
async def test_openai_agents(loop, openai_client, stream, model):
    agent = agents.Agent(
        "forecaster",
        instructions="Be brief.",
        model=model("deepseek", openai_client),
        tools=[agents.function_tool(forecast)],
        output_type=Outlook,
    )
    run = {"starting_agent": agent, "input": "Weather?", "run_config": agents.RunConfig(tracing_disabled=True)}
    if stream:
        result = agents.Runner.run_streamed(**run)
        assert "tool_output" in [getattr(event, "name", None) async for event in result.stream_events()]
    else:
        result = await agents.Runner.run(**run)
    assert result.final_output == Outlook(sky="clear")
