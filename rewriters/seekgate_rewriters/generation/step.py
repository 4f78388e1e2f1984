"""What a segment is for, and why it may end before its engine request does."""

from collections.abc import Mapping, Sequence
from typing import Literal

import msgspec

from seekgate_rewriters.constraints.strict import StrictTool
from seekgate_rewriters.parsing.parser import Start
from seekgate_rewriters.types.conversation import Tool

Purpose = Literal[
    "answer",  # Whatever the model writes.
    "reasoning",  # The reasoning alone, because it has a budget or the answer is steered.
    "forced_call",  # A call, after a prefill that allows nothing else.
    "chance_to_call",  # A call if the model wants one, since the answer's grammar would rule calls out.
    "constrained_answer",  # Text under the engine's grammar.
    "strict_call",  # A strict tool's arguments, under the engine's grammar.
    "rewritten_call",  # That call from its start, because the engine ignored the grammar.
    "after_call",  # What follows a call whose grammar ended with its arguments.
]

Halt = Literal[
    "text",  # Text began where it cannot be sent.
    "call",  # A call began that cannot be sent.
    "stop_string",
    "strict_call",  # A call began whose arguments need a grammar.
    "misfit",  # A strict call's arguments did not fit its schema.
    "ignored_grammar",  # The output did not begin as its grammar says.
    "padding",  # The model wrote only whitespace, which a JSON grammar allows without end.
]

# What follows the conversation in a prompt: pieces to encode, and runs of the model's own ids.
Tail = Sequence[str | list[int]]


class Step(msgspec.Struct, gc=False):
    """How one segment's prompt ends, and how its output is to be read."""

    purpose: Purpose
    pieces: list[str]
    """What follows the conversation in the prompt."""
    tail: Tail
    """The same text, as it is sent."""
    start: Start
    prefill: Sequence[str]
    """Markup at the end of the prompt, which the parser must see before the output."""
    max_tokens: int
    strict_tools: Mapping[Tool, StrictTool]
    trusts_grammars: bool
    """False once the engine has ignored a grammar. Strict calls are then only checked."""
