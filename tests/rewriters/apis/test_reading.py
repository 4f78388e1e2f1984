"""What each API's reader makes of requests as clients really write them."""

import base64
import json

import pytest

from seekgate_rewriters import APIS, Cache
from seekgate_rewriters.errors import BadRequestError, TooLargeError
from seekgate_rewriters.jsontext import MAX_VALUES_IN_PART
from seekgate_rewriters.types.constraint import Choice, JsonSchema, Regex
from seekgate_rewriters.types.conversation import Attachment, Message, ToolCall

QUESTION = {"role": "user", "content": "Hi"}


def read(api, *messages, cache=None, **fields):
    body = {"input" if api == "responses" else "messages": messages or [QUESTION]} | fields
    return APIS[api].read(json.dumps(body).encode(), cache or Cache(0))


def user(*parts):
    return {"role": "user", "content": parts}


def image(api, data):
    url = f"data:image/png;base64,{data}"
    return {
        "chat": {"type": "image_url", "image_url": {"url": url}},
        "messages": {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}},
        "responses": {"type": "input_image", "image_url": url},
    }[api]


@pytest.mark.parametrize("api", APIS)
def test_an_image_keeps_its_place_among_the_text(api):
    request = read(api, user({"type": "text", "text": "A"}, image(api, "QUJD"), {"type": "text", "text": "B"}))
    assert request.messages == [Message("user", ("A", Attachment("Image", b"QUJD"), "B"))]


@pytest.mark.parametrize("api", APIS)
def test_image_bytes_stay_out_of_the_cache(api):
    cache = Cache(1 << 26)
    read(api, user(image(api, "A" * 1_000_000)), cache=cache)
    assert cache.bytes < 10_000


@pytest.mark.parametrize("api", APIS)
def test_a_video_is_an_attachment(api):
    assert read(api, user({"type": "video", "video": ["a.png"]})).messages[0].content == (Attachment("Video"),)


@pytest.mark.parametrize("label", ["", "data:text/plain;base64,", "data:application/octet-stream;base64,"])
@pytest.mark.parametrize(
    ("data", "content"),
    [
        ("print('é')".encode(), "a.py\nprint('é')"),
        (b"%PDF-1.7 plain", (Attachment("File"),)),
        (b"\xff\xd8\x00", (Attachment("File"),)),
    ],
)
def test_a_files_bytes_decide_whether_it_is_text(label, data, content):
    part = {"type": "file", "file": {"filename": "a.py", "file_data": label + base64.b64encode(data).decode()}}
    assert read("chat", user(part)).messages[0].content == content


@pytest.mark.parametrize(
    "part",
    [
        {"type": "thinking", "thinking": "Add them."},
        {"type": "thinking", "thinking": [{"type": "text", "text": "Add them."}]},
        {"type": "reasoning", "text": "Add them."},
    ],
)
def test_reasoning_among_an_answers_parts(part):
    answer = {"role": "assistant", "content": [part, {"type": "text", "text": "Four."}]}
    assert read("chat", answer).messages == [Message("assistant", "Four.", "Add them.")]


def test_a_history_from_before_there_were_tools():
    call = {"role": "assistant", "function_call": {"name": "f", "arguments": "{}"}}
    request = read("chat", call, {"role": "function", "name": "f", "content": "Done"})
    assert request.messages == [Message("assistant", calls=(ToolCall("", "f", "{}"),)), Message("tool", "Done")]


def test_a_custom_tool_is_the_same_on_chat_and_responses():
    grammar = {"syntax": "lark", "definition": "start: /.+/"}
    custom = {"name": "patch", "description": "Edits."}
    on_chat = read(
        "chat",
        {"role": "assistant", "tool_calls": [{"id": "a", "type": "custom", "custom": {"name": "patch", "input": "x"}}]},
        tools=[{"type": "custom", "custom": custom | {"format": {"type": "grammar", "grammar": grammar}}}],
        tool_choice={"type": "custom", "custom": {"name": "patch"}},
    )
    on_responses = read(
        "responses",
        {"type": "custom_tool_call", "call_id": "a", "name": "patch", "input": "x"},
        tools=[{"type": "custom", **custom, "format": {"type": "grammar", **grammar}}],
        tool_choice={"type": "custom", "name": "patch"},
    )
    assert on_chat.messages == on_responses.messages
    assert on_chat.tools == on_responses.tools
    assert on_chat.tool_choice == on_responses.tool_choice


@pytest.mark.parametrize("flag", [{"is_error": True}, {"status": "failed"}])
def test_a_failed_result_says_so(flag):
    result = {"type": "tool_result", "tool_use_id": "a", "content": "No such file"} | flag
    assert read("messages", user(result)).messages[0].text == "Error: No such file"


def test_a_system_message_is_cleared_only_once_a_user_turn_follows():
    note = {"role": "system", "content": "Be brief.", "clear_at": "next_user_message"}
    answer = {"role": "assistant", "content": "Hello"}
    assert [message.text for message in read("messages", QUESTION, note).messages] == ["Hi", "Be brief."]
    later = read("messages", QUESTION, note, answer, QUESTION)
    assert [message.text for message in later.messages] == ["Hi", "Hello", "Hi"]


def test_input_examples_are_shown_to_the_model():
    tool = {"name": "f", "description": "Finds.", "input_schema": {}, "input_examples": [{"city": "Bern"}]}
    (read_tool,) = read("messages", tools=[tool]).tools
    assert json.loads(read_tool.definition)["description"] == 'Finds.\n\nExamples of its input:\n{"city": "Bern"}'


def test_a_history_that_began_with_a_hosted_model():
    blocks = [
        {"type": "compaction", "content": "So far: trains."},
        {"type": "mcp_tool_listing", "mcp_server_name": "rail", "tools": []},
        {"type": "mcp_tool_use", "id": "a", "name": "find", "input": {}},
        {"type": "mcp_tool_result", "tool_use_id": "a", "content": "IC 5"},
        {"type": "fallback", "from": {}, "to": {}},
        {"type": "text", "text": "Take IC 5."},
    ]
    activity = Attachment("Server tool activity")
    (message,) = read("messages", {"role": "assistant", "content": blocks}).messages
    assert message.content == ("So far: trains.", activity, activity, "Take IC 5.")


def test_a_schemas_description_is_kept():
    described = {"name": "a", "description": "A forecast.", "schema": {}}
    on_chat = read("chat", response_format={"type": "json_schema", "json_schema": described})
    on_responses = read("responses", text={"format": {"type": "json_schema", **described}})
    assert on_chat.schema.description == on_responses.schema.description == "A forecast."


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    ("fields", "constraint"),
    [
        ({"guided_json": {"type": "integer"}}, JsonSchema('{"type": "integer"}')),
        ({"guided_json": '{"type":"integer"}'}, JsonSchema('{"type": "integer"}')),
        ({"guided_regex": "a+"}, Regex("a+")),
        ({"guided_choice": ["a", "b"]}, Choice(("a", "b"))),
        ({"structured_outputs": {"json_object": True}}, JsonSchema(None)),
        ({"structured_outputs": {"choice": ["a"], "json": None}}, Choice(("a",))),
        ({"guided_json": None, "structured_outputs": None}, None),
    ],
)
def test_the_engines_constraints(api, fields, constraint):
    assert read(api, **fields).constraint == constraint


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"guided_regex": "a", "response_format": {"type": "json_object"}}, "guided_regex"),
        ({"guided_regex": "a", "guided_choice": ["a"]}, "guided_choice"),
        ({"guided_json": "not JSON"}, "guided_json"),
        ({"structured_outputs": {"grammar": "root ::= a"}}, "structured_outputs"),
    ],
)
def test_a_constraint_that_cannot_hold_is_refused(fields, field):
    with pytest.raises(BadRequestError) as refusal:
        read("chat", **fields)
    assert refusal.value.field == field


@pytest.mark.parametrize(
    "place",
    [
        lambda schema: {"tools": [{"function": {"name": "f", "parameters": schema}}]},
        lambda schema: {"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}},
        lambda schema: {"guided_json": schema},
        lambda schema: {"chat_template_kwargs": schema},
    ],
)
def test_a_part_with_too_many_values_is_refused(place):
    with pytest.raises(TooLargeError, match="JSON values"):
        read("chat", **place({"enum": [[]] * MAX_VALUES_IN_PART}))


def test_commas_in_text_are_not_values():
    text = 'a,"b\\",' * MAX_VALUES_IN_PART
    assert read("chat", {"role": "user", "content": text}).messages[0].text == text
