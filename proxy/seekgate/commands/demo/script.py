"""Fixed model output, for a demonstration that has no model."""

from seekgate_rewriters import PROFILES, Defaults, make_plan
from seekgate_rewriters.types.conversation import Message, ToolCall
from seekgate_rewriters.types.request import Request

PROFILE = PROFILES["v4.1"]
TOOL = "get_weather"

_CALL = Message(
    "assistant",
    "Let me look that up.",
    "They want the weather, and there is a tool for it.",
    (ToolCall("", TOOL, '{"city": "Hangzhou", "days": 3}'),),
)
_ANSWER = Message("assistant", "This answer is scripted: no model is running.", "I am only a script.")


def scripted_output(prompt: str, wants_json: bool) -> str:
    """A call if the tool is on offer and has not been called yet, and otherwise a fixed sentence."""
    if wants_json:
        return '{"scripted": true}'
    dialect = PROFILE.dialect
    prefill = "".join(dialect.open_calls())
    if prompt.endswith(prefill):
        return _as_written(_CALL).partition(prefill)[2]
    was_called = "".join(dialect.open_call(TOOL)) in prompt
    turn = _as_written(_CALL if TOOL in prompt and not was_called else _ANSWER)
    return turn if dialect.opens_reasoning(prompt) else turn.partition(dialect.reasoning_stop)[2]


def _as_written(turn: Message) -> str:
    """What the model would have written for this turn: the text that it adds to a prompt."""
    question = Message("user", "?")
    written = _prompt([question, turn]).removeprefix(_prompt([question]))
    return written.partition(PROFILE.dialect.end_tokens[0])[0]


def _prompt(messages: list[Message]) -> str:
    return "".join(make_plan(Request(messages=messages), PROFILE, Defaults()).pieces())
