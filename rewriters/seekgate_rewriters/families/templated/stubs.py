"""Short made-up messages, which stand in for real ones around a turn and in probes."""

from seekgate_rewriters.types.conversation import Message, Tool, ToolCall

SYSTEM = Message("system", "Stub instructions")
QUESTION = Message("user", "Stub question")
ANSWER = Message("assistant", "Stub answer")
TOOL = Tool(
    "stub_tool",
    '{"name": "stub_tool", "description": "Stub description", "parameters": {"type": "object", "properties": '
    '{"city": {"type": "string"}, "days": {"type": "integer"}}, "required": ["city"]}}',
)
ARGUMENTS = {"city": "Stubville", "days": 3}
# Mistral's templates insist on an id of nine characters.
TOOL_CALL = ToolCall("stubcall1", TOOL.name, '{"city": "Stubville", "days": 3}')
CALL = Message("assistant", calls=(TOOL_CALL,))
RESULT = Message("tool", "Stub result", call_id=TOOL_CALL.id)
