"""Well-formed calls with one thing respelled."""

import json

import pytest

from seekgate_rewriters.families.dialects import DIALECTS
from seekgate_rewriters.types.conversation import Tool
from tests.rewriters.parsing.replies import SHELL, parse, parse_at_every_cut, tool
from tests.support.markups import MARKUPS, dsml

LS = {"cmd": "ls"}
LS_5 = {"cmd": "ls", "timeout": 5}
TOOLS = [SHELL, tool("jobs")]
CALL = "<｜tool▁call▁begin｜>"
SEPARATOR = "<｜tool▁sep｜>"
KIMI_IDS = [
    *("functions.shell_0", "shell_0", "functions:shell:0", "function.shell:0", "functions.functions.shell:0"),
    *("functions.shell:call_ab12", "call_shell_0", "functions.shell.0", "functions.shell: 0"),
]
BROKEN_MARKERS = ["DSML｜", "｜DSML", "｜DSML|", "|DSML｜", "｜", "｜DSML ", "DSML"]
DSML_RESPELLINGS = [
    *(
        ("</§tool_calls>", closer)
        for closer in ("</tool_calls>", "</invoke>\n</function_calls>", "<｜tool▁calls▁end｜>")
    ),
    *(("</§parameter>", closer) for closer in ("<§/parameter>", "</§parameter name='cmd'>")),
    ("</§parameter>", "</parameter name='cmd'>"),
    *(("</§parameter>", f"</{marker}parameter>") for marker in BROKEN_MARKERS),
    ("</§invoke>", "</shell>"),
    *(("<§invoke name=", opener) for opener in ("<§tool_call name=", "<§function name=", "<§invoke=")),
    ("name='shell'>", "name='shell'"),
    ("'shell'", "＂shell＂"),
    *(("<§parameter name=", opener) for opener in ("<§parameter ", "<§parameter key=", "<§argument name=")),
    *(("<§parameter name=", opener) for opener in ("<param name=", "<parameter=", "<|DSML|parameter name=")),
    ("'cmd'", "' cmd '"),
    ("string='true'", "string='true' description='what to run'"),
]


@pytest.mark.parametrize(
    ("family", "usual", "variant"),
    [
        *(("v4", dsml(usual), dsml(variant)) for usual, variant in DSML_RESPELLINGS),
        *(("kimi-k2", "functions.shell:0", call_id) for call_id in KIMI_IDS),
        ("kimi-k2", "<|tool_call_begin|>", ""),
        ("v3", "\n```json\n", SEPARATOR),
        ("v3", f"function{SEPARATOR}", ""),
        ("v3.1", SEPARATOR, ""),
        ("v3.1", CALL, CALL * 2),
        ("v3.1", CALL, ""),
        ("v3.1", json.dumps(LS_5), json.dumps(json.dumps(LS_5))),
        ("qwen3", '{"name"', '{{"name"'),
        ("qwen3", "</tool_call>", "<tool_call>"),
        ("qwen3.5", "ls\n</parameter>", "ls\n</cmd>"),
        ("qwen3.5", "</parameter>", "</parameter>\n</parameter>"),
        ("qwen3.5", "</parameter>", "</parameter></parameter>"),
        ("qwen3.5", "<function=", "function="),
        ("qwen3.5", "<function=", "<"),
        ("qwen3.5", "shell>", "shell"),
        ("glm-4.7", "<arg_value>", "<arg_value><arg_value>"),
        ("glm-4.7", "</arg_value>", "</arg_value></arg_value>"),
        ("glm-4.7", "</arg_key>", "</arg_key></arg_key>"),
        ("glm-4.7", "</arg_key>", "</arg_value>"),
        ("glm-4.7", "<arg_key>cmd</arg_key>", "<arg_key>cmd</arg_key><arg_key>cmd</arg_key>"),
        ("gemma-4", "<|tool_call>call", "<|tool_call"),
        ("gemma-4", "<|tool_call>", "<|tool>"),
        ("gemma-4", "<tool_call|>", "<tool_call|><|channel>thought\n<channel|>"),
        ("gpt-oss", "to=", "to= "),
        ("gpt-oss", " to=functions.shell <|constrain|>json", "<|constrain|>functions.shell"),
    ],
)
def test_a_respelled_call_is_read_and_leaves_no_markup(family, usual, variant):
    output = MARKUPS[family].turn("", "So.", LS_5)
    assert usual in output
    reply = parse(family, output.replace(usual, variant), tools=TOOLS)
    assert (reply.content, reply.made) == ("So.", [("shell", LS_5)])


@pytest.mark.parametrize(
    ("family", "output", "calls"),
    [
        ("v4", dsml("<§shell>\n{'cmd': 'ls'}\n</§invoke>"), [("shell", LS)]),
        ("v4", dsml("<§tool_calls>\n<§shell>\n<§cmd>ls</§cmd>\n</§shell>\n</§tool_calls>"), [("shell", LS)]),
        ("v4", dsml("<§tool_calls>\n<§jobs>\n</§jobs>\n</§tool_calls>"), [("jobs", {})]),
        ("v4", dsml("<§tool_calls><§invoke name='shell'><§cmd>{}</§cmd></§invoke>"), [("shell", {"cmd": "{}"})]),
        ("v3.1", f"<｜tool▁calls▁begin｜>{CALL}jobs<｜tool▁call▁end｜>", [("jobs", {})]),
        (
            "qwen3",
            '<tool_call>\n{"name": "jobs", "arguments": {}}\n{"name": "shell", "arguments": {"cmd": "ls"}}',
            [("jobs", {}), ("shell", LS)],
        ),
        (
            "qwen3",
            '<tool_call>[{"name": "jobs", "arguments": {}}, {"name": "shell", "arguments": {"cmd": "ls"}}]</tool_call>',
            [("jobs", {}), ("shell", LS)],
        ),
        ("qwen3.5", MARKUPS["qwen3"].calls(LS), [("shell", LS)]),
        ("kimi-k2", MARKUPS["kimi-k2"].calls(LS, name="shell_2"), [("shell_2", LS)]),
    ],
)
def test_calls_in_other_shapes(family, output, calls):
    reply = parse(family, output, tools=TOOLS)
    assert (reply.content, reply.made) == ("", calls)


@pytest.mark.parametrize("family", MARKUPS)
@pytest.mark.parametrize("blank", [" ", "\n", "\n\n\n"])
def test_whitespace_alone_before_a_call_is_no_answer(family, blank):
    markup = MARKUPS[family]
    reply = parse(family, blank + markup.calls(LS))
    assert (reply.content, reply.made) == ("", [("shell", LS)])


@pytest.mark.parametrize(
    ("family", "output"),
    [
        ("v4", dsml("It begins <§tool_calls>\n<§invoke name='shell'> and so on.")),
        ("qwen3.5", "It begins <tool_call><function=shell>, and so on."),
        ("qwen3.5", 'Send {"name": "shell", "arguments": {"cmd": "ls"}} or <shell><parameter=cmd>.'),
        ("minimax-m2", 'It begins <minimax:tool_call><invoke name="shell">.'),
    ],
)
def test_a_sentence_that_spells_the_start_of_a_call_is_text(family, output):
    reply = parse(family, output)
    assert (reply.content, reply.calls) == (output, [])


@pytest.mark.parametrize("command", ["wc </etc/passwd", "grep <|start|> log"])
def test_a_last_string_that_holds_the_start_of_a_tag_is_whole(command):
    output = MARKUPS["gpt-oss"].calls({"cmd": command}).removesuffix("<|call|>")
    assert parse("gpt-oss", output).made == [("shell", {"cmd": command})]


@pytest.mark.parametrize("top", [{"$ref": "#/$defs/node"}, {"anyOf": [{"$ref": "#/$defs/node"}]}])
def test_values_are_typed_through_a_reference_at_the_top_of_the_schema(top):
    properties = {"code": {"type": "string"}, "note": {"type": "string", "nullable": True}}
    tools = [Tool("shell", json.dumps({"parameters": top | {"$defs": {"node": {"properties": properties}}}}))]
    arguments = {"code": "75001", "note": None}
    assert parse("qwen3.5", MARKUPS["qwen3.5"].calls(arguments), tools=tools).made == [("shell", arguments)]


@pytest.mark.parametrize("family", [family for family in MARKUPS if family != "gpt-oss"])
def test_an_example_in_a_sentence_that_names_no_declared_tool_is_text(family):
    markup = MARKUPS[family]
    answer = f"Write {markup.calls({'key': 'value'}, name='tool_name')} to call one."
    reply = parse(family, markup.turn("", answer, LS))
    assert (reply.content, reply.made) == (answer, [("shell", LS)])


@pytest.mark.parametrize("output", ['I recall:shell{cmd:<|"|>ls<|"|>}', "A sys_call:shell{}", "To re-call:shell{}"])
def test_a_word_that_ends_as_a_call_begins_is_text(output):
    answer = parse_at_every_cut("gemma-4", output)
    assert (answer.content, answer.calls) == (output, [])
    thought = parse_at_every_cut("gemma-4", output, start="reasoning")
    assert (thought.reasoning, thought.calls) == (output, [])


@pytest.mark.parametrize("before", ["So.", "So\n", "我来查看", "<|channel>thought\nSo<channel|>"])
def test_a_bare_call_needs_no_space_before_it(before):
    assert parse("gemma-4", before + 'call:shell{cmd:<|"|>ls<|"|>}').made == [("shell", LS)]


@pytest.mark.parametrize("family", ["v4", "qwen3.5", "minimax-m2"])
@pytest.mark.parametrize(
    "value",
    [
        "<parameter>\na\n</parameter>",
        "<value>1</value>\n</parameter>",
        "grep </parameter>",
        "</parameter>",
        "a</DSML｜parameter>b",
        '<all>\n<parameter>a</parameter>\n<parameter name="timeout" value="1"/>\n</all>',
    ],
)
def test_a_value_that_holds_parameter_tags_stays_whole(family, value):
    arguments = {"cmd": value, "timeout": 5}
    assert parse(family, MARKUPS[family].calls(arguments)).made == [("shell", arguments)]


@pytest.mark.parametrize(
    ("family", "tag", "value"),
    [
        ("v4", dsml("<§parameter name='note' string='true'/>"), ""),
        ("v4", dsml("<§parameter name='note' value='a b' />"), "a b"),
        ("v4.1", dsml("<§ parameter name='note' string='false' value='5'/>"), 5),
        ("minimax-m2", '<parameter name="note"/>', ""),
        ("minimax-m2", '<parameter name="note" value="a"/>', "a"),
        ("qwen3.5", "<parameter=note/>", ""),
    ],
)
@pytest.mark.parametrize("arguments", [LS, LS_5])
def test_a_self_closing_parameter_is_read(family, tag, value, arguments):
    output = MARKUPS[family].calls(arguments).replace("parameter>\n", f"parameter>\n{tag}\n", 1)
    reply = parse(family, output)
    assert (reply.content, reply.made) == ("", [("shell", arguments | {"note": value})])
    assert reply.calls[0].repairs == ("variant_parameter",)


@pytest.mark.parametrize("family", ["qwen3.5", "minimax-m2"])
@pytest.mark.parametrize("output", ["It ends in 5</parameter> on line 3.", "Add x</parameter></config>."])
def test_a_plain_closer_from_which_the_line_goes_on_is_text(family, output):
    assert parse(family, output).content == output


@pytest.mark.parametrize("family", MARKUPS)
def test_a_verbatim_answer_loses_only_its_end_token(family):
    answer = "\n</think>" + MARKUPS[family].turn("So.", "So.", LS) + "</think>"
    reply = parse(family, answer + DIALECTS[family].end_tokens[0], start="verbatim")
    assert (reply.reasoning, reply.content, reply.calls) == ("", answer, [])


def test_a_value_after_a_self_closing_tag_is_not_sent_as_empty():
    (call,) = parse("v4", MARKUPS["v4"].calls(LS).replace('"true">', '"true"/>')).calls
    assert "cmd" not in call.arguments
    assert "ls" in call.arguments["arguments"]
