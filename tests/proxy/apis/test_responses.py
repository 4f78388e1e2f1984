"""What is particular to OpenAI Responses."""

from itertools import groupby

import pytest

from tests.proxy.apis.shapes import (
    PATCH,
    SEARCH,
    function,
    function_call,
    function_output,
    namespace,
    reasoning,
    says,
    search_output,
)
from tests.support.apis import QUESTION, RESPONSES

EDIT = '*** Begin Patch\n*** Add File: a.txt\n+"é" \\n <b>\n*** End Patch\n'
NOTES = namespace("mcp__notes", function("lookup"), description="My notes.")


async def prompt_of(service, *items, **fields):
    await service.ask(RESPONSES, {"input": list(items)} | fields)
    return service.prompt


async def round_trip(service, tools, call, output_type="function_call_output"):
    """The item for a call, once it has been sent back and rendered as the model wrote it."""
    service.writes("Hm.", "", call)
    answer, first = await service.ask(RESPONSES, {"input": [QUESTION], "tools": tools}), service.prompt
    output = {"type": output_type, "call_id": answer.call_ids[0], "output": "Done."}
    second = await prompt_of(service, QUESTION, *answer.body["output"], output, tools=tools)
    assert second.startswith(first + service.dsml.turn(first, "Hm.", "", call))
    assert second.endswith("<tool_result>Done.</tool_result><｜Assistant｜><think>")
    return answer.body["output"][1]


async def test_the_whole_sequence_of_events(v41):
    v41.engine.cuts = "whole"
    v41.writes("Hm.", "Looking.", ("weather", {}), ("apply_patch", {"input": "x"}))
    events = await v41.events(RESPONSES, {"input": "Weather?", "tools": [function("weather"), PATCH]})

    def item(*kinds):
        return ["output_item.added", *kinds, "output_item.done"]

    def part(stem):
        return item("content_part.added", f"{stem}.delta", f"{stem}.done", "content_part.done")

    assert [kind for kind, _ in groupby(event["type"].removeprefix("response.") for event in events)] == [
        *("created", "in_progress", *part("reasoning_text"), *part("output_text")),
        *item("function_call_arguments.delta", "function_call_arguments.done"),
        *item("custom_tool_call_input.delta", "custom_tool_call_input.done"),
        "completed",
    ]


async def test_the_request_is_echoed(v41):
    fields = {"instructions": "Be brief.", "tools": [function("weather")], "metadata": {"a": "b"}, "top_p": 0.5}
    body = (await v41.ask(RESPONSES, {"input": "Weather?", "store": False} | fields)).body
    assert (fields | {"tools": [function("weather", strict=False)], "store": False}).items() <= body.items()


async def test_instructions_lead_and_input_has_three_spellings(service):
    await service.ask(RESPONSES, {"instructions": "Be brief.", "input": "Weather?"})
    prompt = service.prompt
    assert prompt.endswith("\n\nBe brief.<｜User｜>Weather?<｜Assistant｜><think>")
    typed = {"type": "message"} | says("user", {"type": "input_text", "text": "Weather?"})
    assert await prompt_of(service, typed, instructions="Be brief.") == prompt
    assert await prompt_of(service, says("system", "Be brief."), QUESTION) == prompt


async def test_tools_join_the_first_developer_message_and_later_ones_stay_in_place(service):
    marker = {"v4-0731": "<｜User｜>", "v4.1": "<｜System｜>"}[service.profile]
    opening = says("developer", "One."), says("developer", "Two."), QUESTION
    first = await prompt_of(service, *opening, tools=[function("weather")])
    assert "One.\n\n## Tools" in first
    assert first.endswith(f"{marker}Two.<｜User｜>Weather?<｜Assistant｜><think>")
    later = says("assistant", "Sunny."), says("developer", "Three."), QUESTION
    second = await prompt_of(service, *opening, *later, tools=[function("weather")])
    assert second.startswith(first)
    assert f"{marker}Three.<｜User｜>" in second


@pytest.mark.parametrize(
    ("item", "rendered"),
    [
        (reasoning("Hm.") | {"summary": [{"type": "summary_text", "text": "Short."}]}, "Hm."),
        ({"type": "reasoning", "content": None, "summary": [{"type": "summary_text", "text": "Short."}]}, "Short."),
        ({"type": "reasoning", "summary": [], "encrypted_content": "opaque"}, ""),
    ],
)
async def test_the_items_of_a_turn_are_rendered_as_one(service, item, rendered):
    calls = function_call("a"), function_call("b", "time")
    outputs = function_output("b", [{"type": "input_text", "text": "Noon"}]), function_output("a", "Cold")
    prompt = await prompt_of(service, QUESTION, item, says("assistant", "Looking."), *calls, *outputs, tools=[PATCH])
    assert f"<think>{rendered}</think>Looking.{service.dsml.opening}" in prompt
    assert prompt.count("<｜Assistant｜>") == 2
    assert "<tool_result>Cold</tool_result>\n\n<tool_result>Noon</tool_result>" in prompt


async def test_a_last_assistant_message_is_history_unless_it_is_to_be_continued(v41):
    prompt = await prompt_of(v41, QUESTION, says("assistant", "It is"))
    assert prompt.endswith("It is<｜end▁of▁sentence｜><｜Assistant｜><think>")


async def test_a_custom_tool_takes_plain_text(service):
    tools = [PATCH | {"format": {"type": "grammar", "syntax": "lark", "definition": "start: PATCH"}}]
    item = await round_trip(service, tools, ("apply_patch", {"input": EDIT}), "custom_tool_call_output")
    assert (item["type"], item["name"], item["input"]) == ("custom_tool_call", "apply_patch", EDIT)
    assert "start: PATCH" in service.prompt


async def test_a_namespaced_call_has_its_two_names_apart(service):
    name = service.dsml.qualified("mcp__notes", "lookup")
    item = await round_trip(service, [NOTES, function("lookup")], (name, {"days": 2}))
    assert (item["namespace"], item["name"], item["arguments"]) == ("mcp__notes", "lookup", '{"days": 2}')
    assert f'{{"name": "{name}", "description": "My notes.\\nAbout lookup."' in service.prompt


@pytest.mark.parametrize("order", [1, -1])
async def test_a_bare_name_is_the_plain_tool_if_there_is_one(v41, order):
    assert "namespace" not in await round_trip(v41, [NOTES, function("lookup")][::order], ("lookup", {"days": 2}))
    answer = await v41.ask(RESPONSES, {"input": "Weather?", "tools": [NOTES]})
    assert answer.body["output"][1]["namespace"] == "mcp__notes"


async def test_a_search_loads_tools_without_rewriting_the_prompt(service):
    tools = [SEARCH, function("hidden", defer_loading=True)]
    service.writes("Hm.", "", ("tool_search", {"city": "notes"}))
    search, first = await service.ask(RESPONSES, {"input": [QUESTION], "tools": tools}), service.prompt
    item = search.body["output"][1]
    assert (item["type"], item["execution"], item["arguments"]) == ("tool_search_call", "client", {"city": "notes"})
    name = service.dsml.qualified("mcp__notes", "lookup")
    service.writes("Hm.", "", (name, {}))
    history = [QUESTION, *search.body["output"], search_output(item["call_id"], NOTES)]
    answer = await service.ask(RESPONSES, {"input": history, "tools": tools})
    assert answer.body["output"][1]["namespace"] == "mcp__notes"
    assert service.prompt.startswith(first)
    assert service.prompt.count(f'{{"name": "{name}"') == 1
    assert "hidden" not in service.prompt


async def test_additional_tools_count_as_the_requests_own(service):
    tools = [namespace("functions", PATCH), NOTES]
    opening = says("developer", "One."), QUESTION
    expected = await prompt_of(service, *opening, tools=tools)
    service.writes("Hm.", "", ("apply_patch", {"input": EDIT}))
    added = {"type": "additional_tools", "role": "developer", "tools": tools}
    answer = await service.ask(RESPONSES, {"input": [added, *opening]})
    assert service.prompt == expected
    assert answer.calls == [("apply_patch", EDIT)]
    assert "namespace" not in answer.body["output"][1]


@pytest.mark.parametrize(
    ("choice", "name", "kind"),
    [
        ({"type": "custom", "name": "apply_patch"}, "apply_patch", "custom_tool_call"),
        ({"type": "tool_search"}, "tool_search", "tool_search_call"),
        ({"type": "function", "name": "lookup", "namespace": "mcp__notes"}, "mcp__notes::lookup", "function_call"),
        ({"type": "allowed_tools", "mode": "required", "tools": [function("time")]}, "time", "function_call"),
    ],
)
async def test_every_kind_of_tool_can_be_forced_and_cut_off(v41, choice, name, kind):
    v41.writes("Hm.", "Talk.", (name, {"input": "word " * 60}))
    request = {"input": "Go.", "tools": [PATCH, SEARCH, NOTES, function("time")], "tool_choice": choice}
    answer = await v41.ask(RESPONSES, request)
    assert [item["type"] for item in answer.body["output"]] == ["reasoning", kind]
    assert v41.prompt.count('{"name": ') == 1
    cut = await v41.ask(RESPONSES, request | {"max_output_tokens": 50})
    assert cut.body["incomplete_details"] == {"reason": "max_output_tokens"}
    assert [(item["type"], item["status"]) for item in cut.body["output"]][1:] == [(kind, "incomplete")]


async def test_text_files_are_read_and_hosted_tools_and_images_are_left_out(v41):
    file = {"type": "input_file", "filename": "log.txt", "file_data": "data:text/plain;base64,UmFpbi4="}
    image = {"type": "input_image", "image_url": "data:image/png;base64,AAAA"}
    prompt = await prompt_of(v41, says("user", file, image), tools=[{"type": "web_search"}, function("weather")])
    assert "log.txt\nRain.\n\n[Image left out: this model reads text only]" in prompt
    assert "web_search" not in prompt
