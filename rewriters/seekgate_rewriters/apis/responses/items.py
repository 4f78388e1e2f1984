"""The items of a Responses `input`, each read by itself so that it can be cached."""

from collections.abc import Callable
from typing import Any, Literal, TypedDict

import msgspec

from seekgate_rewriters import jsontext
from seekgate_rewriters.apis.responses import hosted_items
from seekgate_rewriters.apis.responses.configuration import ConfigurationUpdate, read_update
from seekgate_rewriters.apis.responses.tools import SEARCH_TOOL, ResponsesTool, own_namespace, read_tools
from seekgate_rewriters.apis.shared.content import has_attachment
from seekgate_rewriters.apis.shared.openai import ContentPart, Parts, read_content
from seekgate_rewriters.apis.shared.tools import arguments_text, custom_arguments_text
from seekgate_rewriters.state import encrypted_content
from seekgate_rewriters.state.responses import Blob
from seekgate_rewriters.types.conversation import PART_SEPARATOR, Attachment, Message, ToolCall

_NO_COMPACTION = "remote compaction is not available; in Codex, use a model provider instead of openai_base_url"
_LEFT_OUT = Message("user", (Attachment("Earlier history"),))


class InputItem(msgspec.Struct, frozen=True, gc=False):
    """One item, as it was sent and as the model will see it."""

    wire: Blob
    messages: tuple[Message, ...] = ()
    reference: str | None = None
    """The id of the stored item that this one stands for."""
    update: ConfigurationUpdate | None = None
    refusal: str = ""
    """Why a request that ends in this item cannot be answered. Further back, the item does no harm."""

    def has_attachment(self) -> bool:
        return any(map(has_attachment, self.messages))


class _Outline(TypedDict, total=False):
    """What tells an item's type, and the fields that can hold images, so that those are decoded only once."""

    type: str | None
    id: Any
    role: Any
    content: Any
    call_id: Any
    output: Any


def _type_of(item: _Outline) -> str:
    """Messages and references may come without a type."""
    if item_type := item.get("type"):
        return item_type
    has_only_id = item.get("id") is not None and item.get("role") is None and item.get("content") is None
    return "item_reference" if has_only_id else "message"


class _Message(msgspec.Struct):
    role: Literal["user", "assistant", "system", "developer"]
    content: Parts = None

    def read(self) -> Message:
        return Message(self.role, read_content(self.content).value)


class _Reasoning(msgspec.Struct):
    encrypted_content: str | None = None
    content: Parts = None
    summary: Parts = None

    def read(self) -> Message:
        """The same text may stand in all three fields. Clients leave only the first exactly as it was."""
        reasoning = encrypted_content.decode(self.encrypted_content or "")
        reasoning = reasoning or _text_of(self.content, "content") or _text_of(self.summary, "summary")
        return Message("assistant", reasoning=reasoning)


class _FunctionCall(msgspec.Struct):
    call_id: str | None = None
    name: str | None = None
    namespace: str | None = None
    arguments: Any = None

    def read(self) -> Message:
        return self._as_call(self.name or "", self.arguments)

    def _as_call(self, name: str, arguments: Any) -> Message:
        call = ToolCall(self.call_id or "", name, arguments_text(arguments), own_namespace(self.namespace))
        return Message("assistant", calls=(call,))


class _CustomCall(_FunctionCall):
    input: str = ""

    def read(self) -> Message:
        return self._as_call(self.name or "", custom_arguments_text(self.input))


class _SearchCall(_FunctionCall):
    def read(self) -> Message:
        return self._as_call(SEARCH_TOOL, self.arguments)


class _CallOutput(msgspec.Struct):
    call_id: str | None = None
    output: Parts = None

    def read(self) -> Message:
        return Message("tool", read_content(self.output, "output").value, call_id=self.call_id or "")


class _SearchOutput(msgspec.Struct):
    call_id: str | None = None
    tools: list[ResponsesTool] | None = None

    def read(self) -> Message:
        tools = read_tools(self.tools or [], "tools")
        found = PART_SEPARATOR.join(tool.name for tool in tools) or "No tools were found."
        return Message("tool", found, call_id=self.call_id or "", tools=tools)


class _AdditionalTools(msgspec.Struct):
    tools: list[ResponsesTool] | None = None

    def read(self) -> Message:
        return Message("system", tools=read_tools(self.tools or [], "tools"))


class _AgentPart(ContentPart):
    encrypted_content: str = ""


class _AgentMessage(msgspec.Struct):
    """What one of Codex's agents says to another."""

    content: str | list[_AgentPart] | None = None

    def read(self) -> Message:
        if not isinstance(self.content, list):
            return Message("user", self.content or "")
        # Only OpenAI's service encrypts this part. With any other provider it holds the model's own words.
        parts: Parts = [part.encrypted_content if part.type == "encrypted_content" else part for part in self.content]
        return Message("user", read_content(parts).value)


class _TimeReminder(msgspec.Struct):
    current_time: str

    def read(self) -> Message:
        return Message("system", f"The current time is {self.current_time}.")


class _Reference(msgspec.Struct):
    id: str


def _reader(shape: Any) -> Callable[[bytes], Message]:
    decoder = msgspec.json.Decoder(shape)
    return lambda data: jsontext.read_part(decoder, data).read()


# The items that their outline holds whole.
_OUTLINED = {"message": _Message, "function_call_output": _CallOutput, "custom_tool_call_output": _CallOutput}
_READERS = {
    "reasoning": _reader(_Reasoning),
    "function_call": _reader(_FunctionCall),
    "custom_tool_call": _reader(_CustomCall),
    "tool_search_call": _reader(_SearchCall),
    "tool_search_output": _reader(_SearchOutput),
    "additional_tools": _reader(_AdditionalTools),
    "agent_message": _reader(_AgentMessage),
    "current_time_reminder": _reader(_TimeReminder),
}
_OUTLINE = msgspec.json.Decoder(_Outline)
_REFERENCE = msgspec.json.Decoder(_Reference)


def read_item(data: bytes) -> InputItem:
    wire = Blob(data)
    outline = jsontext.read_part(_OUTLINE, data)
    item_type = _type_of(outline)
    if item_type in _OUTLINED:
        return InputItem(wire, (jsontext.convert(outline, _OUTLINED[item_type], "").read(),))
    if item_type in _READERS:
        return InputItem(wire, (_READERS[item_type](data),))
    if item_type in hosted_items.TYPES:
        return InputItem(wire, hosted_items.read(item_type, data))
    match item_type:
        case "item_reference":
            return InputItem(wire, reference=jsontext.read_part(_REFERENCE, data).id)
        case "configuration_update":
            update = read_update(data)
            return InputItem(wire, update.messages, update=update)
        case "reasoning_deadline":
            return InputItem(wire)
        case "compaction":
            # Only the service that wrote the summary can decrypt it.
            return InputItem(wire, (_LEFT_OUT,))
        case "compaction_trigger":
            return InputItem(wire, refusal=_NO_COMPACTION)
        case _:
            return InputItem(wire, (_LEFT_OUT,), refusal=f"an item of type {item_type[:100]!r} is not supported")


def user_item(text: str) -> InputItem:
    """The item that an `input` of plain text stands for."""
    return InputItem(Blob(msgspec.json.encode({"role": "user", "content": text})), (Message("user", text),))


def _text_of(parts: Parts, field: str) -> str:
    return Message("assistant", read_content(parts, field).value).text
