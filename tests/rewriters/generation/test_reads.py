"""The reply, usage and log probabilities do not depend on how the output falls into reads, or on the route."""

import json
import random

import pytest

from seekgate_rewriters.generation.logprobs import split_by_token
from seekgate_rewriters.types.engine import EngineEnd, EngineOutput
from seekgate_rewriters.types.events import Logprob, Reasoning, Text
from tests.rewriters.generation.scripted import (
    ASK,
    BLOCK,
    END,
    JSON,
    NO_THINKING,
    Run,
    all_at_once,
    call,
    one_by_one,
    rest_of_call,
    start,
    text_of,
    tokenizer,
    tokens_of,
)
from tests.rewriters.rig import SHELL, offer

TOOLS = {"tools": offer(SHELL, {"name": "clock"})}
CLOCK = {"type": "function", "function": {"name": "clock"}}
OPTIONS = [
    [{}, NO_THINKING],
    [{}, {}, JSON],
    [{}, {"thinking_token_budget": 0}, {"thinking_token_budget": 4}, {"thinking_token_budget": 200}],
    [{}, {"stop": [" two", "\n\nB"]}],
    [{}, {}, {"max_tokens": 6}, {"max_tokens": 30}, {"max_tokens": 70}],
    [{}, {"min_tokens": 5}],
    [{}, {"logprobs": True}],
]
TOOL_OPTIONS = [
    [TOOLS, {"tools": offer(SHELL | {"strict": True}, {"name": "clock"})}],
    [
        {},
        {},
        {"tool_choice": "none"},
        {"tool_choice": "required"},
        {"tool_choice": CLOCK},
        {"tool_choice": {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [CLOCK]}}},
    ],
    [{}, {"parallel_tool_calls": False}],
]
PLAIN_WORDS = [" one", " two", " 杭州", " B"]
# A halt can fall inside these words' tokens, and then only ids can tell exactly how many tokens there were.
AWKWARD_WORDS = ["one", " two", " 🦜", " ", "\n\n", "B", " <", ".", " `x`"]
CALLS = [call("clock"), call("shell", cmd="ls {a}", timeout=3), call("shell", timeout="soon")]


def random_body(rng):
    body = dict(ASK)
    for choices in OPTIONS + (TOOL_OPTIONS if rng.random() < 0.8 else []):
        body |= rng.choice(choices)
    return body


def random_model(seed, words):
    """What it writes depends only on the seed and the prompt."""

    def write(segment):
        prompt = text_of(json.loads(b"[%b]" % segment.request.prompt.json()))
        rng = random.Random(f"{seed} {len(prompt)}")
        prose = ["".join(rng.choices(words, k=rng.randrange(6))) for _ in range(3)]
        calls = "".join(rng.choices(CALLS, k=rng.randrange(1, 3))) + END
        prefill = "".join(segment.step.prefill)
        if prefill.endswith('name="'):
            return calls.removeprefix('<｜DSML｜invoke name="')
        if "invoke" in prefill:
            return rng.choice([rest_of_call(timeout=1), rest_of_call(timeout=1), "No."]) + rng.choice([END, calls])
        if prefill:
            return rng.choice([calls, calls, prose[0]])
        if segment.request.constraint:
            return json.dumps({"a": prose[0]}, ensure_ascii=False)
        answer = rng.choice([prose[0], '{"a": 1}', prose[0] + BLOCK + calls, BLOCK + calls + prose[1]])
        if segment.step.start != "reasoning":
            return answer
        return prose[2] + rng.choice(["", "", BLOCK + calls, f"{BLOCK}{calls} but no"]) + "</think>" + answer

    return write


def outcome(run):
    # The room in the context can differ, since only ids tell a marker in the reasoning from its spelling.
    requests = [(min(request.max_tokens, 999), request.options, request.constraint) for request in run.requests]
    return run.parts, run.generation.finish, run.error, run.usage, run.logprobs, run.prompts, requests


SEEDS = [range(150), pytest.param(range(150, 1000), marks=pytest.mark.slow)]


@pytest.mark.parametrize("seeds", SEEDS, ids=str)
@pytest.mark.parametrize("route", ["text", "ids"])
def test_every_combination_of_options_gives_one_result_however_the_reads_fall(route, seeds):
    for seed in seeds:
        rng = random.Random(seed)
        body = random_body(rng)
        model = random_model(seed, AWKWARD_WORDS)

        def at_random(count, rng=rng):
            return [rng.randrange(8) for _ in range(count)] + [count]

        expected = outcome(Run(body, model, route=route, may_fail=True))
        for reads in (all_at_once, at_random):
            assert outcome(Run(body, model, route=route, reads=reads, may_fail=True)) == expected, seed


@pytest.mark.parametrize("seeds", SEEDS, ids=str)
def test_every_combination_of_options_gives_one_result_on_both_routes(seeds):
    for seed in seeds:
        body = random_body(random.Random(seed))
        model = random_model(seed, PLAIN_WORDS)
        on_text = Run(body, model, reads=all_at_once, may_fail=True)
        on_ids = Run(body, model, route="ids", reads=all_at_once, may_fail=True)
        assert outcome(on_ids) == outcome(on_text), seed


@pytest.mark.parametrize("size", [1, 3, 700, 5000])
def test_a_halt_is_charged_alike_when_text_is_cut_inside_tokens(size):
    output = "word " * 300 + "END and more " * 50
    generation = start(ASK | NO_THINKING | {"stop": ["END"]})
    segment = next(generation.segments())
    for at in range(0, len(output), size):
        segment.feed(EngineOutput(output[at : at + size]))
    segment.finish(EngineEnd(output_tokens=999))
    assert generation.usage.output == 301


@pytest.mark.parametrize("route", ["text", "ids"])
@pytest.mark.parametrize("reads", [one_by_one, all_at_once])
@pytest.mark.parametrize("answer", ["Is a\n\n< b", "<div>Hmm 🦜 and 🦜🦜", "Hmm"])
def test_log_probabilities_cover_the_content_and_nothing_else(answer, reads, route):
    output = f"Hmm\n</think>{answer}{BLOCK}{call('clock')}{END}"
    run = Run(ASK | TOOLS | {"logprobs": True}, output, route=route, reads=reads)
    first = len(tokens_of("Hmm\n</think>"))
    assert [-token.logprob for token in run.logprobs] == list(range(first, first + len(tokens_of(answer))))


def test_the_end_token_in_the_same_read_gets_no_log_probability():
    segment = next(start(ASK | {"logprobs": True}).segments())
    tokens = [Logprob(text, -1.0) for text in ("Hmm", "</think>", "Yes", "<｜end▁of▁sentence｜>")]
    events = segment.feed(EngineOutput("Hmm</think>Yes", None, tokens)) + segment.finish(EngineEnd())
    assert events == [Reasoning("Hmm"), Text("Yes", (tokens[2],))]


@pytest.mark.parametrize(
    ("tokens", "shares"),
    [
        (["a", "", "", "", " b"], ["a", "", "", "🦜", " b"]),
        (["a", "\ufffd", "\ufffd", " b", "<end>"], ["a", "", "🦜", " b", ""]),
        (["a", "", "", "<end>"], ["a", "", "🦜 b", ""]),
        (["a", "🦜", "b"], ["a", "🦜 ", "b"]),
    ],
)
def test_text_is_shared_among_tokens_however_the_engine_spells_them(tokens, shares):
    assert split_by_token("a🦜 b", [Logprob(token, 0.0) for token in tokens]) == shares


def letter_by_letter(text):
    return [token for letter in text for token in tokens_of(letter)]


def test_ids_are_counted_exactly_and_sent_back_as_the_model_wrote_them():
    reasoning = letter_by_letter("Hello 🦜 world")
    run = Run(ASK | JSON, reasoning + tokens_of("</think>"), "{}", route="ids")
    assert run.prompt_ids[1] == run.prompt_ids[0] + reasoning + tokens_of("</think>")
    assert run.usage.reasoning == len(reasoning)


def test_half_a_character_at_the_budget_is_not_sent_back():
    reasoning = letter_by_letter("ab🦜")
    run = Run(ASK | {"thinking_token_budget": len(reasoning) - 1}, reasoning, "Yes.", route="ids")
    assert run.prompt_ids[1] == run.prompt_ids[0] + reasoning[:2] + tokens_of("</think>")


@pytest.mark.parametrize("steering", [{}, {"thinking_token_budget": 99}])
def test_a_marker_spelled_in_ordinary_tokens_is_text(steering):
    reasoning = list(tokenizer().encode(["The template has </think> in it."]))
    closing = "</｜DSML｜parameter>\n</｜DSML｜invoke>"
    before, _, after = (BLOCK + call("shell", cmd="VALUE") + END).partition("VALUE")
    answer = tokens_of(before) + list(tokenizer().encode([closing])) + tokens_of(after)
    outputs = [reasoning, answer] if steering else [reasoning + tokens_of("</think>") + answer]
    run = Run(ASK | TOOLS | steering, *outputs, route="ids")
    assert run.parts[0] == ("reasoning", text_of(reasoning))
    assert json.loads(run.parts[1][1]) == {"cmd": closing}
