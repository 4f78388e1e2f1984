import random

import pytest

from seekgate_rewriters import PROFILES
from seekgate_rewriters.prompt.results import MISSING_RESULT
from tests.rewriters.rig import calls, plan, say


def settle(script, profile="v4.1"):
    """In a script, `[ab]` is a message with the calls a and b, `a` is a's result, and other words are roles."""
    messages = [say("user", "Hi")]
    for word in script.split():
        if word.startswith("["):
            messages.append(calls(*word.strip("[]")))
        elif len(word) == 1:
            messages.append(say("tool", word, tool_call_id=word))
        else:
            messages.append(say(word, word))
    return plan({"messages": messages}, profile)


def as_script(settled):
    """`?` is the note for a missing result."""
    words = [
        f"[{''.join(call.id for call in message.calls)}]" if message.calls else message.text
        for message in settled.conversation.messages[1:]
    ]
    return " ".join(words).replace(MISSING_RESULT, "?")


@pytest.mark.parametrize(
    ("sent", "rendered", "rewrites"),
    [
        ("[ab] a b [c] c", "[ab] a b [c] c", set()),
        ("[ab] a user", "[ab] a user", set()),
        ("[ab] b a", "[ab] a b", {"results_sorted"}),
        ("[ab] b user a", "[ab] a user b", {"results_sorted"}),
        ("[ab] b system a", "[ab] a system b", {"results_sorted"}),
        ("[ab] b assistant a", "[ab] a assistant b", {"results_sorted"}),
        ("[abcd] b user", "[abcd] ? b user", {"missing_result_noted"}),
        ("[abc] c a", "[abc] a ? c", {"missing_result_noted", "results_sorted"}),
        ("[a] [b] a b", "[a] a [b] b", {"results_sorted"}),
        ("[ab] b [c] c a", "[ab] a b [c] c", {"results_sorted"}),
        ("[ab] b a [ab] b a", "[ab] a b [ab] a b", {"results_sorted"}),
        ("[aa] a a x", "[aa] a a x", set()),
        ("[ab] x y", "[ab] x y", set()),
        ("[ab] b x", "[ab] x b", {"results_sorted"}),
        ("[ab] x a b", "[ab] a b x", {"results_sorted"}),
        ("[abc] a a c", "[abc] a ? c a", {"missing_result_noted", "results_sorted"}),
        ("x user", "x user", set()),
    ],
)
def test_each_result_stands_in_the_place_of_its_call(sent, rendered, rewrites):
    settled = settle(sent)
    assert as_script(settled) == rendered
    assert settled.rewrites == rewrites


@pytest.mark.parametrize("profile", PROFILES)
def test_every_profile_notes_a_missing_result(profile):
    text = "".join(settle("[YZ] Z", profile).pieces())
    assert text.index(MISSING_RESULT) < text.rindex("Z")


def test_results_in_any_order_are_all_kept_and_none_is_under_another_call():
    chance = random.Random(0)
    for _ in range(300):
        words = ["[abc]", "[de]", "[f]"]
        for result in chance.sample("abcdef", chance.randint(0, 6)):
            own_calls = next(at for at, word in enumerate(words) if word.startswith("[") and result in word)
            words.insert(chance.randint(own_calls + 1, len(words)), result)
        words.insert(chance.randint(0, len(words)), chance.choice(["user", "system", "assistant"]))
        rendered = as_script(settle(" ".join(words))).split()
        assert sorted(word for word in rendered if word != "?") == sorted(words)
        for word in rendered:
            if word.startswith("["):
                waiting = list(word.strip("[]"))
            elif len(word) == 1:
                assert word in (waiting.pop(0), "?"), words
