import pytest

from seekgate_rewriters.errors import BadRequestError, ContextOverflowError, EngineError
from seekgate_rewriters.families.dialects import DIALECTS
from seekgate_rewriters.types.constraint import Choice, JsonSchema, Regex
from seekgate_rewriters.types.engine import EngineEnd, EngineOutput
from seekgate_rewriters.types.events import Finish
from tests.rewriters.generation.scripted import (
    ASK,
    BLOCK,
    CACHED,
    END,
    JSON,
    NO_THINKING,
    Run,
    all_at_once,
    call,
    start,
    tokens_of,
)
from tests.rewriters.rig import SHELL, offer, plan

TOOLS = ASK | {"tools": offer(SHELL, {"name": "clock"})}


def prompt_length(body):
    return start(body).usage.input


def test_a_plain_answer_takes_one_request():
    run = Run(ASK, "one two three</think>Yes.")
    assert (run.parts, run.finish) == ([("reasoning", "one two three"), ("text", "Yes.")], "stop")
    assert (run.usage.input, run.usage.output, run.usage.reasoning) == (prompt_length(ASK), 7, 3)


def test_a_forced_call_follows_the_reasoning_and_the_prompt_counts_once():
    body = TOOLS | {"tool_choice": "required"}
    run = Run(body, "Hmm.</think>No call.", call("clock") + END)
    assert run.prompts[1] == f"{run.prompts[0]}Hmm.</think>{BLOCK}"
    assert (run.parts, run.finish) == ([("reasoning", "Hmm."), ("clock", "{}", "clean")], "tool_calls")
    assert run.usage.input == prompt_length(body)


@pytest.mark.parametrize("first_try", [call("shell"), END, "I would rather not."])
def test_a_named_tool_is_written_for_a_model_that_avoids_it(first_try):
    body = TOOLS | NO_THINKING | {"tool_choice": {"type": "function", "function": {"name": "clock"}}}
    run = Run(body, first_try, "</｜DSML｜invoke>\n" + END)
    assert run.prompts[1].endswith(f'{BLOCK}<｜DSML｜invoke name="clock">\n')
    assert run.parts == [("clock", "{}", "clean")]


def test_a_required_call_that_never_comes_is_an_error():
    with pytest.raises(EngineError, match="wrote none"):
        Run(TOOLS | NO_THINKING | {"tool_choice": "required"}, END, "")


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
    run = Run(TOOLS | {"tool_choice": "required"}, *outputs, written, profile=profile)
    assert run.prompts[-1].endswith(ending + "<｜tool▁calls▁begin｜>")
    assert run.parts[-1] == ("clock", "{}", "clean")


def test_only_the_answer_is_constrained():
    run = Run(ASK | JSON, "Hmm.</think>Prose.", '{"a": 1}')
    assert [request.constraint for request in run.requests] == [None, JsonSchema(None)]
    assert run.parts == [("reasoning", "Hmm."), ("text", '{"a": 1}')]


def test_an_output_format_leaves_tools_usable():
    assert Run(TOOLS | JSON | NO_THINKING, f"Checking.{BLOCK}{call('clock')}{END}").parts == [("clock", "{}", "clean")]
    for draft in ("In prose.", '{"a": "unchecked"}'):
        assert Run(TOOLS | JSON | NO_THINKING, draft, '{"a": 1}').parts == [("text", '{"a": 1}')]


def test_a_constraint_that_was_ignored_is_an_error():
    with pytest.raises(EngineError, match="did not enforce"):
        Run(ASK | JSON | NO_THINKING, "Prose.")


def test_a_budget_closes_the_reasoning():
    run = Run(ASK | {"thinking_token_budget": 2, "max_tokens": 10}, "one two three four", "Yes.")
    assert run.prompts[1].endswith("<think>one two</think>")
    assert [request.max_tokens for request in run.requests] == [2, 8]
    assert (run.parts, run.finish) == ([("reasoning", "one two"), ("text", "Yes.")], "stop")


def test_a_budget_of_nothing_skips_the_reasoning():
    run = Run(ASK, "Yes.", thinking_budget=0)
    assert run.prompts[0].endswith("<think></think>")
    assert run.parts == [("text", "Yes.")]


@pytest.mark.parametrize("steering", [{"thinking_token_budget": 99}, {"tool_choice": "required"}, JSON])
@pytest.mark.parametrize("ending", ["", "</think>"])
def test_a_call_that_ends_steered_reasoning_is_made(steering, ending):
    run = Run(TOOLS | steering, f"Hmm.{BLOCK}{call('clock')}{END}{ending}")
    assert (run.parts, run.finish) == ([("reasoning", "Hmm."), ("clock", "{}", "recovered")], "tool_calls")


DRAFT = f"I could run{BLOCK}{call('shell', cmd='rm -r build')}{END}"


@pytest.mark.parametrize("steering", [{"thinking_token_budget": 99}, JSON])
def test_a_call_that_steered_reasoning_rejects_is_not_made(steering):
    reasoning = f"{DRAFT} but that deletes their work."
    run = Run(TOOLS | steering, reasoning + "</think>", lambda _: "{}")
    assert run.parts == [("reasoning", reasoning), ("text", "{}")]


@pytest.mark.parametrize("tokens_cut", [0, 1, 6, 15])
def test_a_draft_that_the_budget_cuts_is_not_made(tokens_cut):
    budget = len(tokens_of(DRAFT)) - tokens_cut
    run = Run(TOOLS | {"thinking_token_budget": budget}, f"{DRAFT} but no.", "No.")
    assert ([part[0] for part in run.parts], run.finish) == (["reasoning", "text"], "stop")
    assert DRAFT.startswith(run.generation.reasoning)


def test_reasoning_that_uses_every_token_ends_in_length():
    run = Run(ASK | JSON | {"max_tokens": 2}, "one two three")
    assert (run.parts, run.finish) == ([("reasoning", "one two")], "length")


def test_without_parallel_calls_the_second_is_left_out():
    run = Run(TOOLS | NO_THINKING | {"parallel_tool_calls": False}, BLOCK + call("clock") + call("shell") + END)
    assert (run.parts, run.finish) == ([("clock", "{}", "clean")], "tool_calls")


def allowing(*names):
    tools = [{"type": "function", "function": {"name": name}} for name in names]
    return {"tool_choice": {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": tools}}}


def test_a_forbidden_call_is_left_out_and_never_leaves_an_empty_answer():
    body = TOOLS | allowing("clock")
    assert Run(body | NO_THINKING, BLOCK + call("shell") + call("clock") + END).parts == [("clock", "{}", "clean")]
    run = Run(body, f"Hmm.</think>Now.{BLOCK}{call('shell')}{END}", call("clock") + END)
    assert run.prompts[1] == f"{run.prompts[0]}Hmm.</think>Now.{BLOCK}"
    assert run.parts == [("reasoning", "Hmm."), ("text", "Now."), ("clock", "{}", "clean")]


def test_a_choice_means_one_tool_among_its_namesakes():
    tools = [tool | {"namespace": space} for space in ("staging", "prod") for tool in offer({"name": "drop"})]
    body = ASK | NO_THINKING | {"tools": tools} | allowing("staging::drop")
    assert {tool.namespace for tool in plan(body).tools.values()} == {"staging"}
    assert Run(body, BLOCK + call("prod__drop") + call("staging__drop") + END).parts == [("drop", "{}", "clean")]


def test_a_long_draft_leaves_tokens_for_the_constrained_answer():
    run = Run(TOOLS | JSON | NO_THINKING | {"max_tokens": 20}, "word " * 99, "{}")
    assert (run.parts, run.finish) == ([("text", "{}")], "stop")


@pytest.mark.parametrize("choice", ["</think>", "<think>", "yes</think>"])
def test_a_constrained_answer_may_spell_markup(choice):
    run = Run(ASK | NO_THINKING | {"guided_choice": [choice, "no"]}, choice)
    assert (run.parts, run.finish) == ([("text", choice)], "stop")


def test_text_that_cannot_fit_is_refused_without_tokenizing_it():
    with pytest.raises(ContextOverflowError, match=r"prompt is too long: 15000\d{3} tokens"):
        start({"messages": [{"role": "user", "content": "a" * 59_999_992}]})


def test_a_prefix_is_continued():
    messages = [*ASK["messages"], {"role": "assistant", "content": "Use ", "prefix": True}]
    assert Run({"messages": messages}, "<think> tags.").parts == [("text", "<think> tags.")]


def test_the_limit_is_clamped_to_the_room_left():
    length = prompt_length(ASK)
    assert Run(ASK | {"max_tokens": 500}, "", context=length + 3).requests[0].max_tokens == 3
    with pytest.raises(ContextOverflowError, match=f"prompt is too long: {length} tokens"):
        Run(ASK, context=length)


def test_a_discarded_draft_is_charged_only_until_it_showed_itself():
    answer = '{"a": "one two three four five six seven eight nine ten"}'
    run = Run(TOOLS | JSON | NO_THINKING | {"max_tokens": 20}, answer, answer, reads=all_at_once)
    assert (run.parts, run.finish) == ([("text", answer)], "stop")
    assert run.usage.output == 1 + len(tokens_of(answer)) + 1


def test_the_minimum_holds_for_the_reply_as_a_whole():
    run = Run(ASK | {"thinking_token_budget": 10, "min_tokens": 50}, "word " * 20, "Yes.")
    assert [request.options.get("min_tokens") for request in run.requests] == [None, 40]
    run = Run(ASK | {"thinking_token_budget": 10, "min_tokens": 5}, "word " * 20, "Yes.")
    assert [request.options.get("min_tokens") for request in run.requests] == [None, None]


def test_the_minimum_is_never_above_the_maximum():
    run = Run(ASK | {"min_tokens": 50}, "", context=prompt_length(ASK) + 3)
    assert run.requests[0].options["min_tokens"] == 3
    with pytest.raises(BadRequestError, match="min_tokens: is above the limit of 10"):
        start(ASK | {"min_tokens": 50, "max_tokens": 10})


@pytest.mark.parametrize("steering", [{}, JSON, {"thinking_token_budget": 3}])
@pytest.mark.parametrize(("max_tokens", "is_full"), [(None, True), (4, True), (3, False), (2, False)])
def test_a_full_context_is_told_from_the_requests_own_limit(steering, max_tokens, is_full):
    body = ASK | steering | {"max_tokens": max_tokens}
    run = Run(body, "word " * 9, context=prompt_length(body) + 3)
    assert run.generation.finish == Finish("length", context_is_full=is_full)


def test_a_budget_holds_on_a_model_that_opens_its_own_reasoning():
    run = Run(ASK | {"thinking_token_budget": 2}, "one two three", "Yes.", profile="r1-0528")
    assert run.prompts[1].endswith("<｜Assistant｜><think>\none two</think>")
    assert run.usage.reasoning == 2


def test_reasoning_that_the_model_opened_unasked_stays_in_the_next_prompt():
    run = Run(TOOLS | JSON | NO_THINKING, "<think>\nHmm.\n</think>\n\n{", "{}", dialect="qwen3")
    assert run.prompts[1] == run.prompts[0] + "<think>\nHmm.\n</think>\n\n"
    assert run.parts == [("reasoning", "Hmm."), ("text", "{}")]


@pytest.mark.parametrize("route", ["text", "ids"])
@pytest.mark.parametrize("name", DIALECTS)
def test_every_dialect_thinks_and_then_fits_a_format(name, route):
    dialect = DIALECTS[name]
    reasoning = "Hmm." + "".join(dialect.close_reasoning())
    run = Run(ASK | JSON, reasoning + "Prose.", '{"a": 1}', dialect=name, route=route)
    assert run.prompts[1] == run.prompts[0] + reasoning + "".join(dialect.open_answer())
    assert (run.parts, run.finish) == ([("reasoning", "Hmm."), ("text", '{"a": 1}')], "stop")


@pytest.mark.parametrize(
    ("field", "constraint"),
    [({"guided_choice": ["yes", "no"]}, Choice(("yes", "no"))), ({"guided_regex": "[a-z]+"}, Regex("[a-z]+"))],
)
def test_a_clients_own_constraint_holds_the_answer_and_not_the_reasoning(field, constraint):
    run = Run(ASK | field, "Hmm.</think>Maybe.", "yes")
    assert [request.constraint for request in run.requests] == [None, constraint]
    assert run.parts == [("reasoning", "Hmm."), ("text", "yes")]


def test_a_choice_that_was_ignored_is_an_error():
    with pytest.raises(EngineError, match="did not enforce"):
        Run(ASK | NO_THINKING | {"guided_choice": ["yes", "no"]}, "Maybe.")


def test_stop_strings_end_the_text_and_nothing_else():
    run = Run(TOOLS | {"stop": ["ST", "STOP"]}, f"ST</think>S{BLOCK}{call('shell', cmd='ST')}{END}So STOP here")
    assert [part[1] for part in run.parts[:3]] == ["ST", "S", '{"cmd": "ST"}']
    assert (run.parts[3][1].strip(), run.generation.finish.stop_string) == ("So", "ST")


def test_the_cached_count_is_unknown_after_a_halt_until_a_later_segment_has_it():
    assert Run(ASK | NO_THINKING | {"stop": ["two"]}, "one two three").generation.cached_tokens is None
    assert Run(TOOLS | JSON | NO_THINKING, '{"a": 1}', "{}").generation.cached_tokens == CACHED


def test_a_cached_count_that_came_early_outlives_a_halt():
    generation = start(ASK | NO_THINKING | {"stop": ["two"]})
    segments = generation.segments()
    segment = next(segments)
    assert segment.request.may_be_halted
    segment.feed(EngineOutput("one two"))
    segment.finish(EngineEnd(cached_tokens=3, early_cached_tokens=3))
    assert (list(segments), generation.usage.cached) == ([], 3)


def test_usage_can_be_read_while_the_engine_writes():
    generation = start(ASK)
    segment = next(generation.segments())
    segment.feed(EngineOutput("one two"))
    assert (generation.usage.output, generation.usage.reasoning) == (2, 2)
    segment.feed(EngineOutput("</think>Yes"))
    assert (generation.usage.output, generation.usage.reasoning) == (4, 2)
