"""The items of OpenAI's built-in tools, in a history that began with one of its models.

A call and its result are shown to the model like any other, where the items hold them. The rest become placeholders.
"""

from typing import Any, NamedTuple

import msgspec

from seekgate_rewriters import jsontext
from seekgate_rewriters.apis.shared.tools import arguments_text
from seekgate_rewriters.types.conversation import Attachment, Message, Part, ToolCall, as_content


class _CallKind(NamedTuple):
    tool: str
    argument_fields: tuple[str, ...]


_CALLS = {
    "apply_patch_call": _CallKind("apply_patch", ("operation",)),
    "clock_call": _CallKind("clock", ()),
    "computer_call": _CallKind("computer", ("action", "actions")),
    "local_shell_call": _CallKind("local_shell", ("action",)),
    "shell_call": _CallKind("shell", ("action",)),
    "video_metadata_call": _CallKind("video_metadata", ("file_id", "video_id")),
    "video_read_call": _CallKind("video_read", ("file_id", "video_id", "start_seconds", "end_seconds")),
}
_RESULTS = {f"{call}_output" for call in _CALLS}
# A program's own calls stand between it and its output, so the two cannot be shown as a pair.
_ACTIVITIES = {
    "code_interpreter_call",
    "file_search_call",
    "image_generation_call",
    "mcp_approval_request",
    "mcp_approval_response",
    "mcp_list_tools",
    "program",
    "program_output",
    "web_search_call",
}
TYPES = {*_CALLS, *_RESULTS, *_ACTIVITIES, "mcp_call"}

_FIELDS = msgspec.json.Decoder(dict[str, Any])


def read(item_type: str, data: bytes) -> tuple[Message, ...]:
    if item_type in _ACTIVITIES:
        return (Message("assistant", (Attachment("Server tool activity"),)),)
    item = jsontext.read_part(_FIELDS, data)
    # A local shell's output has the call's id as its own, and an MCP call has no other.
    call_id = _as_text(item.get("call_id") or item.get("id"))
    if item_type in _RESULTS:
        return (Message("tool", as_content([_result(item_type, item)]), call_id=call_id),)
    if item_type in _CALLS:
        kind = _CALLS[item_type]
        arguments = {name: item[name] for name in kind.argument_fields if item.get(name) is not None}
        return (Message("assistant", calls=(ToolCall(call_id, kind.tool, jsontext.dumps(arguments)),)),)
    return _read_mcp_call(call_id, item)


def _read_mcp_call(call_id: str, item: dict[str, Any]) -> tuple[Message, Message]:
    """One item holds both the call and its result."""
    arguments = arguments_text(item.get("arguments"))
    call = ToolCall(call_id, _as_text(item.get("name")), arguments, _as_text(item.get("server_label")))
    result = _as_text(item.get("error") or item.get("output"))
    return Message("assistant", calls=(call,)), Message("tool", result, call_id=call_id)


def _result(item_type: str, item: dict[str, Any]) -> Part:
    output = item.get("output")
    if isinstance(output, dict) and item_type == "computer_call_output":
        return Attachment("Image")
    if isinstance(output, dict) and item_type == "video_read_call_output":
        return Attachment("Video")
    return _as_text(output or item.get("status"))


def _as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else jsontext.dumps(value)
