"""The shape of a Messages request."""

from typing import Any, Literal

import msgspec

from seekgate_rewriters.apis.shared import fields
from seekgate_rewriters.apis.shared.output_formats import NULL, OutputFormat


class Source(msgspec.Struct):
    """Where an image's or a document's content is."""

    type: str = ""
    media_type: str = ""
    data: str = ""
    content: str | list[Block] | None = None


class MessagesTool(msgspec.Struct):
    """A tool of the client's, or one that only Anthropic's servers can run."""

    name: fields.ToolName
    type: str | None = None
    description: str | None = None
    input_schema: dict[str, Any] | None = None
    input_examples: list[dict[str, Any]] | None = None
    defer_loading: bool | None = None
    strict: bool | None = None


class ChangedTool(msgspec.Struct):
    type: str
    name: str = ""
    definition: MessagesTool | None = None


class Block(msgspec.Struct):
    """A content block of any type, with the fields of all of them."""

    type: str
    text: str = ""
    thinking: str = ""
    id: str = ""
    name: str = ""
    input: Any = None
    tool_use_id: str = ""
    is_error: bool | None = None
    status: str | None = None
    content: Any = None
    tool_name: str = ""
    tool: ChangedTool | None = None
    title: str | None = None
    context: str | None = None
    source: Source | str | None = None
    tabs: list[Any] | None = None


class OutputConfig(msgspec.Struct, frozen=True):
    """The effort, and the form that the answer must have."""

    effort: fields.AnyEffort | None = None
    format: OutputFormat | None = None


class Turn(msgspec.Struct):
    """An entry of `messages`."""

    role: Literal["user", "assistant", "system", "developer"]
    content: str | list[Block] | None = None
    output_config: OutputConfig | None = None
    clear_at: Literal["next_user_message", "never"] | None = None


class Choice(msgspec.Struct, frozen=True):
    """`tool_choice`."""

    type: Literal["none", "auto", "any", "tool"]
    name: str = ""
    disable_parallel_tool_use: bool | None = None


class MessagesRequest(fields.CommonFields, kw_only=True):
    """The body, with each turn left undecoded."""

    messages: fields.Items
    system: msgspec.Raw = NULL
    tool_choice: Choice | None = None
    output_config: OutputConfig | None = None
    output_format: OutputFormat | None = None
    max_tokens: fields.TokenCount | None = None
    stop_sequences: fields.StopStrings | None = None
