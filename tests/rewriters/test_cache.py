import tracemalloc
from concurrent.futures import ThreadPoolExecutor

from seekgate_rewriters import Cache
from tests.rewriters.rig import SHELL, ids, offer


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
    assert cache.misses - before == 4  # two messages, each read and encoded


def test_a_message_is_encoded_for_its_profile_and_its_place():
    cache = Cache(1 << 26)
    for profile in ("v3.2", "v4-0731", "v4.1", "v4.1-1017"):
        for rest in ({}, {"tool_choice": "none"}, {"reasoning_effort": "none"}, {"reasoning_effort": "max"}):
            assert ids(conversation(3, **rest), profile, cache) == ids(conversation(3, **rest), profile)


def test_tenants_share_no_entry():
    cache = Cache(1 << 26)
    for salt in "ab":
        ids(conversation(3, cache_salt=salt), cache=cache)
    assert cache.hits == 0


def test_real_memory_stays_within_the_bound():
    cache = Cache(1 << 20)
    ids(conversation(1))
    tracemalloc.start()
    for tag in range(40):
        ids(conversation(20, f"🙂{tag}"), cache=cache)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert cache.max_bytes / 2 < cache.bytes <= cache.max_bytes
    assert held < 1.25 * cache.max_bytes


def test_threads_that_evict_each_other_get_their_own_ids():
    cache, bodies = Cache(1 << 17), [conversation(10, str(tag % 7)) for tag in range(100)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda body: ids(body, cache=cache), bodies)) == list(map(ids, bodies))
