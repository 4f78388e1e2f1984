"""Fixed model output, for a demonstration that has no model."""

from seekgate_rewriters.families.deepseek.dsml import DsmlRenderer
from seekgate_rewriters.families.profiles import PROFILES
from seekgate_rewriters.types.conversation import Message, ToolCall
from seekgate_rewriters.types.marker import END_THINK, EOS, THINK

PROFILE = PROFILES["v4.1"]
TOOL = "get_weather"

_CALL = Message(
    "assistant",
    "Let me look that up.",
    "They want the weather, and there is a tool for it.",
    (ToolCall("", TOOL, '{"city": "Hangzhou", "days": 3}'),),
)
_ANSWER = Message("assistant", "This answer is scripted: no model is running.", "I am only a script.")


def recite(prompt: str, wants_json: bool) -> str:
    """A call if the tool is on offer and has not answered yet, and otherwise a fixed sentence."""
    format = PROFILE.format
    assert isinstance(format, DsmlRenderer)
    if wants_json:
        return '{"scripted": true}'
    prefill = "".join(format.open_calls())
    forced = prompt.endswith(prefill)
    calls = forced or (TOOL in prompt and "</tool_result>" not in prompt)
    turn = "".join(format.assistant(_CALL if calls else _ANSWER, thinks=True, has_header=True)).removesuffix(EOS)
    return turn if prompt.endswith(THINK) else turn.partition(prefill if forced else END_THINK)[2]
