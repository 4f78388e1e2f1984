import pytest

from seekgate_rewriters import Cache, Generation, PromptEncoder
from seekgate_rewriters.errors import ContextOverflowError, EngineError
from seekgate_rewriters.types.engine import EngineOutput
from seekgate_rewriters.types.events import Logprob, Text
from tests.rewriters.rig import SHELL, ScriptedGeneration, ids, offer, plan, vocabulary

ASK = {"messages": [{"role": "user", "content": "Go"}]}
TOOLS = ASK | {"tools": offer(SHELL, {"name": "clock"})}
JSON = {"response_format": {"type": "json_object"}}
CHAT = {"reasoning_effort": "none"}
BLOCK = "\n\n<｜DSML｜tool_calls>\n"
END = "</｜DSML｜tool_calls>"


def call(name):
    return f'<｜DSML｜invoke name="{name}">\n</｜DSML｜invoke>\n'


def test_a_plain_answer_takes_one_request():
    run = ScriptedGeneration(ASK, "one two three</think>Yes.")
    assert (run.parts, run.finish) == ([("reasoning", "one two three"), ("text", "Yes.")], "stop")
    assert (run.usage.input, run.usage.output, run.usage.reasoning) == (len(ids(ASK)), 6, 3)


def test_a_forced_call_follows_the_reasoning_and_the_prompt_counts_once():
    body = TOOLS | {"tool_choice": "required"}
    run = ScriptedGeneration(body, "Hmm.</think>No call.", call("clock") + END)
    assert run.prompts[1] == f"{run.prompts[0]}Hmm.</think>{BLOCK}"
    assert (run.parts, run.finish) == ([("reasoning", "Hmm."), ("clock", "{}", "clean")], "tool_calls")
    assert run.usage.input == len(ids(body))


@pytest.mark.parametrize("first_try", [call("shell"), END, "I would rather not."])
def test_a_named_tool_is_written_for_a_model_that_avoids_it(first_try):
    body = TOOLS | CHAT | {"tool_choice": {"type": "function", "function": {"name": "clock"}}}
    run = ScriptedGeneration(body, first_try, "</｜DSML｜invoke>\n" + END)
    assert run.prompts[1].endswith(f'{BLOCK}<｜DSML｜invoke name="clock">\n')
    assert run.parts == [("clock", "{}", "clean")]


def test_a_required_call_that_never_comes_is_an_error():
    with pytest.raises(EngineError, match="wrote none"):
        ScriptedGeneration(TOOLS | CHAT | {"tool_choice": "required"}, END, "")


@pytest.mark.parametrize(
    ("profile", "outputs", "ending"),
    [
        ("r1", ["Hmm."], "<think>\nHmm.</think>"),
        ("r1-0528", ["Hmm."], "<｜Assistant｜><think>\nHmm.</think>"),
        ("v3", [], "<｜Assistant｜>"),
    ],
)
def test_forced_calls_on_the_older_formats(profile, outputs, ending):
    written = "<｜tool▁call▁begin｜>function<｜tool▁sep｜>clock\n```json\n{}\n```<｜tool▁call▁end｜>"
    run = ScriptedGeneration(TOOLS | {"tool_choice": "required"}, *outputs, written, profile=profile)
    assert run.prompts[-1].endswith(ending + "<｜tool▁calls▁begin｜>")
    assert run.parts[-1] == ("clock", "{}", "clean")


def test_only_the_answer_is_constrained():
    run = ScriptedGeneration(ASK | JSON, "Hmm.</think>Prose.", '{"a": 1}')
    assert [segment.request.constraint is not None for segment in run.segments] == [False, True]
    assert run.parts == [("reasoning", "Hmm."), ("text", '{"a": 1}')]


def test_an_output_format_leaves_tools_usable():
    assert ScriptedGeneration(TOOLS | JSON | CHAT, f"Checking.{BLOCK}{call('clock')}{END}").parts == [
        ("clock", "{}", "clean")
    ]
    for draft in ("In prose.", '{"a": "unchecked"}'):
        assert ScriptedGeneration(TOOLS | JSON | CHAT, draft, '{"a": 1}').parts == [("text", '{"a": 1}')]


def test_a_constraint_that_was_ignored_is_an_error():
    with pytest.raises(EngineError, match="did not enforce"):
        ScriptedGeneration(ASK | JSON | CHAT, "Prose.")


def test_a_budget_closes_the_reasoning():
    run = ScriptedGeneration(ASK | {"thinking_token_budget": 2, "max_tokens": 10}, "one two three four", "Yes.")
    assert run.prompts[1].endswith("<think>one two</think>")
    assert [segment.request.max_tokens for segment in run.segments] == [2, 8]
    assert (run.parts, run.finish) == ([("reasoning", "one two"), ("text", "Yes.")], "stop")


def test_a_budget_of_nothing_skips_the_reasoning():
    run = ScriptedGeneration(ASK, "Yes.", thinking_budget=0)
    assert run.prompts[0].endswith("<think></think>")
    assert run.parts == [("text", "Yes.")]


def test_a_call_inside_budgeted_reasoning_is_still_made():
    run = ScriptedGeneration(TOOLS | {"thinking_token_budget": 99}, f"Hmm.{BLOCK}{call('clock')}", call("clock") + END)
    assert run.parts == [("reasoning", "Hmm."), ("clock", "{}", "clean")]


def test_reasoning_that_uses_every_token_ends_in_length():
    run = ScriptedGeneration(ASK | JSON | {"max_tokens": 2}, "one two three")
    assert (run.parts, run.finish) == ([("reasoning", "one two")], "length")


def test_without_parallel_calls_the_second_is_left_out():
    run = ScriptedGeneration(TOOLS | CHAT | {"parallel_tool_calls": False}, BLOCK + call("clock") + call("shell") + END)
    assert (run.parts, run.finish) == ([("clock", "{}", "clean")], "tool_calls")


def allowing(*names):
    tools = [{"type": "function", "function": {"name": name}} for name in names]
    return {"tool_choice": {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": tools}}}


def test_a_forbidden_call_is_left_out_and_never_leaves_an_empty_answer():
    body = TOOLS | allowing("clock")
    assert ScriptedGeneration(body | CHAT, BLOCK + call("shell") + call("clock") + END).parts == [
        ("clock", "{}", "clean")
    ]
    run = ScriptedGeneration(body, f"Hmm.</think>Now.{BLOCK}{call('shell')}{END}", call("clock") + END)
    assert run.prompts[1] == f"{run.prompts[0]}Hmm.</think>Now.{BLOCK}"
    assert run.parts == [("reasoning", "Hmm."), ("text", "Now."), ("clock", "{}", "clean")]


def test_a_choice_means_one_tool_among_its_namesakes():
    tools = [tool | {"namespace": space} for space in ("staging", "prod") for tool in offer({"name": "drop"})]
    body = ASK | CHAT | {"tools": tools} | allowing("staging::drop")
    assert {tool.namespace for tool in plan(body).tools.values()} == {"staging"}
    assert ScriptedGeneration(body, BLOCK + call("prod__drop") + call("staging__drop") + END).parts == [
        ("drop", "{}", "clean")
    ]


def test_a_long_draft_leaves_tokens_for_the_constrained_answer():
    run = ScriptedGeneration(TOOLS | JSON | CHAT | {"max_tokens": 20}, "word " * 99, "{}")
    assert (run.parts, run.finish) == ([("text", "{}")], "stop")


def test_text_that_cannot_fit_is_refused_without_tokenizing_it():
    with pytest.raises(ContextOverflowError, match=r"prompt is too long: 15000\d{3} tokens"):
        ids({"messages": [{"role": "user", "content": "a" * 59_999_992}]})


def test_a_prefix_is_continued():
    messages = [*ASK["messages"], {"role": "assistant", "content": "Use ", "prefix": True}]
    assert ScriptedGeneration({"messages": messages}, "<think> tags.").parts == [("text", "<think> tags.")]


def test_the_limit_is_clamped_to_the_room_left():
    length = len(ids(ASK))
    assert ScriptedGeneration(ASK | {"max_tokens": 500}, "", context=length + 3).segments[0].request.max_tokens == 3
    with pytest.raises(ContextOverflowError, match=f"prompt is too long: {length} tokens"):
        ScriptedGeneration(ASK, context=length)


@pytest.mark.parametrize("at_once", [False, True])
def test_log_probabilities_cover_the_content_and_nothing_else(at_once):
    settled, words = plan(TOOLS), vocabulary("v4-0731")
    segment = next(Generation(settled, PromptEncoder(settled, words, Cache(0)).encode(9999)).segments())
    output = f"Hmm\n</think>Is a\n\n< b{BLOCK}{call('clock')}{END}"
    tokens = [Logprob(words.decode([token]), -1.0) for token in words.encode_output(output)]
    groups = [tokens] if at_once else [[token] for token in tokens]
    events = [
        event for group in groups for event in segment.feed(EngineOutput("".join(t.token for t in group), None, group))
    ]
    assert "".join(t.token for event in events if isinstance(event, Text) for t in event.logprobs) == "Is a\n\n< b"
