"""The families' real templates, against transformers."""

import pytest

from tests.rewriters.families.templated.conversations import (
    assert_equals_transformers,
    assert_nothing_is_lost,
    assert_text_stays_text,
    assert_turns_equal_whole,
    ordinary_turns,
    served,
)
from tests.support.templates import GRANITE, PUBLISHED, published_checkpoint

pytestmark = pytest.mark.templates

SEEDS = range(20)
# What each template takes with no rewrite, where that is not what most do.
ORDINARY = {
    "qwen3": {"late_roles": ["system"]},
    "granite": {"late_roles": ["system"]},
    "glm-4.7": {"late_roles": ["system"]},
    "gemma-4": {"late_roles": ["system", "developer"]},
    "kimi-k2": {"late_roles": ["system"]},
    "gpt-oss": {"most_calls": 1, "text_beside_calls": False},
    "smollm3": {"most_calls": 0},
}
STARTS = {
    "undecided": ["qwen3", "smollm3", "glm-4.5", "gpt-oss", "gemma-4", "gemma-4-earlier"],
    "content": ["qwen2.5", "granite", "qwen3-coder", "kimi-k2"],
}


@pytest.fixture(scope="module", params=[*PUBLISHED, "granite"])
def name(request):
    return request.param


@pytest.fixture
def folder(name):
    return GRANITE if name == "granite" else published_checkpoint(name)


def test_the_grammar_is_found(name, folder):
    expected = "qwen3" if name == "granite" else PUBLISHED[name].family
    assert served(folder).renderer.dialect.name == expected


def test_it_runs_on_unseen_turns_only(folder):
    assert served(folder).renderer.turns


def test_who_opens_the_reasoning(name, folder):
    request = {"messages": [{"role": "user", "content": "Hi"}], "reasoning_effort": "high"}
    expected = next((start for start, names in STARTS.items() if name in names), "reasoning")
    assert served(folder).start(request) == expected


def test_ids_are_those_of_transformers_as_a_conversation_grows(name, folder):
    for seed in SEEDS:
        for request in ordinary_turns(seed, **ORDINARY.get(name, {})):
            assert_equals_transformers(folder, request)


def test_turns_equal_the_whole_for_any_conversation(folder):
    for seed in range(100):
        assert_turns_equal_whole(folder, seed)


def test_no_message_is_lost(folder):
    for seed in range(100):
        assert_nothing_is_lost(folder, seed)


def test_text_stays_text(folder):
    for seed in SEEDS:
        assert_text_stays_text(folder, seed)


def test_a_prompt_never_ends_with_the_models_turn_closed(folder):
    model = served(folder)
    for seed in SEEDS:
        for request in ordinary_turns(seed):
            before_reasoning = model.prompt(request).removesuffix(model.renderer.dialect.prefills.open_reasoning)
            assert not before_reasoning.rstrip().endswith(model.renderer.dialect.end_tokens)
