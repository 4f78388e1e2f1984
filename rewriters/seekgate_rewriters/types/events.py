"""The one event stream, from which every API's reply is written.

For each choice: any mix of `Reasoning`, `Text` and calls, then one `Finish`. Reasoning comes first, but gpt-oss can go
back to it. A call is `CallStart`, any `Arguments`, then `CallEnd`, with nothing else in between. No event carries empty
text.
"""

import os
from typing import Literal

import msgspec

from seekgate_rewriters.types.conversation import ToolKind

# Undeclared: a whole call to a tool that the request did not offer.
CallOutcome = Literal["clean", "recovered", "undeclared", "cut_off"]
FinishReason = Literal["stop", "length", "tool_calls"]


def unique_id() -> str:
    """Random, because Claude Code drops a call whose id it has seen before, on any replica."""
    return os.urandom(12).hex()


class Logprob(msgspec.Struct, frozen=True, gc=False):
    """A token with its log probability, and the likeliest tokens at its place."""

    token: str
    logprob: float
    alternatives: tuple[Logprob, ...] = ()
    utf8: bytes | None = None
    """The token's bytes, where they are only part of a character."""


class Reasoning(msgspec.Struct, frozen=True, gc=False):
    """The next piece of the model's reasoning."""

    text: str


class Text(msgspec.Struct, frozen=True, gc=False):
    """The next piece of the answer."""

    text: str
    logprobs: tuple[Logprob, ...] = ()


class CallStart(msgspec.Struct, frozen=True):
    """A tool call begins."""

    name: str
    namespace: str = ""
    kind: ToolKind = "function"
    id: str = msgspec.field(default_factory=unique_id)
    """Each API puts its own prefix in front."""


class Arguments(msgspec.Struct, frozen=True, gc=False):
    """The next piece of a JSON object, or of a custom tool's free text. A cut-off call's object is never closed."""

    text: str


class CallEnd(msgspec.Struct, frozen=True):
    """The call is over."""

    outcome: CallOutcome
    repairs: tuple[str, ...] = ()
    """The name of each recovery that was needed to read it."""


class Finish(msgspec.Struct, frozen=True):
    """The answer is over."""

    reason: FinishReason
    stop_string: str | None = None
    context_is_full: bool = False
    """With `length`: the context ran out before the request's own limit."""


Event = Reasoning | Text | CallStart | Arguments | CallEnd | Finish


class Usage(msgspec.Struct, frozen=True):
    """A reply's token counts. `input` includes `cached`, which is 0 if unknown, and `output` includes `reasoning`."""

    input: int = 0
    cached: int = 0
    output: int = 0
    reasoning: int = 0
