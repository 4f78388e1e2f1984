"""Fixed model output, for a demonstration that has no model."""

from seekgate_rewriters import PROFILES, Defaults, make_plan
from seekgate_rewriters.types.conversation import Message, ToolCall
from seekgate_rewriters.types.request import Request

PROFILE = PROFILES["v4.1"]
TOOL = "get_weather"
FOLLOW_UP = "And tomorrow in Basel?"

_CALL = Message(
    "assistant",
    "Let me look that up.",
    "They want the weather, and there is a tool for it.",
    (ToolCall("", TOOL, '{"city": "Hangzhou", "days": 3}'),),
)
_FOLLOW_UP_CALL = Message(
    "assistant", "", "Another city, so I need the tool again.", (ToolCall("", TOOL, '{"city": "Basel", "days": 1}'),)
)
_ANSWER = Message("assistant", "This answer is scripted: no model is running.", "I am only a script.")


def scripted_output(prompt: str, wants_json: bool) -> str:
    if wants_json:
        return '{"scripted": true}'
    dialect = PROFILE.dialect
    prefill = "".join(dialect.open_calls())
    if prompt.endswith(prefill):
        return _as_written(_CALL).partition(prefill)[2]
    turn = _next_turn(prompt)
    return turn if dialect.opens_reasoning(prompt) else turn.partition(dialect.reasoning_stop)[2]


def _next_turn(prompt: str) -> str:
    """A call for the first question and for the follow-up, if the tool is on offer, and otherwise a fixed sentence."""
    dialect = PROFILE.dialect
    calls_made = prompt.count("".join(dialect.open_call(TOOL)))
    if TOOL in prompt and calls_made == 0:
        return _as_written(_CALL)
    if FOLLOW_UP in prompt and calls_made == 1:
        # Real models sometimes leave out the tag that opens their calls. This gives the proxy something to repair.
        return _as_written(_FOLLOW_UP_CALL).replace("".join(dialect.open_calls()), "")
    return _as_written(_ANSWER)


def _as_written(turn: Message) -> str:
    """What the model would have written for this turn: the text that it adds to a prompt."""
    question = Message("user", "?")
    written = _prompt([question, turn]).removeprefix(_prompt([question]))
    return written.partition(PROFILE.dialect.end_tokens[0])[0]


def _prompt(messages: list[Message]) -> str:
    return "".join(make_plan(Request(messages=messages), PROFILE, Defaults()).pieces())
