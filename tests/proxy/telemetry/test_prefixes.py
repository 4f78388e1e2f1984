"""Which prompts count as a conversation that broke its prefix, and where."""

import gc
import json
import re
import tracemalloc

import pytest

from seekgate.inspector.details import shared_length
from seekgate.telemetry.prefixes import PrefixTracker
from seekgate_rewriters import APIS, PROFILES, Cache, Defaults, PromptEncoder, Tokenizer, make_plan
from tests.rewriters.families.templated.conversations import ordinary_turns
from tests.rewriters.rig import ids_of
from tests.support.checkpoints import checkpoint

PROFILE = "v4.1"
READ = {"type": "function", "function": {"name": "read", "parameters": {"type": "object"}}}
WRITE = {"type": "function", "function": {"name": "write", "parameters": {"type": "object"}}}


@pytest.fixture(scope="module")
def tokenizer():
    return Tokenizer(checkpoint(PROFILE) / "tokenizer.json")


class Sender:
    """Sends conversations, whose turns alternate between the user and the model, to one tracker."""

    def __init__(self, tokenizer, **limits):
        self.profile = PROFILES[PROFILE]
        self.tokenizer = tokenizer
        self.tracker = PrefixTracker(**limits)
        self.count = 0

    def __call__(self, *turns, system="You fix bugs.", cache=("model", ""), **fields):
        messages = [{"role": "system", "content": system}]
        for at, text in enumerate(turns):
            messages.append({"role": "assistant" if at % 2 else "user", "content": text})
        body = json.dumps({"messages": messages, "tools": [READ]} | fields).encode()
        self.plan = make_plan(APIS["chat"].read(body, Cache(0)), self.profile, Defaults())
        self.prompt = PromptEncoder(self.plan, self.tokenizer, Cache(0)).encode(1 << 20).first
        self.count += 1
        return self.tracker.add(f"request-{self.count}", cache, self.plan.conversation, self.prompt)


@pytest.fixture
def send(tokenizer):
    return Sender(tokenizer)


def test_the_next_turn_reuses_the_previous_prompt_but_for_its_last_markers(send):
    assert send("q1").reusable_tokens == 0
    first_length = send.prompt.length
    match = send("q1", "a1", "q2")
    assert match.reusable_tokens == first_length - len(["<｜Assistant｜>", "<think>"])
    assert (match.previous_request_id, match.broke) == ("request-1", None)


@pytest.mark.parametrize("earlier", [["q1"], ["q1", "a1", "q2"]], ids=["second turn", "third turn"])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"system": "You fix bugs. It is 10:02."}, "system"),
        ({"tools": [READ, WRITE]}, "tools"),
        ({"reasoning_effort": "max"}, "effort"),
        ({"reasoning_effort": "none"}, "effort"),
    ],
)
def test_a_change_at_the_start_is_named(send, earlier, change, cause):
    send(*earlier)
    match = send(*earlier, "a", "q", **change)
    assert (match.broke.cause, match.broke.message, match.previous_request_id) == (cause, None, "request-1")
    assert match.reusable_tokens == 0 < match.broke.lost_tokens


@pytest.mark.parametrize("number", [1, 2, 3, 4, 5])
def test_a_changed_message_is_named_by_its_number(send, number):
    turns = ["q1", "a1", "q2", "a2", "q3"]
    for end in (1, 3, 5):
        send(*turns[:end])
    turns[number - 1] = "edited"
    match = send(*turns, "a3", "q4")
    assert (match.broke.cause, match.broke.message, match.previous_request_id) == ("message", number, "request-3")
    reusable = send.tokenizer.decode(ids_of(send.prompt)[: match.reusable_tokens])
    # The count is in whole turns: an answer, and the question after it.
    assert re.findall(r"\b[qa]\d\b", reusable) == turns[: max(number // 2 * 2 - 1, 0)]
    assert send(*turns, "a3", "q4", "a4", "q5").broke is None


def test_dropping_the_oldest_turns_breaks_at_the_first_message(send):
    send("q1", "a1", "q2", "a2", "q3")
    assert send("q2", "a2", "q3", "a3", "q4").broke.message == 1


def test_a_format_that_drops_old_reasoning_is_told_from_a_client_that_does(send):
    call = {"id": "1", "type": "function", "function": {"name": "read", "arguments": "{}"}}
    step = [
        {"role": "user", "content": "q1"},
        {"role": "assistant", "reasoning_content": "Let me see. " * 20, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "result"},
    ]
    more = [{"role": "assistant", "content": "a1"}, {"role": "user", "content": "q2"}]
    send(messages=step)
    forgetful = [step[0], step[1] | {"reasoning_content": ""}, step[2]]
    assert send(messages=forgetful + more).broke.message == 2
    send.profile = PROFILES["v3.2"]
    send.tracker = PrefixTracker()
    send(messages=step, reasoning_effort="high")
    assert send(messages=step + more, reasoning_effort="high").broke.cause == "format"


def test_text_that_joins_the_last_turn_is_no_break(send):
    turn = [{"role": role, "content": f"The {role} says this. " * 20} for role in ("user", "assistant", "user")]
    send(messages=turn)
    match = send(messages=[*turn, {"role": "user", "content": "And this."}])
    assert (match.previous_request_id, match.broke) == ("request-1", None)


@pytest.mark.parametrize("profile", ["v4.1", "v3.2", "v3.1"])
@pytest.mark.parametrize("seed", range(3))
def test_the_count_and_the_break_agree_with_the_ids_that_were_sent(send, profile, seed):
    send.profile = PROFILES[profile]
    previous_ids = []
    for request in ordinary_turns(seed):
        match = send(**request)
        ids = ids_of(send.prompt)
        shared = shared_length(previous_ids, ids)
        # A turn's header may change once the turn is over.
        was_extended = len(previous_ids) - shared <= 3
        assert match.reusable_tokens <= shared
        assert (match.broke is None) == was_extended
        assert match.broke or shared - match.reusable_tokens <= 3
        previous_ids = ids


UNRELATED = {
    "other questions": [["q1"], ["p1"], ["q1", "a1", "q2"], ["p1", "b1", "p2"]],
    "a history that began elsewhere": [["q1", "a1", "q2"], ["p1", "b1", "p2", "b2", "p3"]],
    "the same opening": [["hi"], ["hi"], ["hi", "a1", "q2"], ["hi", "b1", "p2"], ["hi", "a1", "q2", "a2", "q3"]],
    "the same examples": [["example", "answer", "q1"], ["example", "answer", "p1"]],
    "the same short turns": [["q1"], ["p1"], ["q1", "OK", "go on"], ["p1", "OK", "go on"]],
    "the same last words": [["q1", "a1", "go on"], ["p1", "b1", "go on"]],
    "a retry": [["q1", "a1", "q2"], ["q1", "a1", "q2"]],
}


@pytest.mark.parametrize("requests", UNRELATED.values(), ids=UNRELATED)
def test_conversations_that_share_a_system_prompt_are_no_break(send, requests):
    matches = [send(*turns) for turns in requests]
    assert [match.broke for match in matches] == [None] * len(requests)
    assert all(match.reusable_tokens >= send.prompt.chunks[0].length for match in matches[1:])


def test_one_question_under_two_system_prompts_is_two_conversations(send):
    for turns in ["q1"], ["q1", "a1", "q2"]:
        assert [send(*turns, system=system).broke for system in ("Be brief.", "Be kind.")] == [None, None]


@pytest.mark.parametrize("other", [("other model", ""), ("model", "salt")])
def test_models_and_salts_know_nothing_of_each_other(send, other):
    send("q1", "a1", "q2")
    match = send("q1", "a1", "q2", "a2", "q3", cache=other)
    assert (match.reusable_tokens, match.previous_request_id, match.broke) == (0, None, None)


def test_memory_is_bounded_and_a_conversation_in_use_stays_known(tokenizer):
    send = Sender(tokenizer, period_bytes=30_000)
    send("q1", "a1", "q2")
    tracemalloc.start()
    for number in range(3000):
        send.tracker.add("other", (str(number),), send.plan.conversation, send.prompt)
        if number % 10 == 0:
            assert send.tracker.add("mine", ("model", ""), send.plan.conversation, send.prompt).previous_request_id
    gc.collect()
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 100_000
    assert send("q1", "a1", "q2", cache=("0",)).reusable_tokens == 0
