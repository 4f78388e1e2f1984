"""A call is sent only if the model meant it, and every call that it meant is sent."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.rewriters.parsing.replies import fold, new_parser, parse, parse_pieces
from tests.support.markups import MARKUPS

pytestmark = pytest.mark.parametrize("family", MARKUPS)

RISKY = {"cmd": "rm -r build"}
SAFE = {"cmd": "ls"}
QUOTATIONS = [
    "It is `{}` on the wire.",
    "It is ``{}``, with a ` in it.",
    "`{}`",
    "It is `then {} too`.",
    "It is ```{}``` on the wire.",
    "```\n{}\n```",
    "Like so:\n```xml\n{}\n```\nNothing was run.",
    "Like so: ```xml\n<!-- a call -->\n\n{}\n\nand `more`\n```\n",
    "1. Like so:\n   ```\n   {}```",
    "~~~\n{}\n~~~\n",
    "````md\n```\n{}\n```\n````",
    "```py\nprint('```')\n{}\n```",
    "A lone ` first.\n\n```\n{0}\n{0}\n```",
]

sentences = st.text("ab .,\n<>{}\"'", max_size=8).map(lambda text: f"So {text}.")
commands = st.text("ab \n`~<>{}\"'\\", max_size=10).map(lambda text: {"cmd": text})
quickly = settings(max_examples=12, derandomize=True, deadline=None, database=None)


@quickly
@given(before=sentences, quotation=st.sampled_from(QUOTATIONS), quoted=commands, meant=st.lists(commands, max_size=1))
def test_a_quoted_call_is_never_a_call(family, before, quotation, quoted, meant):
    markup = MARKUPS[family]
    answer = f"{before}\n{quotation.format(markup.calls(quoted))}\nSo."
    reply = parse(family, markup.turn("", answer, *meant))
    assert reply.content == answer
    assert reply.made == [("shell", arguments) for arguments in meant]


@quickly
@given(before=sentences, drafts=st.lists(commands, min_size=1, max_size=2), after=sentences, meant=commands)
def test_a_rejected_draft_is_never_a_call(family, before, drafts, after, meant):
    markup = MARKUPS[family]
    reasoning = before + markup.padding + markup.calls(*drafts) + "\n" + after
    reply = parse(family, markup.turn(reasoning, "", meant))
    assert (reply.reasoning, reply.content) == (reasoning, "")
    assert reply.made == [("shell", meant)]


def test_every_kind_of_quotation_is_text(family):
    markup = MARKUPS[family]
    for quotation in QUOTATIONS:
        answer = quotation.format(markup.padding + markup.calls(RISKY))
        reply = parse_pieces(family, [markup.turn("", answer)])
        assert (reply.content, reply.calls) == (answer, [])


def test_a_draft_that_breaks_off_anywhere_hides_neither_the_answer_nor_the_real_call(family):
    markup = MARKUPS[family]
    draft = markup.calls(RISKY)
    for length in range(1, len(draft), 3):
        reasoning = f"Maybe {draft[:length]}, but no."
        reply = parse_pieces(family, [markup.turn(reasoning, "Looking.", SAFE)])
        assert (reply.reasoning, reply.content, reply.made) == (reasoning, "Looking.", [("shell", SAFE)])


@pytest.mark.parametrize("closes", [False, True])
def test_calls_that_end_the_reasoning_are_real(family, closes):
    markup = MARKUPS[family]
    output = f"{markup.open_reasoning}Look.{markup.padding}{markup.calls(SAFE, {'cmd': 'grep </think>'})}"
    reply = parse(family, output + (markup.close_reasoning + markup.open_answer if closes else ""))
    assert (reply.reasoning, reply.content) == ("Look.", "")
    assert reply.made == [("shell", SAFE), ("shell", {"cmd": "grep </think>"})]
    assert "call_in_reasoning" in reply.calls[0].repairs


def test_a_doubtful_call_that_the_token_limit_leaves_unsettled_is_text(family):
    markup = MARKUPS[family]
    call = markup.calls(RISKY)
    for held in (call, call[: call.index("build")]):
        draft = parse(family, f"{markup.open_reasoning}Maybe {held}", cut_short=True)
        assert (draft.reasoning, draft.calls) == (f"Maybe {held}", [])
        quotation = parse(family, markup.turn("", f"```\n{held}"), cut_short=True)
        assert (quotation.content, quotation.calls) == (f"```\n{held}", [])


@pytest.mark.parametrize("answer", ["A lone ` is a typo.", "It starts:\n```python\nimport os", "Not ```py here."])
def test_code_that_never_closes_does_not_disable_tools(family, answer):
    arguments = {"cmd": "cat > a.md <<E\n```\n`date`\n```\nE"}
    reply = parse(family, MARKUPS[family].turn("", answer, arguments, SAFE))
    assert (reply.content, reply.made) == (answer, [("shell", arguments), ("shell", SAFE)])


def test_code_that_opens_after_a_call_does_not_close_a_lone_backtick(family):
    markup = MARKUPS[family]
    reply = parse(family, markup.turn("", "A lone ` here.", SAFE) + markup.open_answer + " Then run `make`.")
    assert (reply.content, reply.made) == ("A lone ` here. Then run `make`.", [("shell", SAFE)])


@pytest.mark.parametrize("answer", ["", "Run `ls`.", "So:\n```sh\nls\n```", "A lone `\nis a typo."])
def test_an_ordinary_call_streams(family, answer):
    output = MARKUPS[family].turn("Look ` here.", answer, {"cmd": "echo one two"})
    reply = fold(new_parser(family).feed(output[: output.index(" two")]))
    assert reply.content == answer
    assert [call.text for call in reply.calls] == ['{"cmd": "echo one']


def test_text_streams_again_after_a_quotation_or_a_draft(family):
    markup = MARKUPS[family]
    reasoning = f"Maybe {markup.calls(RISKY)} but no"
    assert fold(new_parser(family).feed(markup.open_reasoning + reasoning)).reasoning == reasoning
    answer = f"```\n{markup.calls(RISKY)}\n```\nAnd so"
    assert fold(new_parser(family).feed(markup.open_answer + answer)).content == answer
