import json

import pytest

from seekgate_rewriters import APIS, Cache
from seekgate_rewriters.errors import BadRequestError, TooLargeError
from seekgate_rewriters.jsontext import MAX_DEPTH, MAX_VALUES
from tests.rewriters.rig import ids, offer, plan, prompt, vocabulary


def asking(content, **rest):
    return {"messages": [{"role": "user", "content": content}], **rest}


def nested(depth):
    return json.loads('{"a":' * depth + "1" + "}" * depth)


def test_half_a_surrogate_pair_becomes_the_replacement_character():
    body = asking("a\ud83d b\ude00 😀 \\ud83d")
    call = {"function": {"name": "f", "arguments": '{"k": "\\ud83d"}'}}
    body["messages"].append({"role": "assistant", "tool_calls": [call]})
    text = vocabulary("v4-0731").decode(ids(body))
    assert "a\ufffd b\ufffd 😀 \\ud83d" in text
    assert 'string="true">\ufffd<' in text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(encoding):
    request = APIS["chat"].read(json.dumps(asking("é中"), ensure_ascii=False).encode(encoding), Cache(0))
    assert request.messages[0].text == "é中"


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({}, "messages"),
        (asking("Hi", temperature="hot"), "temperature"),
        (asking("Hi", temperature="nan"), "temperature"),
        (asking("Hi", max_tokens=10.5), "max_tokens"),
        ({"messages": [{"role": "user"}, {"role": "wizard"}]}, "messages[1].role"),
        (asking([{"type": "text", "text": 5}]), "messages[0].content[0].text"),
        (asking("Hi", tools=offer({"description": "no name"})), "tools[0].function.name"),
    ],
)
def test_an_error_names_the_field(body, field):
    with pytest.raises(BadRequestError) as raised:
        plan(body)
    assert raised.value.field == field


@pytest.mark.parametrize("limit", [1000.0, "1000"])
def test_a_whole_number_in_another_spelling(limit):
    assert plan(asking("Hi", max_tokens=limit)).max_tokens == 1000


def test_nesting_is_limited():
    assert prompt(asking("Hi", tools=offer({"name": "f", "parameters": nested(MAX_DEPTH - 1)})))
    with pytest.raises(BadRequestError, match="nested"):
        plan(asking("Hi", tools=offer({"name": "f", "parameters": nested(MAX_DEPTH)})))


def test_the_number_of_values_is_limited():
    with pytest.raises(TooLargeError):
        plan(asking("Hi", unknown=[0] * MAX_VALUES))
