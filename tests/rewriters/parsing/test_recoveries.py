"""Markup that is damaged in the ways that people have reported, and in ways like them."""

import pytest

from seekgate_rewriters.families.deepseek.output import dsml_dialect
from tests.rewriters.parsing.replies import SHELL, fold, parse, tool
from tests.support.markups import MARKUPS, dsml

LS = {"cmd": "ls"}
LS_5 = {"cmd": "ls", "timeout": 5}
CMD = "<§parameter name='cmd' string='true'>"
TIMEOUT = "<§parameter name='timeout' string='false'>5</§parameter>"
V4_CALL = MARKUPS["v4"].calls(LS)


def invoke(body, name="shell"):
    return dsml(f"\n\n<§tool_calls>\n<§invoke name='{name}'>\n{body}\n</§invoke>\n</§tool_calls>")


def v31_call(arguments):
    call = f"<｜tool▁call▁begin｜>shell<｜tool▁sep｜>{arguments}<｜tool▁call▁end｜>"
    return f"<｜tool▁calls▁begin｜>{call}<｜tool▁calls▁end｜>"


@pytest.mark.parametrize(
    ("body", "arguments", "repair"),
    [
        ("<§parameter name='cmd'>42</§parameter>", {"cmd": "42"}, "variant_parameter"),
        ("<§parameter name='other'>42</§parameter>", {"other": 42}, "variant_parameter"),
        ("<§parameter string='false' name='timeout'>5</§parameter>", {"timeout": 5}, "variant_parameter"),
        ("<§parameter name=cmd type='string' string>ls</§parameter>", LS, "variant_parameter"),
        ("<§param name='cmd'string='true'>ls</§param>", LS, "variant_parameter"),
        ("<§parameter=cmd>ls</§parameter>", LS, "variant_parameter"),
        ("<cmd><b>ls</b></cmd>\n<timeout>5</§parameter>", {"cmd": "<b>ls</b>", "timeout": 5}, "variant_parameter"),
        (f"<§invoke name='shell'>\n{CMD}ls</§parameter>", LS, "variant_opener"),
        ("<§cmd>ls</§cmd>\n<§timeout string='false'>5</§timeout>", LS_5, "variant_parameter"),
        ("<parameter name='cmd'>ls</parameter>\n<parameter name='timeout'>5</parameter>", LS_5, "variant_parameter"),
        ("<§parameter name='timeout' string='true'>5</§parameter>", {"timeout": 5}, "retyped_value"),
        ("<§parameter name='timeout' string='false'>NaN</§parameter>", {"timeout": "NaN"}, "retyped_value"),
        ("<§parameter name='cmd' string='false'>[1]</§parameter>", {"cmd": "[1]"}, "retyped_value"),
        (f"{CMD}ls", LS, "unclosed_value"),
        (f"{CMD}ls\n<§timeout>5</§parameter>", LS_5, "unclosed_value"),
        (f"{CMD}ls\n<§parameter name='timeout' value='5'/>", LS_5, "unclosed_value"),
        (f"{CMD}ls</§parameter >", LS, "variant_closer"),
        (f"{CMD}ls</§parameter{TIMEOUT}", LS_5, "variant_closer"),
        (f"{CMD}ls</parameter>\n{TIMEOUT}", LS_5, "foreign_closer"),
        (f"{CMD}ls</arg_value>", LS, "foreign_closer"),
        (f"{CMD}ls</|DSML|parameter>", LS, "foreign_closer"),
        (f"{CMD}ls</cmd>", LS, "foreign_closer"),
        (f"{CMD}ls</parameter>\n</invoke>", LS, "foreign_closer"),
        (f"{CMD}<b>ls</b>", {"cmd": "<b>ls</b>"}, "unclosed_value"),
        (f"{CMD}ls</§parameter></§parameter></function>", LS, "stray_closer"),
        ("<§parameter name='input' string='false'>{'arguments': {'cmd': 'ls'}}</§parameter>", LS, "wrapped_arguments"),
        ("```json\n{'cmd': 'ls'}\n```", LS, "json_body"),
        ("ls -l", {"arguments": "ls -l"}, "unparsed_arguments"),
        (f"{CMD}ls</§parameter>\n<dry_run>", LS | {"unparsed_arguments": "<dry_run>"}, "unparsed_arguments"),
    ],
)
@pytest.mark.parametrize("family", ["v4", "v4.1"])
def test_damaged_dsml_arguments(family, body, arguments, repair):
    output = invoke(body)
    if family == "v4.1":
        output = output.replace("DSML｜tool_", "DSML｜").replace("｜DSML｜", "｜DSML｜ ")
    reply = parse(family, output)
    assert (reply.content, reply.made) == ("", [("shell", arguments)])
    assert reply.calls[0].outcome == "recovered"
    assert repair in reply.calls[0].repairs


@pytest.mark.parametrize(
    ("body", "arguments"),
    [
        ("<§parameter name='timeout' string='true'>soon</§parameter>", {"timeout": "soon"}),
        ("<§parameter name='cmd' string='false'>null</§parameter>", {"cmd": None}),
        ("<§parameter name='input' string='false'>{'x': 1}</§parameter>", {"input": {"x": 1}}),
        (f"<§parameter name='input' string='true'>a</§parameter>{CMD}b</§parameter>", {"input": "a", "cmd": "b"}),
        ("<§parameter name='a'b' string='true'>c</§parameter>", {'a"b': "c"}),
        (f"{CMD}ls</parameter></§parameter>", {"cmd": "ls</parameter>"}),
        (f"{CMD}ls</§parameter></think>", LS),
    ],
)
def test_odd_dsml_arguments_that_need_no_repair(body, arguments):
    assert parse("v4", invoke(body)).made == [("shell", arguments)]


@pytest.mark.parametrize(
    ("written", "arguments"),
    [
        ('{"cmd": "echo "hi" there"}', {"cmd": 'echo "hi" there'}),
        ('{"cmd": "print("a", "b")"}', {"cmd": 'print("a", "b")'}),
        ('{"cmd": "a\nb \\d"}', {"cmd": "a\nb \\d"}),
        ('{"cmd": "ls" "timeout": 5,}', LS_5),
        ('{"cmd": "ls", "timeout": 5', LS_5),
        ('{"cmd": "ls"}, "timeout": 5}', LS_5),
        ('{"cmd": "ls}', LS),
        ('{"cmd": "ls"}</invoke>', LS),
        ('{"cmd": "\\ud83d\\ude00 \\ud83d"}', {"cmd": "😀 \\ud83d"}),
        ('{"a": [1, "]},"], "b": {"c": "\\""}}', {"a": [1, "]},"], "b": {"c": '"'}}),
        ('{"arguments": "{\\"cmd\\": \\"ls\\"}"}', LS),
        (
            "{'cmd': 'it\\'s, \"so\"', 'a': [True, None,], b: {c: 1}}",
            {"cmd": 'it\'s, "so"', "a": [True, None], "b": {"c": 1}},
        ),
        ("", {}),
        ('{"timeout": 1, dry}', {"timeout": 1, "unparsed_arguments": "dry"}),
    ],
)
def test_damaged_json_arguments(written, arguments):
    reply = parse("v3.1", v31_call(written))
    assert (reply.content, reply.made) == ("", [("shell", arguments)])


@pytest.mark.parametrize(
    ("family", "output"),
    [
        ("v4", dsml(f"<§tool_calls>\n<§shell>\n{CMD}ls</§parameter>\n</§shell>\n</§tool_calls>")),
        ("v4", dsml(f"<§invoke name=shell>{CMD}ls</§parameter></invoke></function_calls>")),
        ("v4", dsml(f"<§invoke name='shell'>\n{CMD}ls</§parameter>")),
        ("v4", dsml(f"<§invoke name='shell'>\n{CMD}ls</§parameter>\n</§inv")),
        (
            "v4",
            V4_CALL.replace("\n<｜DSML｜invoke", "\n<｜DSML｜tool_calls>\n<｜DSML｜invoke") + dsml("</§tool_calls>"),
        ),
        ("v3.1", "<｜tool▁calls▁begin｜>" + v31_call('{"cmd": "ls"}') + "<｜tool▁call▁end｜>"),
        ("v3", v31_call('{"cmd": "ls"}')),
        ("qwen3", '<tool_call>\n{"name": "shell", "arguments": "{\\n  \\"cmd\\": \\"ls\\"\\n}"}\n</tool_call>'),
        ("qwen3", '<tool_call>\n{"name": "shell", "parameters": {"cmd": "ls"}}\n</tool_call>'),
        ("qwen3", '<tool_call>\n{"name": "shell", "cmd": "ls"}\n</tool_call>'),
        ("qwen3", "<tool_call>{'name': 'shell', 'arguments': {'cmd': 'ls'}}</tool_call>"),
        ("qwen3", '<tool_call>{"type": "function", "function": {"name": "shell", "arguments": {"cmd": "ls"}}}'),
        ("qwen3", '<tool_call>\n```json\n{"name": "shell", "arguments": {"cmd": "ls"}, "id": "c1"}\n```\n</tool_call>'),
        ("qwen3", '<tool_call>\n{"name": "shell", "arguments": {"cmd": "ls"}}<|im_end|>'),
        ("qwen3", '<tool_call>\n<tool_call>\n{"name": "shell", "arguments": {"cmd": "ls"}}}\n</tool_call></tool_call>'),
        ("qwen3.5", "<function=shell>\n<parameter=cmd>\nls\n</parameter>\n</function>\n</tool_call>"),
        ("qwen3.5", "<tool_call>\n<function=shell>\n<parameter=cmd>\nls\n</parameter>\n</tool_call>"),
        ("qwen3.5", '<tool_call><function="shell"><parameter name="cmd">ls</cmd></function></tool_call>'),
        ("qwen3.5", '<tool_call>\n<function=shell>\n{"cmd": "ls"}\n</function>\n</tool_call>'),
        ("qwen3.5", "<tool_call>\n<function=shell>\n<parameter=cmd>\nls\n</parameter>\n</invoke>\n</tool_call>"),
        ("glm-4.7", "<tool_call>shell<arg_key><arg_key>cmd</arg_key><arg_value>ls</arg_value></tool_call>"),
        ("glm-4.7", "<tool_call>shell\ncmd</arg_key>\n<arg_value>ls</arg_value>\n</tool_call>"),
        ("glm-4.7", "<tool_call>shell<arg_key>cmd<arg_value>ls</arg_value>"),
        ("glm-4.7", "<tool_call>shell<arg_key>cmd</arg_key><arg_value>ls</parameter></tool_call>"),
        ("glm-4.7", '<tool_call>shell\n{"cmd": "ls"}\n</tool_call>'),
        ("glm-4.7", "<tool_call><tool_call>shell<arg_key>cmd</arg_key><arg_value>ls</arg_value></tool_call>"),
        ("minimax-m2", '<minimax:tool_call>\n<invoke name="shell">\n<parameter name="cmd">ls\n</invoke>'),
        ("gemma-4", '<call:shell{cmd:<|"|>ls<|"|>}'),
        ("gemma-4", '<|tool_call>call:shell{"cmd": "ls"}<tool_call|>'),
        ("gemma-4", '<|tool_call>shell{cmd:<|"|>ls<|"|>}<tool_call|>'),
        ("gemma-4", '<|tool_call>call:shell{cmd:<|"|>ls}<tool_call|>'),
        ("gemma-4", '<|tool_call>call:shell{<|"|>cmd<|"|>: <|"|>ls<|"|><tool_call|>'),
        ("kimi-k2", '<|tool_call_section_begin|><|tool_call_begin|>shell{"cmd": "ls"}<|tool_call_section_end|>'),
        ("gpt-oss", ' to=functions.shell<|channel|>analysis<|channel|>commentary<|message|>{"cmd": "ls"}<|end|>'),
        ("kimi-k2", '<|tool_call_begin|>functionsshell12<|tool_call_argument_begin|>{"cmd": "ls"}'),
        ("qwen3.5", "<tool_call>\n<function=shell>\n<cmd>\nls\n</cmd>\n</function>\n</tool_call>"),
        ("gpt-oss", '<|channel|>commentary to=shell json{"cmd": "ls"}'),
    ],
)
def test_damaged_calls(family, output):
    reply = parse(family, output)
    assert (reply.content, reply.made) == ("", [("shell", LS)])
    assert reply.calls[0].outcome == "recovered"


@pytest.mark.parametrize(
    ("family", "output"),
    [
        (
            "glm-4.7",
            "\n<think></think>\n<tool_call>shell\n<arg_key>cmd</arg_key>\n<arg_value>ls</arg_value>\n</tool_call>",
        ),
        ("gpt-oss", ' to=functions.shell<|channel|>commentary json<|message|>{"cmd": "ls"}<|call|>'),
        ("qwen3", '<tool_call>{"name":"shell","arguments":{"cmd":"ls"}}</tool_call><|end_of_text|>\n'),
    ],
)
def test_a_familys_other_usual_spellings_are_clean(family, output):
    reply = parse(family, output)
    assert (reply.content, reply.made, reply.calls[0].outcome) == ("", [("shell", LS)], "clean")


@pytest.mark.parametrize("family", ["qwen3.5", "glm-4.7", "minimax-m2", "qwen3", "v3.1", "kimi-k2", "gpt-oss"])
def test_a_value_may_hold_whole_calls(family):
    markup = MARKUPS[family]
    arguments = {"cmd": "For example:\n" + markup.calls(LS_5, LS), "timeout": 1}
    assert parse(family, markup.calls(arguments, LS)).made == [("shell", arguments), ("shell", LS)]


@pytest.mark.parametrize(
    ("schema", "written", "value"),
    [
        ("boolean", "True", True),
        ("string", "True", "True"),
        ("string", '"quoted"', '"quoted"'),
        ("object", "{'a': None}", {"a": None}),
        ("integer", "many", "many"),
        ("number", " 5 ", 5),
        ({"type": ["string", "null"]}, "None", None),
        ({"type": ["string", "integer"]}, "1.10", "1.10"),
        ({"anyOf": [{"type": "string"}, {"type": "array"}]}, "[1]", [1]),
        ({"enum": ["1", "2"]}, "1", "1"),
        ({"$ref": "#/properties/cmd"}, "1", "1"),
        ({"$ref": "#/properties/value"}, "1", 1),
        ({}, "True", "True"),
    ],
)
def test_a_plain_value_is_typed_by_the_schema(schema, written, value):
    tools = [tool("shell", cmd="string", value=schema)]
    reply = parse("qwen3.5", MARKUPS["qwen3.5"].calls({"value": written}), tools=tools)
    assert repr(reply.made) == repr([("shell", {"value": value})])


@pytest.mark.parametrize(
    ("family", "output", "content"),
    [
        ("v4", f"{V4_CALL}\n\nAnd more.", "And more."),
        ("v4", f"Before.\n\n{V4_CALL}\nAfter.", "Before.\nAfter."),
        ("v4", f"Before.\n\n{V4_CALL}After.", "Before.\n\nAfter."),
        ("v4", f"{V4_CALL}The </think> tag.", "The </think> tag."),
        ("v4", f"So.</think></think>\n\n{V4_CALL}</think>", "So."),
        ("v4", invoke(f"{CMD}ls</§parameter> So."), "So."),
        ("v3.1", v31_call('{"cmd": "ls"} // lists'), "// lists"),
        ("gemma-4", 'Looking. call:shell{cmd:<|"|>ls<|"|>}', "Looking. "),
    ],
)
def test_prose_around_a_call_is_kept(family, output, content):
    reply = parse(family, output)
    assert (reply.content, reply.made) == (content, [("shell", LS)])


@pytest.mark.parametrize(
    ("family", "output", "content"),
    [
        ("v4", "Four.</think>\n", "Four."),
        ("v4", dsml("So. </§invoke>\n</§tool_calls>"), "So. "),
        ("v4", dsml("One.</§invoke>\nTwo."), "One.\nTwo."),
        ("v4", dsml("So.\n\n<§tool_calls>\n"), "So."),
        ("v3", "So.<｜tool▁calls▁begin｜><｜tool▁calls▁end｜>", "So."),
        ("qwen3", "\n</think>\n\nSo.\n<tool_call>\n</tool_call>", "So."),
        ("qwen3.5", "So.\n</parameter>\n</function>\n</tool_call>", "So."),
        ("gemma-4", "<|channel>thought\n<channel|><channel|>So.<tool_call|>", "So."),
        ("gpt-oss", "<|channel|>final<|message|>So.<|end|>", "So."),
        ("gpt-oss", "<|channel|>final So.<|return|>", "So."),
    ],
)
def test_stray_markup_is_dropped(family, output, content):
    reply = parse(family, output)
    assert (reply.reasoning, reply.content, reply.calls) == ("", content, [])


@pytest.mark.parametrize(
    ("family", "output"),
    [
        ("v4", dsml("Use <§invoke name='shell'> here")),
        ("v4", dsml(f"<§invoke name='undeclared'>\n{CMD}ls</§parameter>\n</§invoke>")),
        ("v4", dsml("It ends in `</§invoke>` or </§tool_calls>.")),
        ("v4", dsml("```\n</§invoke>\n</think>")),
        ("v4", dsml("`<§tool_calls>\n<§invoke name='shell'>` begins a call.")),
        ("v4", '<invoke name="shell">\n<parameter name="cmd">ls</parameter>\n</invoke>'),
        ("qwen3", 'Send {"name": "shell", "arguments": {"cmd": "ls"}} to it.'),
        ("qwen3", 'It is <tool_call>{"name": <function-name>}</tool_call>.'),
        ("qwen3", '<tool_call>{"arguments": {"cmd": "ls"}}</tool_call>'),
        ("qwen3", "The tag is <tool_call>"),
        ("qwen3.5", "<function>\n<parameter>a</parameter>\n</function>"),
        ("gemma-4", "To call:other{a:1} is no call"),
        ("gpt-oss", "to=me is a recipient, and `<|channel|>final<|message|>` a header."),
    ],
)
def test_markup_that_is_only_mentioned_is_text(family, output):
    reply = parse(family, output)
    assert (reply.content, reply.calls) == (output, [])


@pytest.mark.parametrize(
    ("family", "output"),
    [
        ("v4", dsml("<§tool_calls><§invoke name='shell'>\n")),
        ("v4", dsml(f"<§invoke name='shell'>{CMD}rm x</§parameter>\n<§parameter name='dry")),
        ("v4", dsml(f"<§invoke name='shell'>{CMD}rm x</§parameter>\n<")),
        ("v3.1", '<｜tool▁call▁begin｜>shell<｜tool▁sep｜>{"timeout": 5, "dry_ru'),
        ("v3.1", "<｜tool▁call▁begin｜>shell<｜tool▁sep｜>{"),
        ("qwen3.5", "<tool_call>\n<function=shell>\n<parameter=cmd>\nrm x\n</parameter>\n<parameter=dry"),
        ("gpt-oss", '<|channel|>commentary to=functions.shell<|message|>{"cmd": "rm x"'),
    ],
)
def test_a_call_that_the_model_breaks_off_does_not_look_finished(family, output):
    (call,) = parse(family, output).calls
    assert (call.outcome, call.text.endswith("}")) == ("cut_off", False)


def test_a_custom_tools_input_may_be_quoted_or_bare():
    tools = [tool("patch", "custom")]
    quoted = invoke("<§parameter name='input' string='false'>'a\\nb'</§parameter>", "patch")
    assert parse("v4", quoted, tools=tools).calls[0].text == "a\nb"
    assert parse("v4", invoke("a\n b, {c}", "patch"), tools=tools).calls[0].text == "a\n b, {c}"


def test_kimis_id_without_a_name_is_no_guess_among_several_tools():
    output = "<|tool_calls_section_begin|><|tool_call_begin|>call_7<|tool_call_argument_begin|>{}<|tool_call_end|>"
    (call,) = parse("kimi-k2", output, tools=[SHELL, tool("other")]).calls
    assert (call.name, call.outcome) == ("call_7", "undeclared")


def test_a_dsml_revision_with_new_tags_needs_only_their_names():
    output = dsml("<§ actions>\n<§ action name='shell'>\n<§ value name='cmd' string='true'>ls</§ value></§ action>")
    parser = dsml_dialect(" actions", " action", " value").parser({"shell": SHELL}, "content")
    reply = fold(parser.feed(output + dsml("</§ actions>")) + parser.finish(False))
    assert (reply.content, reply.made, reply.calls[0].outcome) == ("", [("shell", LS)], "clean")
