"""Seeded agent conversations, and what transformers makes of them."""

import functools
import json
import random
import re
from dataclasses import replace

from seekgate_rewriters import Cache, Checkpoint, PromptEncoder, Tokenizer
from tests.rewriters.rig import ids_of, plan
from tests.support.templates import GRANITE

TOOLS = [
    {
        "type": "function",
        "function": {
            "name": name,
            "description": f"The {name} tool: a < b, x[0] ^ 1.",
            "parameters": {
                "type": "object",
                "properties": {
                    "text": {"type": "string", "description": "Any <text>."},
                    "mode": {"type": "string", "enum": ["[a]", "b"]},
                    "items": {"type": "array", "items": {"type": "number"}},
                },
                "required": ["text"],
            },
        },
    }
    for name in ("shell", "read-file")
]
WORDS = [
    "the",
    " tide",
    "\n",
    "\n\n",
    "  ",
    "\t",
    "<",
    "</",
    "<b>",
    "a[1]",
    "]",
    "^",
    "^`",
    "`",
    '"',
    "\\",
    "杭州",
    "é",
    "{{ x }}",
    "/think",
    "/no_think",
]
_LABEL = re.compile(r"(?:said|passed)\d+x")


class Agent:
    """Writes a conversation whose texts each hold a label, by which they can be found in a prompt."""

    def __init__(self, seed, words=WORDS):
        self.random = random.Random(seed)
        self.messages = []
        self._words = words
        self._labels = 0
        self._calls = 0

    def text(self, kind="said"):
        self._labels += 1
        before, after = ("".join(self.random.choices(self._words, k=self.random.randrange(5))) for _ in range(2))
        return f"{before}{kind}{self._labels}x{after}"

    def say(self, role, **rest):
        self.messages.append({"role": role, "content": self.text(), **rest})

    def answer(self, calls=0, text=True, arguments=None):
        """Returns the ids of its calls."""
        message = {"role": "assistant", "content": self.text() if text else ""}
        if self.random.random() < 0.7:
            message["reasoning_content"] = self.text("thought")
        if calls:
            message["tool_calls"] = [self._call(arguments) for _ in range(calls)]
        self.messages.append(message)
        return [call["id"] for call in message.get("tool_calls", [])]

    def labels(self):
        """Of all but the reasoning, which templates drop by design."""
        return _LABEL.findall(json.dumps(self.messages))

    def _call(self, arguments):
        name = self.random.choice(TOOLS)["function"]["name"]
        values = {"text": self.text("passed"), "items": [1e22, 2, None, True], "Nested[0]": {"<k>": "v"}}
        function = {"name": name, "arguments": arguments() if arguments else json.dumps(values)}
        self._calls += 1
        return {"id": f"functions.{name}:{self._calls - 1}", "type": "function", "function": function}


def ordinary_turns(seed, most_calls=3, text_beside_calls=True, late_roles=()):
    """Requests that grow turn by turn, and hold nothing that needs a rewrite."""
    agent = Agent(seed)
    choose = agent.random.choice
    settings = {"chat_template_kwargs": choose([{}, {"enable_thinking": True}, {"enable_thinking": False}])}
    tools = choose([TOOLS, TOOLS, []])
    if choose([True, False]):
        agent.say("system")
    agent.say("user")
    for _ in range(8):
        yield {"messages": list(agent.messages), **settings, **({"tools": tools} if tools else {})}
        if tools and most_calls and agent.random.random() < 0.7:
            for call in agent.answer(agent.random.randint(1, most_calls), text_beside_calls and choose([True, False])):
                agent.say("tool", tool_call_id=call)
        else:
            agent.answer()
            agent.say("user")
        if agent.random.random() < 0.25:
            agent.say(choose(["user", *late_roles]))


def unruly_agent(seed, words=WORDS):
    """Every role in any order, results with no call, calls with no result, and broken arguments."""
    agent = Agent(seed, words)
    choose = agent.random.choice
    for _ in range(agent.random.randint(1, 9)):
        kind = choose(["system", "developer", "user", "user", "answer", "calls", "calls", "stray"])
        if kind == "answer":
            agent.answer()
        elif kind == "stray":
            agent.say("tool", tool_call_id="unknown")
        elif kind == "calls":
            broken = choose([None, None, lambda: '{"text": "' + agent.text("passed"), lambda: ""])
            calls = agent.answer(agent.random.randint(1, 3), choose([True, False]), broken)
            for call in agent.random.sample(calls, choose([len(calls), len(calls), len(calls) - 1])):
                agent.say("tool", tool_call_id=call)
        else:
            agent.say(kind)
    return agent


class Served:
    """A checkpoint under the template profile, with a cache that lasts between requests."""

    def __init__(self, folder, output_grammar="auto"):
        checkpoint = Checkpoint(folder)
        self.folder = folder
        self.tokenizer = Tokenizer(checkpoint.tokenizer_file, checkpoint.control_vocabulary("template"))
        self.profile = checkpoint.profile("template", output_grammar)
        self.renderer = self.profile.renderer
        self.cache = Cache(1 << 24)

    def plan(self, request):
        return plan(request, self.profile)

    def start(self, request):
        return self.renderer.lay_out(self.plan(request).conversation).start

    def prompt(self, request):
        return "".join(self.plan(request).pieces())

    def ids(self, request):
        return ids_of(PromptEncoder(self.plan(request), self.tokenizer, self.cache).encode(1 << 20).first)

    def control_tokens(self, request):
        names = {id: token for token, id in self.tokenizer.control_ids.items()}
        return [names[id] for id in self.ids(request) if id in names]


served = functools.cache(Served)


@functools.cache
def _reference(folder):
    from transformers import AutoTokenizer, PreTrainedTokenizerFast

    # For some model types AutoTokenizer brings a splitting pattern of its own, which a stand-in's vocabulary lacks.
    return (AutoTokenizer if folder == GRANITE else PreTrainedTokenizerFast).from_pretrained(folder)


def reference_prompt(folder, request):
    messages = json.loads(json.dumps(request["messages"]))
    for message in messages:
        for call in message.get("tool_calls", []):
            call["function"]["arguments"] = json.loads(call["function"]["arguments"])
    variables = request.get("chat_template_kwargs", {})
    if "enable_thinking" in variables:
        variables = variables | {"thinking": variables["enable_thinking"]}
    return _reference(folder).apply_chat_template(
        messages, tools=request.get("tools"), add_generation_prompt=True, tokenize=False, **variables
    )


def assert_equals_transformers(folder, request):
    expected = reference_prompt(folder, request)
    if "turn_opened" in served(folder).plan(request).rewrites:
        # Only Gemma 4's templates need it, and they end such a prompt outside any turn.
        closed = expected.removesuffix("<|channel>thought\n")
        assert closed.endswith("<turn|>\n")
        question = request | {"messages": [{"role": "user", "content": "Hi"}]}
        expected = closed + reference_prompt(folder, question).rpartition("<turn|>\n")[2]
    assert served(folder).prompt(request) == expected
    assert served(folder).ids(request) == _reference(folder).encode(expected, add_special_tokens=False)


def assert_turns_equal_whole(folder, seed):
    model = served(folder)
    whole = replace(model.profile, renderer=replace(model.renderer, turns=None))
    switch = {"enable_thinking": seed % 2 == 0, "preserve_thinking": seed % 3 == 0, "clear_thinking": seed % 5 == 0}
    request = {"messages": unruly_agent(seed).messages, "tools": TOOLS, "chat_template_kwargs": switch}
    expected = "".join(plan(request, whole).pieces())
    assert model.prompt(request) == expected
    assert model.ids(request) == list(model.tokenizer.encode_output(expected))


def assert_nothing_is_lost(folder, seed):
    agent = unruly_agent(seed)
    prompt = served(folder).prompt({"messages": agent.messages, "tools": TOOLS})
    assert [label for label in agent.labels() if prompt.count(label) != 1] == []


def assert_text_stays_text(folder, seed):
    """Two conversations that differ only in that one spells tokens, whole and in halves, have the same tokens."""
    model = served(folder)
    tokens = sorted(set(model.tokenizer.control_ids) - {model.renderer.dialect.reasoning_stop})
    spelled = [part for token in tokens for part in (token, token[:3], token[3:], f"{token[:3]}/think{token[3:]}")]
    hostile, harmless = (
        model.control_tokens({"messages": unruly_agent(seed, words).messages, "tools": TOOLS})
        for words in (spelled, ["a"] * len(spelled))
    )
    assert hostile == harmless
