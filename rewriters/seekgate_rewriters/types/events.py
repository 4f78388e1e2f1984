"""The one event stream, from which every API's reply is written.

For each choice: any `Reasoning`, then any mix of `Text` and calls, then one `Finish`. A call is `CallStart`, any
`Arguments`, then `CallEnd`, with nothing else in between. No event carries empty text.
"""

from typing import Literal

import msgspec

from seekgate_rewriters.types.conversation import ToolKind

CallOutcome = Literal["clean", "recovered", "cut_off"]
FinishReason = Literal["stop", "length", "tool_calls"]


class Logprob(msgspec.Struct, frozen=True):
    token: str
    logprob: float
    alternatives: tuple[tuple[str, float], ...] = ()


class Reasoning(msgspec.Struct, frozen=True):
    text: str


class Text(msgspec.Struct, frozen=True):
    text: str
    logprobs: tuple[Logprob, ...] = ()


class CallStart(msgspec.Struct, frozen=True):
    name: str
    namespace: str = ""
    kind: ToolKind = "function"


class Arguments(msgspec.Struct, frozen=True):
    """The next piece of a JSON object, or of a custom tool's free text. A cut-off call's object is never closed."""

    text: str


class CallEnd(msgspec.Struct, frozen=True):
    outcome: CallOutcome


class Finish(msgspec.Struct, frozen=True):
    reason: FinishReason
    stop_string: str | None = None


Event = Reasoning | Text | CallStart | Arguments | CallEnd | Finish


class Usage(msgspec.Struct, frozen=True):
    """`input` includes `cached`, and `output` includes `reasoning`."""

    input: int = 0
    cached: int = 0
    output: int = 0
    reasoning: int = 0
