"""The one conversation type: every API is read into it, and every format is rendered from it.

Values are immutable and hash in C, because they are the keys of the token cache.
"""

from typing import Any, Literal

import msgspec

Role = Literal["system", "developer", "user", "assistant", "tool", "latest_reminder"]
# A custom tool takes free text instead of JSON. A search tool finds deferred tools.
ToolKind = Literal["function", "custom", "search"]
Effort = Literal["low", "high", "max"] | int


class Tool(msgspec.Struct, frozen=True, cache_hash=True, gc=False):
    name: str
    definition: str
    """The function object as JSON, in the checkpoints' spelling and the client's key order."""
    kind: ToolKind = "function"
    namespace: str = ""
    namespace_description: str = ""
    deferred: bool = False
    """Hidden from the model until a message loads it."""


class ToolCall(msgspec.Struct, frozen=True, gc=False):
    id: str
    name: str
    arguments: str
    """As the client sent them, which may be broken JSON."""
    namespace: str = ""


class Message(msgspec.Struct, frozen=True, cache_hash=True, gc=False):
    role: Role
    text: str = ""
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""
    """On a tool result, the call that it answers."""
    tools: tuple[Tool, ...] = ()
    """Tools that become available at this point."""
    lost_attachment: bool = False
    """The text holds a placeholder for an image or a file."""


class OutputSchema(msgspec.Struct, frozen=True):
    json: str | None
    """The JSON schema that the answer must fit, or None for any object."""


class Conversation(msgspec.Struct, frozen=True):
    """A normalised conversation: what a format renders, and nothing about sampling or transport."""

    messages: list[Message]
    tools: tuple[Tool, ...] = ()
    schema: OutputSchema | None = None
    thinking: bool | None = None
    effort: Effort | None = None
    template_variables: dict[str, Any] = {}
