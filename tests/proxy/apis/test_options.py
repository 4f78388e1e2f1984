"""What all three APIs can ask for, with and without thinking. `ask` checks each answer streamed and whole."""

import pytest

from tests.support.apis import Reply

PARIS = ("weather", {"city": 'Paris "巴黎"\n', "days": 3})
ROME = ("time", {"city": "Rome"})
SCHEMA = {"type": "object", "properties": {"sky": {"type": "string"}}, "required": ["sky"]}
JSON = '{"sky": "clear"}'


@pytest.fixture
def thought(thinking):
    return "Hm." if thinking else ""


@pytest.fixture
def with_tools(api, thinking):
    return api.request(thinking) | api.tools("weather", "time")


@pytest.mark.parametrize("cuts", ["characters", "whole"])
async def test_text_and_parallel_calls(service, api, with_tools, thought, cuts):
    service.engine.cuts = cuts
    service.writes("Hm.", "Looking.\u2028é", PARIS, ROME, ("time", {}))
    answer = await service.ask(api, with_tools | api.choice("auto"))
    assert answer == Reply(thought, "Looking.\u2028é", [PARIS, ROME, ("time", {})], "tool_calls")
    assert len(set(answer.call_ids)) == 3


async def test_an_empty_answer(v41, api, thinking):
    v41.writes("")
    assert await v41.ask(api, api.request(thinking)) == Reply()


async def test_choice_none_hides_the_tools(service, api, with_tools, thought):
    assert await service.ask(api, with_tools | api.choice("none")) == Reply(thought, "Sunny.")
    assert "weather" not in service.prompt


async def test_a_required_call_is_prefilled_after_any_reasoning(service, api, with_tools, thought):
    service.writes("Hm.", "I would rather talk.", PARIS, ROME)
    assert await service.ask(api, with_tools | api.choice("required")) == Reply(
        thought, "", [PARIS, ROME], "tool_calls"
    )
    assert service.prompt.endswith(f"{thought}</think>{service.dsml.opening}")


async def test_a_named_tool_is_the_only_one_listed(service, api, with_tools, thought):
    service.writes("Hm.", "I would rather talk.", ROME)
    assert await service.ask(api, with_tools | api.named_choice("time")) == Reply(thought, "", [ROME], "tool_calls")
    assert "weather" not in service.prompt
    assert service.prompt.endswith(f"{thought}</think>{service.dsml.opening}")


async def test_without_parallel_calls_only_the_first_is_sent(service, api, with_tools, thought):
    service.writes("Hm.", "", PARIS, ROME)
    assert await service.ask(api, with_tools | api.one_call_only()) == Reply(thought, "", [PARIS], "tool_calls")


@pytest.mark.parametrize("schema", [SCHEMA, None], ids=["schema", "object"])
async def test_json_output_is_constrained_after_any_reasoning(service, api, thinking, thought, schema):
    service.writes("Hm.", JSON)
    assert await service.ask(api, api.request(thinking) | api.json_output(schema)) == Reply(thought, JSON)
    assert [request.schema for request in service.engine.requests] == [None] * thinking + [schema or {"type": "object"}]
    assert service.prompt.endswith(f"{thought}</think>")
    assert "## Response Format:" in service.prompt


async def test_json_output_leaves_room_for_a_call(v41, api, with_tools, thought):
    v41.writes("Hm.", "", PARIS)
    assert await v41.ask(api, with_tools | api.json_output(SCHEMA)) == Reply(thought, "", [PARIS], "tool_calls")
    v41.writes("Hm.", JSON)
    assert await v41.ask(api, with_tools | api.json_output(SCHEMA)) == Reply(thought, JSON)
    assert v41.engine.requests[-1].schema == SCHEMA


async def test_a_prefix_is_continued(service, api, thinking):
    service.writes("", " sunny.")
    assert await service.ask(api, api.request(thinking) | api.prefix("It is")) == Reply("", " sunny.")
    assert service.prompt.endswith("Weather?<｜Assistant｜>" + "<think>" * thinking + "</think>It is")


async def test_a_budget_ends_the_reasoning_and_the_answer_follows(service, api):
    service.writes("one two three four five", "Sunny.")
    answer = await service.ask(api, api.request(True) | api.budget(3))
    assert answer == Reply("one two three", "Sunny.")
    assert service.prompt.endswith("<think>one two three</think>")
    assert answer.usage["input"] == len(service.engine.requests[0].ids)
    assert answer.usage["reasoning"] == 3


async def test_a_budget_and_a_required_call_together(v41, api):
    v41.writes("one two three four five", "", PARIS)
    request = api.request(True) | api.tools("weather") | api.choice("required") | api.budget(2)
    assert await v41.ask(api, request) == Reply("one two", "", [PARIS], "tool_calls")


async def test_a_budget_does_not_switch_thinking_on(v41, api):
    request = api.request(False) | {"thinking": {"type": "disabled", "budget_tokens": 3}}
    assert await v41.ask(api, request) == Reply("", "Sunny.")


async def test_a_stop_string_ends_the_text_but_not_the_reasoning(v41, api, thinking):
    v41.writes("No END yet.", "Sunny.END More.")
    assert await v41.ask(api, api.request(thinking) | api.stop("END")) == Reply("No END yet." * thinking, "Sunny.")


async def test_no_cut_makes_a_call_look_finished(v41, api):
    v41.engine.cuts = "whole"
    v41.writes("Hm.", "Looking.", ROME)
    request = api.request(True) | api.tools("time")
    full = await v41.ask(api, request)
    for limit in range(1, full.usage["output"]):
        answer = await v41.ask(api, request | {api.limit_field: limit})
        assert answer.finish == "length"
        assert answer.calls in ([], [ROME]), limit
        assert answer.usage["output"] == limit


async def test_usage_is_the_engines(v41, api):
    v41.engine.cached_tokens = 4
    answer = await v41.ask(api, api.request(True))
    (request,) = v41.engine.requests
    reasoning = len(v41.engine.tokenizer.encode("Hm.", add_special_tokens=False))
    assert answer.usage == {
        "input": len(request.ids),
        "cached": 4,
        "output": request.usage["completion_tokens"],
        "reasoning": reasoning,
    }
    assert api.read_stream(answer.events).usage == answer.usage


async def test_sampling_reaches_the_engine_and_the_limit_is_clamped(v41, api):
    sampling = {"temperature": 0.3, "top_p": 0.9, "top_k": 5, "seed": 7}
    await v41.ask(api, api.request(True) | sampling | {api.limit_field: 128000, "unheard_of": 1})
    (request,) = v41.engine.requests
    assert sampling.items() <= request.body.items()
    assert request.body["max_tokens"] == v41.engine.context - len(request.ids)
