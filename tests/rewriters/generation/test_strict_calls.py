import json

import pytest

from seekgate_rewriters.constraints.markup import JsonArguments
from seekgate_rewriters.errors import BadRequestError
from seekgate_rewriters.families.dialects import DIALECTS
from seekgate_rewriters.generation.guard import MAX_PADDING
from seekgate_rewriters.types.constraint import CallGrammar, JsonSchema
from seekgate_rewriters.types.events import Arguments
from tests.rewriters.generation.scripted import (
    ASK,
    BLOCK,
    END,
    NO_THINKING,
    Run,
    all_at_once,
    call,
    one_by_one,
    rest_of_call,
    start,
)
from tests.rewriters.rig import SHELL, offer

SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "days": {"enum": [7]}},
    "required": ["city", "days"],
    "additionalProperties": False,
}
WEATHER = {"name": "weather", "parameters": SCHEMA, "strict": True}
BODY = ASK | {"tools": offer(WEATHER, SHELL)}
WRONG = {"city": "Oslo", "days": 3}
RIGHT = {"city": "Oslo in Norway", "days": 7}
SENT = ("weather", json.dumps(RIGHT), "clean")
OPENER = '<｜DSML｜invoke name="weather">\n'


def spell(dialect, arguments):
    """The arguments as they follow `open_call`."""
    markup = dialect.arguments
    if isinstance(markup, JsonArguments):
        return json.dumps(arguments)
    city = markup.string_opener.replace("{key}", "city") + arguments["city"] + markup.closer
    days = markup.json_opener.replace("{key}", "days") + str(arguments["days"]) + markup.json_closer
    return city + markup.separator + days


def test_a_strict_call_is_halted_at_its_name_and_goes_on_under_a_grammar():
    first = f"Hmm.</think>Now.{BLOCK}{call('weather', **WRONG)}{END}"
    run = Run(BODY, first, rest_of_call(**RIGHT) + END)
    assert run.prompts[1] == f"{run.prompts[0]}Hmm.</think>Now.{BLOCK}{OPENER}"
    assert [type(request.constraint) for request in run.requests] == [type(None), CallGrammar]
    assert run.requests[1].constraint_is_optional
    assert (run.parts, run.finish) == ([("reasoning", "Hmm."), ("text", "Now."), SENT], "tool_calls")
    assert Arguments(" in") in run.events


@pytest.mark.parametrize("text", ["", "Now."])
@pytest.mark.parametrize("route", ["text", "ids"])
@pytest.mark.parametrize("name", [name for name, dialect in DIALECTS.items() if dialect.has_calls])
def test_every_dialect_holds_a_strict_call_after_thinking(name, route, text):
    dialect = DIALECTS[name]
    answer = [*dialect.open_answer(), text, *dialect.close_answer()] if text else []
    opening = "".join(
        ["Hmm.", *dialect.close_reasoning(), *answer, *dialect.open_calls(), *dialect.open_call("weather")]
    )
    closing = "".join(dialect.close_call())
    outputs = [opening + spell(dialect, WRONG) + closing, spell(dialect, RIGHT)]
    if not isinstance(dialect.arguments, JsonArguments):
        outputs[1] += closing
    elif dialect.has_parallel_calls:
        outputs.append("")
    run = Run(BODY, *outputs, dialect=name, route=route)
    assert run.prompts[1] == run.prompts[0] + opening
    assert run.parts == [("reasoning", "Hmm."), *([("text", text)] if text else []), SENT]
    assert run.finish == "tool_calls"


@pytest.mark.parametrize("name", [name for name, dialect in DIALECTS.items() if dialect.has_calls])
def test_every_dialect_goes_on_to_a_second_strict_call(name):
    dialect = DIALECTS[name]
    if not dialect.has_parallel_calls:
        run = Run(BODY | NO_THINKING | {"tools": offer(WEATHER), "tool_choice": "required"}, SENT[1], dialect=name)
        assert run.parts == [SENT]
        return
    ending = spell(dialect, RIGHT) + "".join(dialect.close_call())
    first = "".join([*dialect.open_calls(), *dialect.open_call("weather", 0)])
    second = "".join([*dialect.between_calls(), *dialect.open_call("weather", 1)])
    if isinstance(dialect.arguments, JsonArguments):
        outputs = [first + ending, SENT[1], second + ending, SENT[1], ""]
    else:
        outputs = [first + ending, ending + second + ending, ending]
    run = Run(BODY | NO_THINKING, *outputs, dialect=name)
    constrained = [prompt for prompt, request in zip(run.prompts, run.requests, strict=True) if request.constraint]
    assert constrained == [run.prompts[0] + first, run.prompts[0] + first + ending + second]
    assert run.parts == [SENT, SENT]


def test_json_arguments_run_under_the_tools_own_schema():
    body = BODY | NO_THINKING | {"tools": offer(WEATHER), "tool_choice": "required", "parallel_tool_calls": False}
    run = Run(body, SENT[1], dialect="qwen3")
    assert [request.constraint for request in run.requests] == [JsonSchema(json.dumps(SCHEMA))]
    assert run.parts == [SENT]


def test_earlier_calls_stay_in_the_prompt_and_other_tools_stay_free():
    shell = call("shell", cmd="ls", timeout=[1, "é"]).replace("\\u00e9", "é")
    run = Run(BODY | NO_THINKING, BLOCK + shell + call("weather", **WRONG), rest_of_call(**RIGHT) + shell + END)
    assert run.prompts[1] == run.prompts[0] + BLOCK + shell + OPENER
    assert [part[0] for part in run.parts] == ["shell", "weather", "shell"]


def test_a_forced_call_with_one_candidate_starts_under_the_grammar():
    body = BODY | NO_THINKING | {"tool_choice": {"type": "function", "function": {"name": "weather"}}}
    run = Run(body, rest_of_call(**RIGHT) + END)
    assert run.prompts[0].endswith(BLOCK + OPENER)
    assert run.parts == [SENT]


@pytest.mark.parametrize("reads", [one_by_one, all_at_once])
@pytest.mark.parametrize("arguments", [WRONG, {"town": 7}, {"days": {"a": {}}}, {}])
def test_a_call_that_does_not_fit_is_never_finished(arguments, reads):
    run = Run(BODY | NO_THINKING, BLOCK + OPENER, rest_of_call(**arguments) + END, reads=reads, may_fail=True)
    assert run.parts == [("weather", json.dumps(arguments)[:-1], "cut_off")]
    assert "weather does not fit its schema" in run.error
    assert run.generation.started[1].constraint_was_ignored


@pytest.mark.parametrize("name", ["v4", "qwen3"])
def test_an_engine_that_ignores_the_grammar_still_serves_a_call_that_fits(name):
    dialect = DIALECTS[name]
    ending = spell(dialect, RIGHT) + "".join(dialect.close_call())
    opening = "".join([*dialect.open_calls(), *dialect.open_call("weather")])
    assert Run(BODY | NO_THINKING, opening + ending, ending, dialect=name).parts == [SENT]


@pytest.mark.parametrize("name", ["v4", "v3.1", "qwen3", "glm-4.7"])
def test_a_call_is_written_again_if_what_follows_its_name_is_no_arguments(name):
    dialect = DIALECTS[name]
    output = "".join(["Hmm.", *dialect.close_reasoning(), *dialect.open_calls(), *dialect.open_call("weather")])
    output += spell(dialect, RIGHT) + "".join(dialect.close_call())
    run = Run(BODY, lambda _: output, dialect=name)
    assert [part[:2] for part in run.parts] == [("reasoning", "Hmm."), SENT[:2]]
    assert [segment.constraint_was_ignored for segment in run.generation.started] == [False, True, False]


def test_a_schema_that_has_no_grammar_is_only_checked():
    tool = WEATHER | {"parameters": {"additionalProperties": {"type": "integer"}}}
    body = ASK | NO_THINKING | {"tools": offer(tool)}
    assert Run(body, BLOCK + call("weather", a=1) + END).parts == [("weather", '{"a": 1}', "clean")]
    assert Run(body, BLOCK + call("weather", a="x") + END, may_fail=True).error


def test_a_strict_call_that_the_limit_cuts_ends_in_length():
    run = Run(BODY | NO_THINKING | {"max_tokens": 30}, BLOCK + OPENER, rest_of_call(**RIGHT) + END)
    assert (run.parts[0][2], run.finish, run.error) == ("cut_off", "length", None)


@pytest.mark.parametrize("reads", [one_by_one, all_at_once])
def test_endless_whitespace_under_a_json_grammar_ends_the_call(reads):
    body = BODY | NO_THINKING | {"tools": offer(WEATHER), "tool_choice": "required"}
    run = Run(body, '{"city": "Oslo", "days":' + " \n" * MAX_PADDING + "7}", dialect="qwen3", reads=reads)
    assert (run.parts[0][2], run.finish) == ("cut_off", "length")
    assert run.usage.output < MAX_PADDING


def test_a_schema_that_cannot_be_checked_is_refused_before_the_engine_is_asked():
    with pytest.raises(BadRequestError, match="tools: the strict tool 'weather' has a schema that is invalid"):
        start(ASK | {"tools": offer(WEATHER | {"parameters": {"type": "text"}})})


def test_prose_after_a_strict_call_stays_apart_from_prose_before_it():
    run = Run(BODY | NO_THINKING, f"Now.{BLOCK}{OPENER}", f"{rest_of_call(**RIGHT)}{END} Done.")
    assert run.generation.text == "Now. Done."
