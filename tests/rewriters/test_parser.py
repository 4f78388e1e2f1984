import json
import random
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seekgate_rewriters import PROFILES
from seekgate_rewriters.families.deepseek.output import dsml_dialect
from seekgate_rewriters.types.conversation import Message, Tool, ToolCall
from tests.rewriters.rig import SHELL, cases, cuttings, parse, profile_of, prompt, summarise
from tests.stress.fuzz_parser import check_one

EOS = "<｜end▁of▁sentence｜>"


def dsml(text):
    """Spells out § as the DSML marker, and ' as a double quote."""
    return text.replace("§", "｜DSML｜").replace("'", '"')


def invoke(body, name="shell"):
    return dsml(f"\n\n<§tool_calls>\n<§invoke name='{name}'>\n{body}\n</§invoke>\n</§tool_calls>")


def v31_call(arguments, name="shell"):
    call = f"<｜tool▁call▁begin｜>{name}<｜tool▁sep｜>{arguments}<｜tool▁call▁end｜>"
    return f"<｜tool▁calls▁begin｜>{call}<｜tool▁calls▁end｜>"


def parse_every_cutting(text, **how):
    first, *others = (parse(pieces, **how) for pieces in cuttings(text))
    assert all(other == first for other in others)
    return first


@pytest.mark.parametrize("case", cases("outputs.jsonl"), ids=lambda case: case["name"])
def test_reported_outputs_at_every_cut(case):
    expect = case["expect"]
    parts = parse_every_cutting(
        case["output"],
        profile=profile_of(case),
        tools=[tool["function"] for tool in case["tools"]],
        start="reasoning" if case["thinking"] else "content",
        cut_short=case["finish"] == "length",
    )
    assert "".join(part[1] for part in parts if part[0] == "reasoning") == expect["reasoning"]
    assert "".join(part[1] for part in parts if part[0] == "text") == expect["content"]
    calls = [part for part in parts if len(part) == 3]
    if expect["tool_calls"] is None:
        assert all(outcome == "cut_off" for _, _, outcome in calls)
    else:
        parsed = [{"name": name, "arguments": json.loads(arguments)} for name, arguments, _ in calls]
        assert json.dumps(parsed) == json.dumps(expect["tool_calls"])
    if case["kind"] in ("well-formed", "several-calls", "long-argument", "no-arguments"):
        assert {outcome for _, _, outcome in calls} == {"clean"}
    if case["kind"] in ("variant-tags", "json-body", "unclosed-tag", "call-in-reasoning"):
        assert {outcome for _, _, outcome in calls} == {"recovered"}


@pytest.mark.parametrize(
    ("body", "arguments"),
    [
        ("<§parameter name='cmd'>42</§parameter>", {"cmd": "42"}),
        ("<§parameter name='other'>42</§parameter>", {"other": 42}),
        ("<§parameter name='timeout' string='true'>5</§parameter>", {"timeout": "5"}),
        ("<§parameter name='timeout' string='false'>NaN</§parameter>", {"timeout": "NaN"}),
        ("<§parameter string='false' name='timeout'>5</§parameter>", {"timeout": 5}),
        ("<§parameter name='cmd' string='true'>ls", {"cmd": "ls"}),
        ("<§parameter name='input' string='false'>{'arguments': {'cmd': 'ls'}}</§parameter>", {"cmd": "ls"}),
        ("<§parameter name='input' string='false'>{'x': 1}</§parameter>", {"input": {"x": 1}}),
        ("<§parameter name='input' string='true'>a</§parameter><§parameter name='cmd'>b", {"input": "a", "cmd": "b"}),
        ("```json\n{'cmd': 'ls'}\n```", {"cmd": "ls"}),
        ("ls -l", {"arguments": "ls -l"}),
        ("<§parameter name='cmd' string='true'>ls</§parameter >", {"cmd": "ls"}),
        ("<§parameter name='cmd' string='true'>ls</§parameter<§parameter name='a'>1", {"cmd": "ls", "a": 1}),
        ("<§parameter name='cmd' string='true'>ls</§parameter></think>", {"cmd": "ls"}),
        ("<§parameter name='cmd'>ls</§parameter>\n<dry_run>", {"cmd": "ls", "unparsed_arguments": "<dry_run>"}),
    ],
)
def test_irregular_dsml_arguments(body, arguments):
    ((_, text, _),) = parse_every_cutting(invoke(body))
    assert json.loads(text) == arguments


@pytest.mark.parametrize(
    ("written", "arguments"),
    [
        ('{"cmd": "echo "hi" there"}', {"cmd": 'echo "hi" there'}),
        ('{"cmd": "print("a", "b")"}', {"cmd": 'print("a", "b")'}),
        ('{"cmd": "a\nb \\d"}', {"cmd": "a\nb \\d"}),
        ('{"cmd": "ls" "timeout": 1,}', {"cmd": "ls", "timeout": 1}),
        ('{"cmd": "ls", "timeout": 1', {"cmd": "ls", "timeout": 1}),
        ('{"cmd": "\\ud83d\\ude00 \\ud83d"}', {"cmd": "😀 \\ud83d"}),
        ('{"a": [1, "]},"], "b": {"c": "\\""}}', {"a": [1, "]},"], "b": {"c": '"'}}),
        ('{"arguments": "{\\"cmd\\": \\"ls\\"}"}', {"cmd": "ls"}),
        ("{'cmd': 'ls'}", {"arguments": "{'cmd': 'ls'}"}),
        ("", {}),
        ('{"timeout": 1, dry: true}', {"timeout": 1, "unparsed_arguments": "dry: true"}),
    ],
)
def test_irregular_json_arguments(written, arguments):
    ((_, text, _),) = parse_every_cutting(v31_call(written), profile="v3.1")
    assert json.loads(text) == arguments


@pytest.mark.parametrize(
    ("output", "parts"),
    [
        (invoke("") + "\n\nAnd more.", [("shell", "{}", "clean"), ("text", "And more.")]),
        (invoke("", "undeclared"), [("undeclared", "{}", "clean")]),
        (dsml("Use <§invoke name='shell'> here"), [("text", dsml("Use <§invoke name='shell'> here"))]),
        (dsml("<§invoke name='undeclared'>"), [("text", dsml("<§invoke name='undeclared'>"))]),
        (
            dsml("<§invoke name='shell'>\n<§parameter name='cmd' string='true'>rm -r /t"),
            [("shell", '{"cmd": "rm -r /t', "cut_off")],
        ),
        (
            dsml("<§invoke name='shell'>\n<§parameter name='cmd' string='true'>ls</§parameter>"),
            [("shell", '{"cmd": "ls"}', "recovered")],
        ),
        (
            invoke("<§parameter name='cmd' string='true'>ls</§parameter> So."),
            [("shell", '{"cmd": "ls"}', "recovered"), ("text", "So.")],
        ),
        (invoke("") + "The </think> tag.", [("shell", "{}", "clean"), ("text", "The </think> tag.")]),
        (
            dsml("<§invoke name='shell'/>Not <§invoke name='rm'>."),
            [("shell", "{}", "recovered"), ("text", dsml("Not <§invoke name='rm'>."))],
        ),
        (f"Done.{EOS}", [("text", "Done.")]),
        (f"It is {EOS}.", [("text", f"It is {EOS}.")]),
        (invoke("") + EOS, [("shell", "{}", "clean")]),
    ],
)
def test_what_stands_around_calls(output, parts):
    assert parse_every_cutting(output) == parts


@pytest.mark.parametrize(
    ("profile", "output"),
    [
        ("v4-0731", dsml("<§invoke name='shell'>\n")),
        ("v4-0731", dsml("<§invoke name='shell'><§parameter name='cmd'>rm x</§parameter>\n<§parameter name='dry")),
        ("v4-0731", dsml("<§invoke name='shell'><§parameter name='cmd'>rm x</§parameter>\n<")),
        ("v3.1", '<｜tool▁call▁begin｜>shell<｜tool▁sep｜>{"timeout": 5, "dry_ru'),
        ("v3.1", "<｜tool▁call▁begin｜>shell<｜tool▁sep｜>{"),
    ],
)
def test_a_call_that_the_model_breaks_off_does_not_look_finished(profile, output):
    ((_, arguments, outcome),) = parse_every_cutting(output, profile=profile)
    assert (outcome, arguments.endswith("}")) == ("cut_off", False)


def test_prose_after_a_json_object_is_content():
    parts = parse_every_cutting(v31_call('{"cmd": "ls"} // lists'), profile="v3.1")
    assert parts == [("shell", '{"cmd": "ls"}', "recovered"), ("text", "// lists")]


def test_a_format_with_new_tags_parses_its_own_calls():
    format = replace(PROFILES["v4.1"].renderer, dialect=dsml_dialect(" actions", " action", " value"))
    call = ToolCall("", "shell", '{"cmd": "ls", "timeout": 5}')
    output = "".join(format.assistant(Message("assistant", calls=(call,)), thinks=False, has_header=True))
    for pieces in cuttings(output):
        parser = format.dialect.parser({"shell": Tool("shell", json.dumps(SHELL))}, "content")
        events = [event for piece in pieces for event in parser.feed(piece)] + parser.finish(False)
        assert summarise(events) == [("shell", call.arguments, "clean")]


def test_a_custom_tool_gets_plain_text():
    output = invoke("<§parameter name='input' string='true'>*** 'Patch'\n</§parameter>", "patch")
    assert parse_every_cutting(output, tools=[{"name": "patch", "kind": "custom"}]) == [
        ("patch", '*** "Patch"\n', "clean")
    ]


@pytest.mark.parametrize(
    ("output", "stops", "parts"),
    [
        ("END</think>a END b", ("END",), [("reasoning", "END"), ("text", "a ")]),
        ("</think>abcd", ("abcd", "bc"), [("text", "a")]),
        ("</think>EN", ("END",), [("text", "EN")]),
        (
            "</think>E" + invoke("<§parameter name='cmd' string='true'>END</§parameter>"),
            ("END", "\n\n"),
            [("text", "E"), ("shell", '{"cmd": "END"}', "clean")],
        ),
    ],
)
def test_stop_strings_apply_to_content_only(output, stops, parts):
    assert parse_every_cutting(output, start="reasoning", stops=stops) == parts


@pytest.mark.parametrize(
    ("profile", "so_far", "last"),
    [
        ("v4-0731", "a < b", ("text", "a < b")),
        ("v4-0731", dsml("<§invoke name='shell'><§parameter name='cmd' string='true'>ec"), '{"cmd": "ec'),
        ("v3.1", '<｜tool▁call▁begin｜>shell<｜tool▁sep｜>{"cmd": "ec', '{"cmd": "ec'),
    ],
)
def test_text_and_string_arguments_go_out_as_they_come(profile, so_far, last):
    events = PROFILES[profile].dialect.parser({"shell": Tool("shell", "{}")}, "content").feed(so_far)
    if isinstance(last, tuple):
        assert summarise(events) == [last]
    else:
        assert "".join(event.text for event in events[1:]) == last


texts = st.text(st.characters(codec="utf-8", exclude_characters="｜") | st.sampled_from('\n<>"\\`{},: '), max_size=12)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=5,
)
keys = texts.filter(lambda key: "\n" not in key and '">' not in key)


@pytest.mark.parametrize("profile", ["v3", "v3.1", "v3.2", "v4-0731", "v4.1"])
@settings(max_examples=150, derandomize=True, deadline=None)
@given(texts, texts, st.lists(st.dictionaries(keys, values, max_size=3), max_size=2))
def test_a_rendered_turn_parses_back_to_itself(profile, reasoning, content, calls):
    thinks = profile not in ("v3", "v3.1")
    question = {"messages": [{"role": "user", "content": "Go"}], "enable_thinking": thinks}
    each = [{"function": {"name": "shell", "arguments": json.dumps(arguments)}} for arguments in calls]
    turn = {"role": "assistant", "reasoning_content": reasoning, "content": content, "tool_calls": each}
    whole = prompt(question | {"messages": [*question["messages"], turn]}, profile)
    output = whole.removeprefix(prompt(question, profile)).partition(EOS)[0]
    parts = parse(output, profile, [SHELL], "reasoning" if thinks else "content")
    prose = [("reasoning", reasoning if thinks else ""), ("text", content)]
    assert [part for part in parts if len(part) == 2] == [part for part in prose if part[1]]
    assert [(json.loads(part[1]), part[2]) for part in parts if len(part) == 3] == [(call, "clean") for call in calls]


def test_any_cutting_of_any_output_gives_the_same_result():
    outputs = {check_one(random.Random(seed)) for seed in range(3000)}
    assert len(outputs) > 2500
