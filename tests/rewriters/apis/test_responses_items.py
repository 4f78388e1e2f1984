"""Every type of item that a Responses history can hold, read without a socket."""

import json
import typing
from unittest.mock import Mock

import pytest
from openai.types.responses import ResponseInputItemParam

from seekgate_rewriters import APIS, PROFILES, Cache, Defaults, make_plan
from seekgate_rewriters.errors import BadRequestError
from seekgate_rewriters.state import encrypted_content, keys
from seekgate_rewriters.state.keys import content_key

QUESTION = {"role": "user", "content": "Weather?"}
SERVER_ACTIVITY = "[Server tool activity left out"
ACTION = {"call_id": "c", "action": {"commands": ["ls -l"]}}
MCP = {"id": "c", "name": "lookup", "server_label": "notes", "arguments": '{"topic": "rain"}'}


def function(name):
    return {"type": "function", "name": name}


# The fields of an item of each type, and what the model then sees of it.
SAMPLES = {
    "additional_tools": ({"tools": [function("added")]}, '"added"'),
    "agent_message": (
        {
            "content": [
                {"type": "input_text", "text": "Task:"},
                {"type": "encrypted_content", "encrypted_content": "Go."},
            ]
        },
        "Task:\n\nGo.",
    ),
    "apply_patch_call": ({"call_id": "c", "operation": {"type": "delete_file", "path": "a.txt"}}, "a.txt"),
    "apply_patch_call_output": ({"call_id": "c", "status": "failed"}, "failed"),
    "clock_call": ({"call_id": "c"}, 'name="clock"'),
    "clock_call_output": ({"call_id": "c", "output": "2027-01-01"}, "2027-01-01"),
    "code_interpreter_call": ({}, SERVER_ACTIVITY),
    "compaction": ({"encrypted_content": "opaque"}, "[Earlier history"),
    "compaction_trigger": ({}, ""),
    "computer_call": (ACTION, "ls -l"),
    "computer_call_output": ({"call_id": "c", "output": {"type": "computer_screenshot"}}, "[Image left out"),
    "configuration_update": ({"tools": {"add": [{"definition": function("added")}]}}, '"added"'),
    "current_time_reminder": ({"current_time": "2027-01-01"}, "2027-01-01"),
    "custom_tool_call": ({"call_id": "c", "name": "patch", "input": "a patch"}, "a patch"),
    "custom_tool_call_output": ({"call_id": "c", "output": "Patched."}, "Patched."),
    "file_search_call": ({}, SERVER_ACTIVITY),
    "function_call": ({"call_id": "c", "name": "weather", "arguments": '{"city": "Oslo"}'}, "Oslo"),
    "function_call_output": ({"call_id": "c", "output": "Cold."}, "Cold."),
    "image_generation_call": ({"result": "AAAA"}, SERVER_ACTIVITY),
    "local_shell_call": (ACTION, "ls -l"),
    "local_shell_call_output": ({"id": "c", "output": "a.txt"}, "a.txt"),
    "mcp_approval_request": (MCP, SERVER_ACTIVITY),
    "mcp_approval_response": ({"approve": True}, SERVER_ACTIVITY),
    "mcp_call": (MCP | {"output": "It rained."}, "<tool_result>It rained.</tool_result>"),
    "mcp_list_tools": ({"tools": [{"name": "<any>", "input_schema": {}}]}, SERVER_ACTIVITY),
    "message": ({"role": "developer", "content": "Be brief."}, "Be brief."),
    "program": ({"code": "1"}, SERVER_ACTIVITY),
    "program_output": ({"result": "1"}, SERVER_ACTIVITY),
    "reasoning": ({"summary": [{"type": "summary_text", "text": "In short."}]}, "In short."),
    "reasoning_deadline": ({"deadline": "2027-01-01"}, ""),
    "shell_call": (ACTION, "ls -l"),
    "shell_call_output": ({"call_id": "c", "output": [{"stdout": "a.txt", "outcome": {"type": "exit"}}]}, "a.txt"),
    "tool_search_call": ({"call_id": "c", "arguments": {"query": "notes"}}, "notes"),
    "tool_search_output": ({"call_id": "c", "tools": [function("found")]}, '"found"'),
    "video_metadata_call": ({"call_id": "c", "video_id": "v7"}, "v7"),
    "video_metadata_call_output": ({"call_id": "c", "output": {"duration": 77}}, "77"),
    "video_read_call": ({"call_id": "c", "start_seconds": 77}, "77"),
    "video_read_call_output": ({"call_id": "c", "output": {"frames": []}}, "[Video left out"),
    "web_search_call": ({}, SERVER_ACTIVITY),
    "yet_to_be_invented": ({"content": 7}, "[Earlier history"),
}


def read(*items, **fields):
    return APIS["responses"].read(json.dumps({"input": items, **fields}).encode(), Cache(0))


def plan(*items, **fields):
    return make_plan(read(*items, **fields), PROFILES["v4.1"], Defaults())


def strings_in(annotation):
    if isinstance(annotation, str):
        return {annotation}
    return set().union(*map(strings_in, typing.get_args(annotation)))


def test_there_is_a_sample_of_every_type_in_the_sdk():
    hints = [typing.get_type_hints(shape)["type"] for shape in typing.get_args(ResponseInputItemParam)]
    assert set().union(*map(strings_in, hints)) - SAMPLES.keys() == {"item_reference"}


@pytest.mark.parametrize("item_type", SAMPLES)
def test_no_item_in_an_old_turn_ends_a_conversation(item_type):
    fields, shown = SAMPLES[item_type]
    call = [{"type": "function_call", "call_id": "c", "name": "weather"}] if item_type.endswith("_output") else []
    prompt = "".join(
        plan(QUESTION, *call, {"type": item_type, **fields}, QUESTION, tools=[function("weather")]).pieces()
    )
    assert prompt.count("Weather?") == 2
    assert shown in prompt


@pytest.mark.parametrize(
    ("items", "field"),
    [
        ([QUESTION, {"type": "compaction_trigger"}], "input[1].type"),
        ([QUESTION, {"type": "yet_to_be_invented"}], "input[1].type"),
        ([{"content": "No role."}], "input[0].role"),
        ([], "input"),
        # Only the proxy has a store. Any other caller must not get a prompt that lacks the item.
        ([QUESTION, {"type": "item_reference", "id": "msg_1"}], "input[1].id"),
    ],
)
def test_a_refusal_names_the_item(items, field):
    with pytest.raises(BadRequestError) as refusal:
        read(*items)
    assert refusal.value.field == field


@pytest.mark.parametrize(
    ("encrypted", "reasoning"), [(encrypted_content.encode("Exact.\n"), "Exact.\n"), ("gAAAAAB", "Trimmed.")]
)
def test_reasoning_in_several_fields_is_read_once(encrypted, reasoning):
    summary = [{"type": "summary_text", "text": "Trimmed."}]
    item = {"type": "reasoning", "encrypted_content": encrypted, "summary": summary, "content": summary}
    turn = read(QUESTION, item, {"role": "assistant", "content": "Cold."}).messages[1]
    assert (turn.reasoning, turn.text) == (reasoning, "Cold.")


def test_the_last_update_of_each_setting_holds():
    def update(**settings):
        return {"type": "configuration_update", **settings}

    json_format = {"format": {"type": "json_schema", "name": "answer", "schema": {"type": "object"}}}
    history = update(reasoning={"effort": "low"}, text=json_format), QUESTION, update(reasoning={"effort": "max"})
    request = read(*history, QUESTION, reasoning={"effort": "none"})
    assert (request.effort, request.thinking, request.schema.json) == ("max", True, '{"type": "object"}')
    assert read(*history, update(text={"format": {"type": "text"}}), QUESTION).schema is None


@pytest.mark.parametrize(
    ("updates", "available"),
    [
        ([{"remove": [function("a")]}], {"b", "c"}),
        ([{"remove": [{"type": "namespace", "name": "notes"}]}], {"a", "b"}),
        ([{"remove": [function("a"), function("b")]}, {"add": [{"reference": function("a")}]}], {"a", "c"}),
        ([{"add": [{"definition": function("d")}]}, {"remove": [function("d")]}], {"a", "b", "c"}),
        ([{"replace": [{"definition": function("d")}, {"reference": function("b")}]}], {"b", "d"}),
        ([{"replace": []}], set()),
    ],
)
def test_updates_switch_tools_off_and_on(updates, available):
    tools = [function("a"), function("b"), {"type": "namespace", "name": "notes", "tools": [function("c")]}]
    items = [{"type": "configuration_update", "tools": update} for update in updates]
    assert {tool.name for tool in plan(QUESTION, *items, QUESTION, tools=tools).tools.values()} == available


def test_a_long_turn_is_merged_whole():
    pair = {"type": "function_call", "call_id": "c", "name": "weather"}, {"role": "assistant", "content": "And"}
    _, turn = read(QUESTION, *pair * 5000).messages
    assert (len(turn.calls), turn.text.count("And")) == (5000, 5000)


def test_an_item_with_an_image_is_digested_once_and_not_kept(monkeypatch):
    def key_of(digit, **fields):
        image = {"type": "input_image", "image_url": "data:image/png;base64," + digit * 100_000}
        body = {"input": [{"type": "function_call_output", "call_id": "a", "output": [image]}], **fields}
        [blob] = APIS["responses"].read(json.dumps(body).encode(), cache).api_fields.input
        assert blob.key == content_key(blob.data)
        return blob.key

    cache = Cache(1 << 20)
    digest = Mock(wraps=content_key)
    monkeypatch.setattr(keys, "content_key", digest)
    assert key_of("A") == key_of("A") != key_of("B")
    assert digest.call_count == 2
    key_of("A", cache_salt="another")
    assert digest.call_count == 3
    assert cache.bytes < 10_000
