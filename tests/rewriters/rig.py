"""Drives the core without sockets."""

import functools
import json
from pathlib import Path

from seekgate_rewriters import APIS, PROFILES, Cache, Defaults, PromptEncoder, Tokenizer, make_plan
from tests.support.checkpoints import checkpoint

CASES = Path(__file__).parents[1] / "fixtures/cases"
SHELL = {"name": "shell", "parameters": {"properties": {"cmd": {"type": "string"}, "timeout": {"type": "integer"}}}}


def cases(name):
    return [json.loads(line) for line in (CASES / name).read_text("utf-8").split("\n") if line]


def profile_of(case):
    if case["family"] == "v3" and case.get("thinking"):
        return "r1"
    return {"v4": "v4-0731"}.get(case["family"], case["family"])


def vocabulary(profile):
    return _load_tokenizer(checkpoint(profile))


@functools.cache
def _load_tokenizer(folder):
    return Tokenizer(folder / "tokenizer.json")


def say(role, content, **rest):
    return {"role": role, "content": content, **rest}


def calls(*call_ids):
    """An assistant message that calls `shell` once for each id, with the id as its command."""
    each = [{"id": id, "function": {"name": "shell", "arguments": json.dumps({"cmd": id})}} for id in call_ids]
    return say("assistant", None, reasoning_content="Why.", tool_calls=each)


def plan(body, profile="v4-0731", cache=None, api="chat", **defaults):
    request = APIS[api].read(json.dumps(body).encode(), cache or Cache(0))
    return make_plan(request, PROFILES.get(profile, profile), Defaults(**defaults))


def prompt(body, profile="v4-0731", **defaults):
    return "".join(plan(body, profile, **defaults).pieces())


def ids_of(encoded):
    return json.loads(b"[%b]" % encoded.json())


def ids(body, profile="v4-0731", cache=None):
    cache = cache or Cache(0)
    return ids_of(PromptEncoder(plan(body, profile, cache), vocabulary(profile), cache).encode(1 << 20).first)


def offer(*functions):
    return [{"type": "function", "function": function} for function in functions]
