import re
from difflib import unified_diff

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seekgate_rewriters import PROFILES, Cache, PromptEncoder
from seekgate_rewriters.errors import BadRequestError
from seekgate_rewriters.types.marker import Marker
from tests.rewriters.rig import CASES, SHELL, cases, ids, ids_of, offer, plan, profile_of, prompt, say, vocabulary
from tests.support.checkpoints import reference_tokenizer

GOLDEN = [
    pytest.param(file.stem, case, id=f"{file.parent.name}/{file.stem}/{case['name']}")
    for file in sorted(CASES.glob("*/*.jsonl"))
    for case in cases(file)
]
SHARED_CACHE = Cache(1 << 26)
MARKERS = ["<｜User｜>", "<｜Assistant｜>", "<｜System｜>", "<think>", "</think>", "｜DSML｜", "<｜end▁of▁sentence｜>"]


def conversations(texts):
    call = st.fixed_dictionaries(
        {"id": st.sampled_from("ab"), "function": st.fixed_dictionaries({"name": texts, "arguments": texts})}
    )
    message = st.one_of(
        st.fixed_dictionaries(
            {"role": st.sampled_from(["system", "developer", "user", "latest_reminder"]), "content": texts}
        ),
        st.fixed_dictionaries({"role": st.just("tool"), "content": texts, "tool_call_id": st.sampled_from("ab")}),
        st.fixed_dictionaries(
            {"role": st.just("assistant"), "content": texts},
            optional={"reasoning_content": texts, "tool_calls": st.lists(call, max_size=2)},
        ),
    )
    return st.fixed_dictionaries(
        {"messages": st.lists(message, min_size=1, max_size=6), "enable_thinking": st.booleans()},
        optional={"tools": texts.map(lambda text: offer(SHELL | {"description": text}))},
    )


def for_diffing(text):
    """A line for each turn and each line of text, with its whitespace visible."""
    return [repr(line) for line in re.split("(?<=\n)|(?=<｜)", text)]


@pytest.mark.parametrize(("profile", "case"), GOLDEN)
def test_the_prompt_is_the_checkpoint_encoders(profile, case):
    rendered = prompt(case["request"], profile)
    if rendered != case["prompt"]:
        # pytest's own diff stops after eight lines.
        diff = unified_diff(for_diffing(case["prompt"]), for_diffing(rendered), "golden", "rendered", lineterm="")
        pytest.fail("\n".join(diff), pytrace=False)
    encoded = ids(case["request"], profile)
    assert ids(case["request"], profile, SHARED_CACHE) == encoded
    if "think>" not in str(case["request"]):
        assert encoded == reference_tokenizer(profile).encode(case["prompt"], add_special_tokens=False).ids


@pytest.mark.parametrize("case", cases("requests.jsonl"), ids=lambda case: case["name"])
def test_awkward_requests(case):
    profile, expect = profile_of(case), case["expect"]
    if expect["status"] == 400:
        with pytest.raises(BadRequestError):
            plan(case["request"], profile)
        return
    text = rest = prompt(case["request"], profile)
    for part in expect.get("prompt_contains", []):
        rest = rest[rest.index(part) + 1 :]
    assert not [part for part in expect.get("prompt_lacks", []) if part in text]
    assert text.endswith(expect.get("prompt_ends_with", ""))
    for token, count in expect.get("control_token_counts", {}).items():
        assert ids(case["request"], profile).count(vocabulary(profile).control_ids[token]) == count


@pytest.mark.parametrize("profile", PROFILES)
@settings(max_examples=40, derandomize=True, deadline=None)
@given(conversations(st.text(" \n.a<>/1é中🙂", max_size=5)))
def test_encoding_in_units_equals_encoding_the_whole_prompt(profile, body):
    whole = reference_tokenizer(profile).encode(prompt(body, profile), add_special_tokens=False).ids
    assert ids(body, profile) == whole


@pytest.mark.parametrize("profile", PROFILES)
@settings(max_examples=20, derandomize=True, deadline=None)
@given(conversations(st.lists(st.sampled_from([*MARKERS, "<｜Us", "er｜>", "x"]), max_size=3).map("".join)))
def test_only_the_formats_own_markers_become_control_tokens(profile, body):
    control = vocabulary(profile).control_ids
    markers = [control[piece] for piece in plan(body, profile).pieces() if type(piece) is Marker]
    assert [token for token in ids(body, profile) if token in control.values()] == markers
    assert markers.count(control["<｜end▁of▁sentence｜>"]) == sum(m["role"] == "assistant" for m in body["messages"])


@pytest.mark.parametrize("profile", PROFILES)
@settings(max_examples=20, derandomize=True, deadline=None)
@given(conversations(st.uuids().map(str)))
def test_no_message_is_dropped(profile, body):
    text = prompt(body, profile)
    assert not [message for message in body["messages"] if message["content"] not in text]


@pytest.mark.parametrize(
    ("profile", "effort", "start"),
    [
        ("v4-preview", None, "<｜User｜>"),
        ("v4-preview", "low", "<｜User｜>"),
        ("v4-0731", None, "Reasoning Effort: Absolute"),
        ("v4-0731", "minimal", "<｜User｜>"),
        ("v4-0731", "medium", "Reasoning Effort: Absolute"),
        ("v4.1", "xhigh", "<｜System｜>Reasoning Effort: 75"),
        ("v3.2", 7, "<｜User｜>"),
    ],
)
def test_efforts_that_the_encoders_leave_open(profile, effort, start):
    text = prompt({"messages": [{"role": "user", "content": "Hi"}], "reasoning_effort": effort}, profile)
    assert text.startswith("<｜begin▁of▁sentence｜>" + start)
    assert text.endswith("<think>")


@pytest.mark.parametrize(("profile", "effort"), [("v4-0731", 50), ("v4.1", "hgih"), ("v4.1", 101)])
def test_a_wrong_effort_is_refused(profile, effort):
    with pytest.raises(BadRequestError) as raised:
        plan({"messages": [{"role": "user", "content": "Hi"}], "reasoning_effort": effort}, profile)
    assert raised.value.field == "reasoning_effort"


def test_v3_is_shown_its_own_call_form():
    text = prompt({"messages": [{"role": "user", "content": "Hi"}], "tools": offer(SHELL)}, "v3")
    assert "function<｜tool▁sep｜>tool_call_name\n```json\ntool_call_arguments\n```<｜tool▁call▁end｜>" in text


@pytest.mark.parametrize("profile", PROFILES)
def test_filling_in_the_middle_keeps_the_code_as_text(profile):
    pieces = PROFILES[profile].renderer.fill_in_middle("a = '<｜fim▁end｜>", "'")
    assert "".join(pieces) == "<｜begin▁of▁sentence｜><｜fim▁begin｜>a = '<｜fim▁end｜><｜fim▁hole｜>'<｜fim▁end｜>"
    assert vocabulary(profile).encode(pieces).count(vocabulary(profile).control_ids["<｜fim▁end｜>"]) == 1


def test_a_tail_sends_the_models_own_ids_back_as_they_are():
    tokenizer = vocabulary("v4-0731")
    settled = plan({"messages": [say("user", "Hi")]})
    encoded = PromptEncoder(settled, tokenizer, Cache(0)).encode(1000)
    by_letter = [id for letter in "hello" for id in tokenizer.encode([letter])]
    continued = encoded.ending_in([*settled.opening, by_letter, Marker("</think>")])
    assert ids_of(continued) == [*ids_of(encoded.first), *by_letter, tokenizer.control_ids["</think>"]]
