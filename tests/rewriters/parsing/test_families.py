"""What holds for every family."""

import json
import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seekgate_rewriters.constraints.markup import JsonArguments
from seekgate_rewriters.families.dialects import DIALECTS
from seekgate_rewriters.types.marker import split_markers
from tests.rewriters.parsing.replies import SHELL, fold, new_parser, parse, parse_pieces, tool
from tests.support.markups import MARKUPS

pytestmark = pytest.mark.parametrize("family", MARKUPS)

LS = {"cmd": "ls"}
texts = st.text(st.sampled_from("a5 é🙂\n\t<>/\"'\\`{}[],:"), max_size=20)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner | texts, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner | texts),
    max_leaves=4,
)
sentences = texts.map(lambda text: f"So {text}.")
calls = st.lists(st.fixed_dictionaries({}, optional={"cmd": texts, "-n": values}), max_size=2)


def with_markers(family, *parts):
    """Pieces as they come from an engine that returns ids. The markers in every other part are only spelled."""
    marker = re.compile(f"({'|'.join(map(re.escape, control_tokens(family)))})")
    return [piece for at, part in enumerate(parts) for piece in ([part] if at % 2 else split_markers(marker, part))]


def control_tokens(family):
    return frozenset(DIALECTS[family].preserved_tokens + DIALECTS[family].end_tokens)


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(reasoning=sentences, answer=sentences, calls=calls)
def test_a_well_formed_turn_is_read_exactly(family, reasoning, answer, calls):
    reply = parse(family, MARKUPS[family].turn(reasoning, answer, *calls))
    assert (reply.reasoning, reply.content) == (reasoning, answer)
    assert json.dumps(reply.made) == json.dumps([("shell", arguments) for arguments in calls])
    assert {call.outcome for call in reply.calls} <= {"clean"}


def test_no_other_familys_spelling_is_clean(family):
    arguments = {"cmd": "ls", "timeout": 5}
    replies = {other: parse_pieces(family, [markup.calls(arguments)]) for other, markup in MARKUPS.items()}
    assert [other for other, reply in replies.items() if any(c.outcome == "clean" for c in reply.calls)] == [family]


def test_the_prefills_spell_a_clean_call(family):
    dialect = DIALECTS[family]
    tags = dialect.arguments
    if isinstance(tags, JsonArguments):
        body = '{"cmd": "ls", "timeout": 5}'
    else:
        body = tags.string_opener.replace("{key}", "cmd") + "ls" + tags.closer + tags.separator
        body += tags.json_opener.replace("{key}", "timeout") + "5" + tags.json_closer
    call = [*dialect.open_call("shell", 3), body, *dialect.close_call()]
    second = [*dialect.between_calls(), *call] if dialect.has_parallel_calls else []
    thought = [*dialect.open_reasoning(), "Look.", *dialect.close_reasoning()]
    answer = [*dialect.open_answer(), "Looking.", *dialect.close_answer()]
    reply = parse_pieces(family, [*thought, *answer, *dialect.open_calls(), *call, *second])
    assert (reply.reasoning.strip(), reply.content) == ("Look.", "Looking.")
    assert reply.made == [("shell", {"cmd": "ls", "timeout": 5})] * (2 if second else 1)
    assert {call.outcome for call in reply.calls} == {"clean"}
    assert dialect.opens_reasoning("".join(dialect.open_reasoning()))
    assert not dialect.opens_reasoning("".join(thought))


def test_a_call_cut_anywhere_shows_no_markup_and_never_looks_finished(family):
    markup = MARKUPS[family]
    output = markup.turn("", "So.", {"cmd": "q", "timeout": 5}, LS)
    whole = parse(family, output)
    for length in range(output.index('q"' if 'q"' in output else ">q" if ">q" in output else "\nq"), len(output)):
        reply = parse_pieces(family, [output[:length]], cut_short=True)
        assert reply.content == "So."
        for call, full in zip(reply.calls, whole.calls, strict=False):
            assert full.text.startswith(call.text)
            assert (call.text == full.text) == (call.outcome != "cut_off")


def test_a_call_that_the_model_breaks_off_in_a_value_is_cut_off(family):
    output = MARKUPS[family].calls({"cmd": "rm -r /tmp/x"})
    (call,) = parse(family, output[: output.index("mp/x")] + "</").calls
    assert (call.text, call.outcome) == ('{"cmd": "rm -r /t', "cut_off")


def test_a_call_to_an_undeclared_tool_is_sent_and_marked(family):
    (call,) = parse(family, MARKUPS[family].calls(LS, name="other")).calls
    assert (call.name, call.arguments, call.outcome) == ("other", LS, "undeclared")


def test_without_tools_nothing_is_a_call(family):
    assert not parse(family, MARKUPS[family].calls(LS), tools=()).calls


def test_any_end_token_is_markup_at_the_end_only(family):
    dialect = replace(DIALECTS[family], end_tokens=("<|one|>", "[two]"))
    for token in dialect.end_tokens:
        for calls in ([], [LS]):
            parser = dialect.parser({"shell": SHELL}, "content")
            output = MARKUPS[family].turn("", f"It is {token}.", *calls) + token
            reply = fold([event for character in output for event in parser.feed(character)] + parser.finish(False))
            assert (reply.content, len(reply.made)) == (f"It is {token}.", len(calls))


@pytest.mark.parametrize(
    "text",
    [
        '<parameter name="n">1</parameter>\n<parameter name="m">2</parameter>\nE',
        '<a>\n<parameter name="n">1</parameter>',
        "<function>\n<parameter=n>\n1\n</parameter>\n</function>\nE",
        "</invoke>, </function>, </tool_call>, </arg_value> and </think> are tags",
        "<cmd>ls</cmd>",
        "</tool_call></think> ends it",
    ],
)
def test_a_value_that_holds_xml_stays_whole(family, text):
    arguments = {"cmd": text, "timeout": 5}
    assert parse(family, MARKUPS[family].calls(arguments, LS)).made == [("shell", arguments), ("shell", LS)]


def test_markers_that_are_only_spelled_are_text_in_reasoning_and_values(family):
    markup = MARKUPS[family]
    template = markup.turn("R", "A", {"cmd": "x", "timeout": 1}, LS) + " end"
    opening, _, rest = markup.turn("@", "", {"cmd": "@"}).partition("@")
    middle, _, closing = rest.partition("@")
    in_value = json.dumps(template, ensure_ascii=False)[1:-1] if '"cmd":' in middle else template
    pieces = with_markers(family, opening, template, middle, in_value, closing)
    reply = parse_pieces(family, pieces, control_tokens=control_tokens(family))
    assert (reply.reasoning, reply.content, reply.made) == (template, "", [("shell", {"cmd": template})])


def test_spelled_markers_close_what_spelled_markers_opened(family):
    output = MARKUPS[family].turn("Look.", "Looking.", LS)
    assert parse(family, output, control_tokens=control_tokens(family)) == parse(family, output)


@pytest.mark.parametrize(
    "arguments",
    [
        {"input": "*** Begin 'Patch'\n*** End Patch"},
        {"path": "a.txt", "input": "*** Begin 'Patch'\n*** End Patch"},
        {"input": "*** Begin 'Patch'\n*** End Patch", "path": "a.txt"},
        {"path": "a.txt", "patch": "*** Begin 'Patch'\n*** End Patch"},
        {"arguments": {"input": "*** Begin 'Patch'\n*** End Patch"}},
        {"input": json.dumps({"input": "*** Begin 'Patch'\n*** End Patch"})},
    ],
)
def test_a_custom_tool_gets_its_input_however_it_is_wrapped(family, arguments):
    (call,) = parse(family, MARKUPS[family].calls(arguments, name="patch"), tools=[tool("patch", "custom")]).calls
    assert call.text == "*** Begin 'Patch'\n*** End Patch"


def test_a_string_that_may_be_null_streams(family):
    output = MARKUPS[family].calls({"cmd": "null and void, and a good deal more"})
    parser = new_parser(family, tools=[tool("shell", cmd={"type": ["string", "null"]})])
    assert fold(parser.feed(output[: output.index(" more")])).calls[0].text.endswith("a good deal")


def test_all_but_the_held_text_has_gone_out(family):
    markup = MARKUPS[family]
    parser = new_parser(family)
    parser.feed(markup.open_answer)
    answer = f"a <\n`{markup.calls(LS)}` b\nd"
    sent = ""
    for length, character in enumerate(answer, 1):
        sent += fold(parser.feed(character)).content
        assert sent == answer[: length - parser.held_length]
    assert sent == answer
