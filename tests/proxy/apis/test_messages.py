"""What is particular to Anthropic Messages."""

import base64

import pytest

from tests.proxy.apis.shapes import (
    IMAGE,
    addition,
    document,
    reference,
    says,
    text,
    thought,
    tool,
    tool_result,
    tool_use,
)
from tests.support.apis import MESSAGES, QUESTION, Reply

LOOKUP = '{"name": "lookup", "description": "About lookup."'


async def prompt_of(service, *messages, **fields):
    await service.ask(MESSAGES, MESSAGES.request(True) | {"messages": list(messages)} | fields)
    return service.prompt


async def test_system_blocks_lead_without_the_billing_line(service):
    system = [text("x-anthropic-billing-header: cc_version=2.1; cch=1a2b;"), text("One."), text(""), text("Two.")]
    prompt = await prompt_of(service, QUESTION, system=system, tools=[tool("weather")])
    assert "\n\nOne.\n\nTwo.\n\n## Tools" in prompt
    assert prompt == await prompt_of(service, QUESTION, system="One.\n\nTwo.", tools=[tool("weather")])


async def test_a_later_system_message_stays_in_place_in_either_spelling(service):
    first = await prompt_of(service, QUESTION, says("system", text("Be brief.")), tools=[tool("weather")])
    placed = {"v4-0731": "\n\n<system-reminder>\nBe brief.\n</system-reminder>", "v4.1": "<｜System｜>Be brief."}
    assert first.endswith(f"Weather?{placed[service.profile]}<｜Assistant｜><think>")
    history = QUESTION, says("system", "Be brief."), says("assistant", "Sunny."), QUESTION
    assert (await prompt_of(service, *history, tools=[tool("weather")])).startswith(first)


@pytest.mark.parametrize(
    ("switch", "thinks"), [(None, False), ("disabled", False), ("between_tools", False), ("adaptive", True)]
)
async def test_only_the_thinking_field_switches_thinking_on(v41, switch, thinks):
    fields = {"thinking": switch and {"type": switch}, "output_config": {"effort": "high"}}
    assert await v41.ask(MESSAGES, MESSAGES.request(False) | fields) == Reply("Hm." * thinks, "Sunny.")


@pytest.mark.parametrize(("effort", "number"), [("low", 50), ("medium", 75), ("xhigh", 75), ("max", 100)])
async def test_effort_on_the_request_or_on_a_message(v41, effort, number):
    config = {"output_config": {"effort": effort}}
    assert f"Reasoning Effort: {number} " in await prompt_of(v41, QUESTION, **config)
    assert f"Reasoning Effort: {number} " in await prompt_of(v41, QUESTION, says("system", "Be brief.") | config)


async def test_a_reply_sent_back_renders_as_the_model_wrote_it(service):
    turn = "\n Hm. \n", "\nLooking. ", ("weather", {"days": 2, "city": "Oslo"})
    service.writes(*turn)
    request = MESSAGES.request(True) | MESSAGES.tools("weather")
    answer, first = await service.ask(MESSAGES, request), service.prompt
    assert answer.body["content"][0]["signature"]
    content = [{"type": "redacted_thinking", "data": "opaque"}, *answer.body["content"]]
    history = QUESTION, says("assistant", *content), says("user", tool_result(answer.call_ids[0], "Cold"))
    assert (await prompt_of(service, *history, tools=request["tools"])).startswith(
        first + service.dsml.turn(first, *turn)
    )


async def test_results_follow_the_order_of_the_calls_and_errors_are_marked(service):
    calls = says("assistant", thought("Hm."), tool_use("a"), tool_use("b"), tool_use("c"))
    results = says(
        "user",
        tool_result("c", "Error 7", is_error=True),
        tool_result("a", [text("Cold"), text("Wet")], is_error=False),
        tool_result("b", "No such city", is_error=True),
        text("Go on."),
    )
    assert (await prompt_of(service, QUESTION, calls, results, tools=[tool("weather")])).endswith(
        "<｜User｜><tool_result>Cold\n\nWet</tool_result>\n\n<tool_result>Error: No such city</tool_result>\n\n"
        "<tool_result>Error 7</tool_result>\n\nGo on.<｜Assistant｜><think>"
    )


def encoded(media_type):
    source = {"type": "base64", "media_type": media_type, "data": base64.b64encode("Été".encode()).decode()}
    return {"type": "document", "source": source}


@pytest.mark.parametrize(
    ("block", "rendered"),
    [
        (document("Rain.", title="Log", context="From May"), "Log\nFrom May\nRain."),
        ({"type": "document", "source": {"type": "content", "content": [text("A"), text("B")]}}, "A\n\nB"),
        ({"type": "search_result", "title": "Log", "source": "wiki", "content": [text("A")]}, "Log\nwiki\n\nA"),
        (encoded("text/plain"), "Été"),
        (encoded("application/pdf"), "[File left out: this model reads text only]"),
        (IMAGE, "[Image left out: this model reads text only]"),
    ],
)
async def test_text_documents_are_read_and_others_leave_a_note(v41, block, rendered):
    assert f"<｜User｜>{rendered}<｜Assistant｜>" in await prompt_of(v41, says("user", block))
    history = QUESTION, says("assistant", tool_use("a")), says("user", tool_result("a", [block]))
    assert f"<tool_result>{rendered}</tool_result>" in await prompt_of(v41, *history)


async def test_the_stop_sequence_is_reported(v41):
    body = (answer := await v41.ask(MESSAGES, MESSAGES.request(True) | {"stop_sequences": ["zzz", "ny"]})).body
    assert (answer.text, body["stop_reason"], body["stop_sequence"]) == ("Sun", "stop_sequence", "ny")
    assert answer.events[-2]["delta"] == {"stop_reason": "stop_sequence", "stop_sequence": "ny"}


@pytest.mark.parametrize(
    "loading",
    [
        [says("user", tool_result("a", [reference("lookup")]))],
        [says("user", tool_result("a", "Found.")), says("system", addition("lookup"))],
        [
            says("user", tool_result("a", "Found.")),
            says(
                "system", {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": tool("lookup")}}
            ),
        ],
    ],
    ids=["reference", "addition", "definition"],
)
async def test_loading_a_deferred_tool_keeps_the_start_of_the_prompt(service, loading):
    tools = [tool("search"), tool("placeholder", defer_loading=True)]
    first = await prompt_of(service, QUESTION, tools=tools)
    service.writes("Hm.", "", ("lookup", {"city": "Oslo"}))
    history = [QUESTION, says("assistant", tool_use("a", "search")), *loading]
    tools.insert(0, tool("lookup", defer_loading=True))
    answer = await service.ask(MESSAGES, MESSAGES.request(True) | {"messages": history, "tools": tools})
    assert answer.calls == [("lookup", {"city": "Oslo"})]
    assert service.prompt.startswith(first)
    assert service.prompt.count(LOOKUP) == 1
    assert "placeholder" not in service.prompt


async def test_hosted_tools_are_left_out_and_what_they_would_load_is_listed(v41):
    hosted = {"type": "tool_search_tool_regex_20251119", "name": "tool_search_tool_regex"}
    prompt = await prompt_of(v41, QUESTION, tools=[hosted, tool("weather"), tool("lookup", defer_loading=True)])
    assert LOOKUP in prompt
    assert "regex" not in prompt


async def test_no_tokens_at_all_only_warms_the_engines_cache(v41):
    answer = await v41.ask(MESSAGES, MESSAGES.request(thinking=True) | {"max_tokens": 0})
    assert (answer.body["content"], answer.body["stop_reason"]) == ([], "max_tokens")
    assert [request.body["max_tokens"] for request in v41.engine.requests] == [1]
