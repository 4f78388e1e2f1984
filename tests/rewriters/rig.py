"""Drives the core without sockets."""

import functools
import json
from pathlib import Path

from seekgate_rewriters import (
    APIS,
    PROFILES,
    Cache,
    Defaults,
    Generation,
    PromptEncoder,
    ResponseAccumulator,
    Tokenizer,
    make_plan,
)
from seekgate_rewriters.generation.stops import StopStrings
from seekgate_rewriters.types.conversation import Tool
from seekgate_rewriters.types.engine import EngineEnd, EngineOutput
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


def summarise(events):
    """Events with neighbouring pieces of text joined, for comparing two cuttings."""
    accumulator = ResponseAccumulator()
    accumulator.add(events)
    outcomes = iter(event.outcome for event in events if hasattr(event, "outcome"))
    return [
        (part.call.name, part.text, next(outcomes)) if part.kind == "call" else (part.kind, part.text)
        for part in accumulator.parts
    ]


def parse(pieces, profile="v4-0731", tools=(SHELL,), start="content", cut_short=False, stops=()):
    known = {tool["name"]: Tool(tool["name"], json.dumps(tool), tool.get("kind", "function")) for tool in tools}
    parser = PROFILES[profile].dialect.parser(known, start)
    events = [event for piece in pieces for event in parser.feed(piece)] + parser.finish(cut_short)
    if stops:
        events = StopStrings(stops).apply(events, is_last=True)
    assert all(event.text for event in events if hasattr(event, "text"))
    return summarise(events)


def cuttings(text):
    """Whole, by character with empty pieces between, and in two at every place."""
    yield [text]
    yield [piece for character in text for piece in (character, "")]
    for at in range(1, min(len(text), 600)):
        yield [text[:at], text[at:]]


class ScriptedGeneration:
    """A whole generation against an engine that gives each segment the next of `outputs`."""

    def __init__(self, body, *outputs, profile="v4-0731", context=1 << 20, **defaults):
        settled, words = plan(body, profile, **defaults), vocabulary(profile)
        self.generation = Generation(settled, PromptEncoder(settled, words, Cache(0)).encode(context))
        self.segments, self.prompts, events = [], [], []
        remaining = list(outputs)
        for segment in self.generation.segments():
            self.segments.append(segment)
            self.prompts.append(words.decode(ids_of(segment.request.prompt)))
            text = remaining.pop(0)
            tokens = words.encode_output(text.partition(segment.request.stop)[0] if segment.request.stop else text)
            for token in tokens[: segment.request.max_tokens]:
                events += segment.feed(EngineOutput(words.decode([token])))
            written = None if segment.halted else min(len(tokens), segment.request.max_tokens)
            events += segment.finish(EngineEnd(len(tokens) > segment.request.max_tokens, written, 0))
        assert not remaining
        self.parts = summarise(events)
        self.finish, self.usage = self.generation.finish.reason, self.generation.usage
