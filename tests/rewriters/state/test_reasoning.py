"""Finding again the reasoning that a client has dropped."""

from msgspec.structs import replace

from seekgate_rewriters import PROFILES, Cache, Defaults, PromptEncoder, Tokenizer, make_plan
from seekgate_rewriters.state.reasoning import DroppedReasoning, entries_for_answers, entries_for_calls
from seekgate_rewriters.types.conversation import Message, Tool, ToolCall
from seekgate_rewriters.types.request import Request
from tests.support.checkpoints import checkpoint

A, B, C = (letter * 24 for letter in "abc")
QUESTION = Message("user", "Weather?")


def calling(*call_ids, reasoning=""):
    return Message("assistant", reasoning=reasoning, calls=tuple(ToolCall(id, "weather", "{}") for id in call_ids))


def stored(history, reasoning, text="", call_ids=()):
    if call_ids:
        return entries_for_calls(reasoning, call_ids)
    return entries_for_answers(Request(messages=history), [Message("assistant", text, reasoning)])


def restore(entries, *messages, **fields):
    """Each assistant turn's reasoning, the counts of restored and missing turns, and the number of look-ups."""
    dropped = DroppedReasoning(Request(messages=list(messages), **fields))
    look_ups = 0
    while wanted := dropped.wanted:
        look_ups += 1
        dropped.take([entries.get(key) for key in wanted])
    reasoning = [message.reasoning for message in dropped.messages if message.role == "assistant"]
    return reasoning, dropped.restored, dropped.missing, look_ups


def test_calls_are_found_in_one_look_up_however_a_client_wraps_their_ids():
    entries = stored([], "One.", call_ids=[A]) | stored([], "Two.", call_ids=[B])
    turns = calling(f"toolu_{A}"), calling(f"call_{B}|fc_{B}"), calling(f"call_{C}"), calling("call_0")
    assert restore(entries, *turns) == (["One.", "Two.", "", ""], 2, 2, 1)


def test_a_turn_that_has_its_reasoning_or_a_foreign_id_needs_no_look_up():
    entries = stored([], "Stored.", call_ids=[A])
    assert restore(entries, calling(A, reasoning="Sent."), calling("call_0")) == (["Sent.", ""], 0, 1, 0)


def test_a_turn_in_which_the_model_did_not_think_is_not_missing():
    assert restore(stored([], "", call_ids=[A]), calling(A)) == ([""], 0, 0, 1)


def test_parallel_calls_hold_the_text_once_and_restore_it_once():
    entries = stored([], "All three.", call_ids=[A, B, C])
    assert b"".join(entries.values()).count(b"All three.") == 1
    assert restore(entries, calling(A), calling(B), calling(C)) == (["All three.", "", ""], 1, 0, 1)
    assert restore(entries, calling(A, reasoning="Sent."), calling(B)) == (["Sent.", ""], 0, 0, 1)
    assert restore(entries, calling(C, A)) == (["All three."], 1, 0, 2)
    assert restore(entries, calling(B), calling(C)) == (["All three.", ""], 1, 0, 2)


def test_an_answer_is_found_only_after_its_own_conversation():
    alice, bob = Message("system", "The user is Alice."), Message("system", "The user is Bob.")
    entries = stored([alice, QUESTION], "She is in Oslo.", "Cold.\n")
    answer = Message("assistant", "Cold.")
    assert restore(entries, alice, QUESTION, answer, QUESTION) == (["She is in Oslo."], 1, 0, 1)
    assert restore(entries, bob, QUESTION, answer, QUESTION) == ([""], 0, 1, 1)
    assert restore(entries, alice, QUESTION, replace(answer, content="Warm."), QUESTION) == ([""], 0, 1, 1)


def test_only_a_call_that_was_made_here_stands_for_what_came_before_it():
    answer, summary = Message("assistant", "Cold."), Message("user", "A summary.")
    for call_id, expected in ((A, "After the call."), ("call_0", "")):
        call = calling(call_id, reasoning="Sent.")
        entries = stored([QUESTION, call], "After the call.", "Cold.")
        assert restore(entries, summary, call, answer)[0] == ["Sent.", expected]


def test_an_answer_that_is_being_continued_lacks_nothing():
    assert restore({}, QUESTION, Message("assistant", "It is"), continues=True) == ([""], 0, 0, 0)


def test_a_restored_turn_is_found_in_the_token_cache():
    tokenizer, cache = Tokenizer(checkpoint("v4.1") / "tokenizer.json"), Cache(1 << 20)
    entries = stored([], "A long thought. " * 100, call_ids=[A])
    request = Request(
        messages=[QUESTION, calling(A), Message("tool", "Cold.", call_id=A)],
        tools=(Tool("weather", '{"name": "weather"}'),),
    )
    unseen_bytes = []
    for _ in range(2):
        dropped = DroppedReasoning(request)
        dropped.take([entries[key] for key in dropped.wanted])
        plan = make_plan(replace(request, messages=dropped.messages), PROFILES["v4.1"], Defaults())
        encoder = PromptEncoder(plan, tokenizer, cache)
        unseen_bytes.append(encoder.unseen_bytes)
        encoder.encode(1 << 20)
    assert unseen_bytes[1] < 100 < 1600 < unseen_bytes[0]
