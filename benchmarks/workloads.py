"""Seeded conversations, in the shape of Chat Completions."""

import base64
import io
import json
from dataclasses import dataclass, field, replace
from functools import cache
from random import Random
from typing import Any

from PIL import Image

from benchmarks.texts import Text, characters_per_token, code

Json = dict[str, Any]


@cache
def functions(count: int) -> list[Json]:
    rng = Random(0)
    return [
        {
            "name": f"tool_{at}",
            "description": code(rng, 1500),
            "parameters": {
                "type": "object",
                "properties": {f"p{key}": {"type": "string", "description": code(rng, 80)} for key in range(4)},
                "required": ["p0"],
            },
        }
        for at in range(count)
    ]


@dataclass(frozen=True)
class Conversation:
    messages: list[Json]
    functions: list[Json] = field(default_factory=lambda: [_bare_function({})])

    def earlier(self, turns: int) -> Conversation:
        """As it stood that many turns ago."""
        return replace(self, messages=self.messages[: len(self.messages) - 2 * turns])

    def with_strict_tools(self) -> Conversation:
        strict = [
            function | {"strict": True, "parameters": function["parameters"] | {"additionalProperties": False}}
            for function in self.functions
        ]
        return replace(self, functions=strict)


def agent(seed: int, turns: int, tools: int = 24) -> Conversation:
    """A coding agent after that many tool calls. 90 turns are about 120k tokens."""
    rng = Random(seed)
    messages = [{"role": "system", "content": code(Random(1), 12000)}, _user(code(rng, 400))]
    for turn in range(turns):
        name = f"tool_{rng.randrange(tools)}"
        arguments = {"p0": code(rng, 60), "p1": code(rng, 200)}
        call, result = tool_turn(f"call_{seed}_{turn}", name, arguments)
        messages.append(call | {"content": code(rng, 120), "reasoning_content": code(rng, 500)})
        messages.append(result | {"content": tool_output(rng)})
    return Conversation(messages, functions(tools))


def tool_output(rng: Random) -> str:
    return code(rng, rng.choice([200, 1000, 3000, 9000]))


def with_screenshots(screenshots: int, later_turns: int) -> Conversation:
    """An agent whose first tool results are screenshots of 1 MB."""
    conversation = agent(0, screenshots + later_turns)
    results = [message for message in conversation.messages if message["role"] == "tool"]
    for seed, result in enumerate(results[:screenshots]):
        result["content"] = [{"type": "image_url", "image_url": {"url": _screenshot(seed)}}]
    return conversation


@cache
def _screenshot(seed: int) -> str:
    """A band of noise, which cannot be compressed, gives the file its size."""
    image = Image.new("RGB", (1920, 1080))
    image.paste(Image.frombytes("RGB", (1920, 170), Random(seed).randbytes(1920 * 170 * 3)))
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=1)
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def question(seed: int) -> Conversation:
    """One line, with one tool."""
    return Conversation([_user(code(Random(seed), 200))], functions(1))


def dialogue(seed: int, tokens: int, text: Text = code, short_turns: int = 0) -> Conversation:
    """About that many tokens in messages of at most 1,000, then the short turns."""
    rng = Random(seed)
    count = tokens // 1000 | 1  # odd, so that the user speaks last
    sizes = [int(tokens / count * characters_per_token(text))] * count + [100] * 2 * short_turns
    return alternating([text(rng, size) for size in sizes])


def alternating(contents: list[str]) -> Conversation:
    roles = ("user", "assistant")
    return Conversation([{"role": roles[at % 2], "content": content} for at, content in enumerate(contents)])


def as_one_message(conversation: Conversation) -> Conversation:
    return alternating(["".join(message["content"] for message in conversation.messages)])


def after_long_call(seed: int, size: int) -> Conversation:
    """A history that holds one tool argument of that many characters."""
    return Conversation([_user("Write the file."), *tool_turn("call_0", "tool_0", {"p0": code(Random(seed), size)})])


def after_long_result(conversation: Conversation, seed: int, size: int) -> Conversation:
    """One more turn, whose tool result has that many characters."""
    call, result = tool_turn(f"call_long_{seed}", "tool_0", {"p0": "notes.py"})
    turn = [call | {"reasoning_content": "Read it."}, result | {"content": code(Random(seed), size)}]
    return replace(conversation, messages=conversation.messages + turn)


def with_huge_schema(properties: int) -> Conversation:
    rng = Random(0)
    fields = {f"p{at}": {"type": "string", "description": code(rng, 40)} for at in range(properties)}
    return Conversation([_user("Hello")], [_bare_function(fields)])


def _bare_function(properties: Json) -> Json:
    return {"name": "tool_0", "description": "Notes.", "parameters": {"type": "object", "properties": properties}}


def _user(content: str) -> Json:
    return {"role": "user", "content": content}


def tool_turn(call_id: str, name: str, arguments: Json) -> tuple[Json, Json]:
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    result = {"role": "tool", "tool_call_id": call_id, "content": "Done."}
    return {"role": "assistant", "content": "", "tool_calls": [call]}, result
