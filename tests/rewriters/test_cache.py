import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
from msgspec.structs import replace

from seekgate_rewriters import Cache, PromptEncoder
from seekgate_rewriters.errors import ContextOverflowError
from seekgate_rewriters.families.renderer import unit
from seekgate_rewriters.types.marker import Marker
from tests.rewriters.rig import SHELL, ids, ids_of, offer, plan, vocabulary


def conversation(turns, tag="", **rest):
    messages = [{"role": "user", "content": f"Task {tag}"}]
    for turn in range(turns):
        call = {"id": str(turn), "function": {"name": "shell", "arguments": {"cmd": f"cat {tag}{turn}"}}}
        messages.append({"role": "assistant", "reasoning_content": f"Step {turn}", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": str(turn), "content": f"{tag} line {turn}\n" * 50})
    return {"messages": messages, "tools": offer(SHELL), **rest}


def test_the_work_on_a_turn_follows_what_is_new():
    cache = Cache(1 << 26)
    ids(conversation(50), cache=cache)
    before = cache.misses
    assert ids(conversation(51), cache=cache) == ids(conversation(51))
    assert cache.misses - before == 3  # two messages to read, and the turn that they make to encode


def test_a_message_is_encoded_for_its_profile_and_its_place():
    cache = Cache(1 << 26)
    for profile in ("v3.2", "v4-0731", "v4.1", "v4.1-1017"):
        for rest in ({}, {"tool_choice": "none"}, {"reasoning_effort": "none"}, {"reasoning_effort": "max"}):
            assert ids(conversation(3, **rest), profile, cache) == ids(conversation(3, **rest), profile)


def test_an_opening_that_spells_a_marker_does_not_get_the_ids_of_the_marker():
    cache = Cache(1 << 26)
    tokenizer = vocabulary("v4-0731")
    for piece in (Marker("</think>"), "</think>"):
        opened = replace(plan(conversation(0)), opening=[piece])
        encoded = PromptEncoder(opened, tokenizer, cache).encode(1 << 20)
        assert (ids_of(encoded.first)[-1] == tokenizer.control_ids["</think>"]) == isinstance(piece, Marker)


def test_tenants_share_no_entry():
    cache = Cache(1 << 26)
    for salt in "ab":
        ids(conversation(3, cache_salt=salt), cache=cache)
    assert cache.hits == 0


def test_messages_with_one_digest_stay_apart(monkeypatch):
    expected = [ids(conversation(3, tag)) for tag in "aba"]
    monkeypatch.setattr("seekgate_rewriters.apis.shared.cached_parts.xxh3_64_intdigest", lambda item: 0)
    cache = Cache(1 << 26)
    assert [ids(conversation(3, tag), cache=cache) for tag in "aba"] == expected


def test_an_encoder_counts_all_the_text_that_is_left_to_encode():
    def unseen_bytes(body):
        return PromptEncoder(plan(body, cache=cache), vocabulary("v4-0731"), cache).unseen_bytes

    cache, body = Cache(1 << 26), conversation(50)
    assert unseen_bytes(body) > 50 * 400
    ids(body, cache=cache)
    assert unseen_bytes(body) < 100
    body["messages"].append({"role": "assistant", "content": "a" * 5000, "prefix": True})
    assert 5000 < unseen_bytes(body) < 5100


@pytest.mark.parametrize("max_bytes", [0, 700, 5000, 1 << 20])
def test_slices_give_the_ids_of_the_whole_and_keep_to_their_size(max_bytes):
    body = conversation(20)
    encoder = PromptEncoder(plan(body), vocabulary("v4-0731"), Cache(0))
    left = [encoder.unseen_bytes]
    while encoder.encode_slice(max_bytes, 1 << 20):
        left.append(encoder.unseen_bytes)
    assert all(0 < before - after <= max_bytes for before, after in pairwise(left))
    assert (left[-1] == 0) == (max_bytes >= 5000)
    assert ids_of(encoder.encode(1 << 20).first) == ids(body)


def spaces(count, _number):
    return [" a" * (count // 2)]


def expanding(units, characters):
    """An encoder whose units render to far more than they hold, as a template that indents JSON does."""
    settled = replace(plan(conversation(0)), units=[unit(spaces, characters, number) for number in range(units)])
    return PromptEncoder(settled, vocabulary("v4-0731"), Cache(0))


def test_a_unit_that_renders_to_more_than_a_slice_is_left_for_later():
    assert not expanding(1, 200_000).encode_slice(100_000, 1000)


def test_slices_count_towards_the_limit_on_text():
    encoder = expanding(50, 90_000)
    with pytest.raises(ContextOverflowError):
        while encoder.encode_slice(100_000, 1000):
            pass


def hit_rate(cache, keys):
    before = cache.hits
    for key in keys:
        if cache.find("scope", [key]) == [None]:
            cache.store("scope", key, "value", 400)
    return (cache.hits - before) / len(keys)


def test_turns_that_do_not_quite_fit_still_hit():
    cache = Cache(1_000_000)  # a thousand entries
    assert [hit_rate(cache, range(1250)) for _ in range(10)][-1] > 0.4


def test_what_is_in_use_outlasts_what_is_not():
    cache = Cache(1_000_000)
    for round in range(200):
        hit_rate(cache, [(round, at) for at in range(20)])
        in_use = hit_rate(cache, range(200))
    assert cache.max_bytes - 1000 < cache.bytes <= cache.max_bytes and in_use > 0.97


def test_a_scope_that_was_once_large_does_not_keep_its_memory():
    cache = Cache(1 << 20)
    tracemalloc.start()
    for scope in range(60):
        for key in range(1000):
            cache.store(scope, key, "value", 0)
            for earlier in range(scope if key % 100 == 0 else 0):
                cache.find(earlier, [0])
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < cache.max_bytes


@pytest.mark.parametrize(("requests", "turns", "has_own_salt"), [(40, 20, False), (1500, 0, True)])
def test_real_memory_stays_within_the_bound(requests, turns, has_own_salt):
    cache = Cache(1 << 20)
    ids(conversation(1))
    tracemalloc.start()
    for tag in range(requests):
        ids(conversation(turns, f"🙂{tag}", cache_salt=str(tag) if has_own_salt else None), cache=cache)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert cache.max_bytes / 2 < cache.bytes <= cache.max_bytes
    assert held < 1.25 * cache.max_bytes


def test_threads_that_evict_each_other_get_their_own_ids():
    cache, bodies = Cache(1 << 17), [conversation(10, str(tag % 7)) for tag in range(100)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda body: ids(body, cache=cache), bodies)) == list(map(ids, bodies))
