import copy
import json

import pytest

from seekgate_rewriters import APIS, PROFILES, Cache, Defaults, make_plan
from seekgate_rewriters.errors import TooLargeError
from tests.rewriters.rig import SHELL, calls, ids, offer, plan, prompt, say


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("role", ["system", "developer"])
def test_tools_share_the_block_of_the_leading_text(profile, role):
    text = prompt({"messages": [say(role, "Be brief."), say("user", "Hi")], "tools": offer(SHELL)}, profile)
    assert text.count("<｜System｜>") == profile.startswith("v4.1")
    if (profile, role) == ("v3.2", "developer"):  # its encoder has the sections first
        assert "</functions>\n\n\n# The user's message is: Be brief." in text
    else:
        assert "Be brief.\n\n## Tools" in text


@pytest.mark.parametrize("profile", PROFILES)
def test_the_callers_request_is_unchanged(profile):
    messages = [
        say("developer", "x-anthropic-billing-header: 1\nA"),
        say("system", "B"),
        calls("a", "b"),
        say("tool", "2", tool_call_id="b"),
        say("tool", "1", tool_call_id="a"),
    ]
    request = APIS["chat"].read(json.dumps({"messages": messages, "tools": offer(SHELL)}).encode(), Cache(0))
    before = copy.deepcopy(request)
    make_plan(request, PROFILES[profile], Defaults()).pieces()
    assert request == before


@pytest.mark.parametrize("profile", ["v4-preview", "v4-0731", "v4.1", "v4.1-1017"])
def test_each_turn_of_an_agent_extends_the_last(profile):
    messages, previous = [say("system", "Rules."), say("user", "Hi")], []
    for more in (
        [say("system", "A reminder.")],
        [calls("a"), say("tool", "1", tool_call_id="a"), say("system", "Another.")],
        [say("assistant", "Done.", reasoning_content="Fine."), say("user", "Again")],
    ):
        messages += more
        current = ids({"messages": messages, "tools": offer(SHELL)}, profile)
        assert current[: len(previous)] == previous
        previous = current


def test_a_late_system_message_on_v4_becomes_user_text():
    settled = plan({"messages": [say("user", "Hi"), say("system", "Hurry.")], "reasoning_effort": "none"})
    assert "".join(settled.pieces()).endswith(
        "<｜User｜>Hi\n\n<system-reminder>\nHurry.\n</system-reminder><｜Assistant｜></think>"
    )
    assert settled.rewrites == {"system_as_user_text"}


@pytest.mark.parametrize(
    ("role", "rewrites"),
    [("system", {"system_moved_to_top"}), ("latest_reminder", {"reminder_as_system", "system_moved_to_top"})],
)
def test_moving_a_late_instruction_to_the_top_is_counted(role, rewrites):
    settled = plan({"messages": [say("user", "Hi"), say(role, "Hurry.")]}, "v3.1")
    assert "Hurry.<｜User｜>Hi" in "".join(settled.pieces())
    assert settled.rewrites == rewrites


def test_leading_systems_on_v4_are_joined_before_the_tools():
    text = prompt({"messages": [say("system", "A"), say("system", "B"), say("user", "Hi")], "tools": offer(SHELL)})
    assert "A\n\nB\n\n## Tools" in text


@pytest.mark.parametrize(
    ("profile", "default", "ending"),
    [("v3.1", None, "</think>"), ("v3.2", None, "</think>"), ("v4.1", None, "<think>"), ("v4.1", False, "</think>")],
)
def test_thinking_when_the_request_is_silent(profile, default, ending):
    assert prompt({"messages": [say("user", "Hi")]}, profile, thinking=default).endswith("<｜Assistant｜>" + ending)


def test_a_reminder_follows_the_header_of_its_question_as_in_the_encoder():
    messages = [say("user", "Hi"), say("latest_reminder", "Monday"), say("assistant", "Yes"), say("user", "So")]
    assert "Hi<｜Assistant｜></think><｜latest_reminder｜>MondayYes<" in prompt({"messages": messages})


@pytest.mark.parametrize("others", [[], [{"name": "search"}]])
@pytest.mark.parametrize("place", ["system", "result"])
def test_a_tool_that_references_load_is_defined_once(place, others):
    references = [{"type": "tool_reference", "tool_name": "late"}] * 3
    body = {"messages": [say("user", "Hi")], "system": references}
    if place == "result":
        body = {"messages": [say("user", [{"type": "tool_result", "content": references}] * 3)]}
    tools = [*others, {"name": "late", "description": "Schema text", "defer_loading": True}]
    assert "".join(plan(body | {"tools": tools}, api="messages").pieces()).count("Schema text") == 1


def test_a_namespace_description_cannot_multiply_without_bound():
    namespace = {"type": "namespace", "name": "n", "description": "x" * 9999, "tools": [{"name": "t"}] * 999}
    with pytest.raises(TooLargeError):
        plan({"input": "Hi", "tools": [namespace]}, api="responses")


def test_tools_that_only_a_later_message_declares_are_defined_once():
    assert prompt({"messages": [say("user", "Hi"), say("developer", "Go", tools=offer(SHELL))]}).count('"shell"') == 1


@pytest.mark.parametrize("profile", ["v4-0731", "v4.1"])
@pytest.mark.parametrize("name", ["notes::find", "notes__find", "notes.find", "find"])
def test_a_namespaced_tool_is_known_in_every_spelling(profile, name):
    tools = [{"type": "namespace", "name": "notes", "tools": [{"name": "find"}]}]
    tool = plan({"input": "Hi", "tools": tools}, profile, api="responses").tools[name]
    assert (tool.namespace, tool.name) == ("notes", "find")


def test_a_tools_own_name_wins_over_another_spelling():
    namespace = {"type": "namespace", "name": "notes", "tools": [{"name": "find"}]}
    tools = [{"type": "function", "name": "find"}, {"type": "function", "name": "notes__find"}, namespace]
    table = plan({"input": "Hi", "tools": tools}, "v4.1", api="responses").tools
    assert [table[name].namespace for name in ("find", "notes__find", "notes::find")] == ["", "", "notes"]


@pytest.mark.parametrize("profile", PROFILES)
def test_the_description_of_an_output_schema_follows_it(profile):
    schema = {"name": "tide", "description": "A tide table.", "schema": {"type": "array"}}
    body = {"messages": [say("user", "Hi")], "response_format": {"type": "json_schema", "json_schema": schema}}
    assert '{"type": "array"}\n\nA tide table.' in prompt(body, profile)


def test_a_plan_counts_the_calls_of_its_conversation():
    assert plan({"messages": [say("user", "Hi"), calls("a", "b"), say("user", "Go"), calls("c")]}).call_count == 3
