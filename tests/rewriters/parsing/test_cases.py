"""The reported outputs of every family."""

import json
import random

import pytest

from seekgate_rewriters.types.conversation import Tool
from tests.rewriters.parsing.replies import cases, parse, parse_at_every_cut
from tests.stress.fuzz_parser import check_one

CLEAN_KINDS = ("well-formed", "several-calls", "long-argument", "no-arguments")

each_case = pytest.mark.parametrize("case", cases("outputs.jsonl", "families.jsonl"), ids=lambda case: case["name"])


def circumstances(case):
    functions = [tool["function"] for tool in case["tools"]]
    model_opens_reasoning = case["family"] in ("qwen3", "gemma-4", "gpt-oss")
    return {
        "tools": [Tool(function["name"], json.dumps(function)) for function in functions],
        "start": "reasoning" if case["thinking"] and not model_opens_reasoning else "content",
        "cut_short": case["finish"] == "length",
    }


@each_case
def test_a_reported_output_gives_the_expected_reply(case):
    expect = case["expect"]
    reply = parse(case["family"], case["output"], **circumstances(case))
    assert reply.reasoning == expect["reasoning"]
    assert reply.content == expect["content"]
    expected_calls = [(call["name"], call["arguments"]) for call in expect["tool_calls"] or []]
    # As text, since 1 == True.
    assert json.dumps(reply.made, sort_keys=True) == json.dumps(expected_calls, sort_keys=True)
    outcomes = {call.outcome for call in reply.calls}
    if case["kind"] in CLEAN_KINDS:
        assert outcomes <= {"clean"}


@pytest.mark.slow
@each_case
def test_a_reported_output_gives_one_reply_at_every_cut(case):
    reply = parse_at_every_cut(case["family"], case["output"], **circumstances(case))
    assert reply.content == case["expect"]["content"]


@pytest.mark.parametrize("count", [300, pytest.param(10_000, marks=pytest.mark.slow)])
def test_any_cutting_of_any_damaged_output_gives_the_same_reply(count):
    outputs = {check_one(random.Random(seed)) for seed in range(count)}
    assert len(outputs) > count * 0.75
