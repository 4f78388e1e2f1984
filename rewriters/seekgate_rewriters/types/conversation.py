"""The one conversation type: every API is read into it, and every prompt is rendered from it.

Values are immutable and hash in C, because they are the keys of the token cache.
"""

from typing import Any, Literal

import msgspec

Role = Literal["system", "developer", "user", "assistant", "tool", "latest_reminder"]
# A custom tool takes free text instead of JSON. A search tool finds deferred tools.
ToolKind = Literal["function", "custom", "search"]
# As the client said it. Each family maps these to the levels that it has.
Effort = Literal["minimal", "low", "medium", "high", "xhigh", "max"] | int
AttachmentKind = Literal["Image", "Audio", "Video", "File", "Server tool activity", "Earlier history"]

PART_SEPARATOR = "\n\n"


class Tool(msgspec.Struct, frozen=True, cache_hash=True, gc=False):
    """A tool that the client offers."""

    name: str
    definition: str
    """The function object as JSON, in the checkpoints' spelling and the client's key order."""
    kind: ToolKind = "function"
    namespace: str = ""
    namespace_description: str = ""
    deferred: bool = False
    """Hidden from the model until a message loads it."""
    strict: bool = False
    """Its arguments must fit its schema."""


class ToolCall(msgspec.Struct, frozen=True, gc=False):
    """A call that the model made in an earlier turn."""

    id: str
    name: str
    arguments: str
    """As the client sent them, which may be broken JSON."""
    namespace: str = ""


class Attachment(msgspec.Struct, frozen=True, gc=False):
    """A part of a message that is not text.

    In a normalised conversation, each one stands for the next of the prompt's images, and has no bytes of its own.
    """

    kind: AttachmentKind
    base64: bytes = b""
    """An image's bytes, unchecked. Empty for a URL or a file id, and for every other kind."""


Part = str | Attachment


class Message(msgspec.Struct, frozen=True, cache_hash=True, gc=False):
    """One turn, or one tool result."""

    role: Role
    content: str | tuple[Part, ...] = ""
    """Text alone is one string. With an attachment it is the parts in order, which a blank line separates."""
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""
    """On a tool result, the call that it answers."""
    tools: tuple[Tool, ...] = ()
    """Tools that become available at this point."""

    @property
    def parts(self) -> tuple[Part, ...]:
        if isinstance(self.content, str):
            return (self.content,) if self.content else ()
        return self.content

    @property
    def text(self) -> str:
        """The content without its attachments."""
        if isinstance(self.content, str):
            return self.content
        return PART_SEPARATOR.join(part for part in self.content if isinstance(part, str))


def as_content(parts: list[Part]) -> str | tuple[Part, ...]:
    """The value of `Message.content` for these parts."""
    texts = [part for part in parts if isinstance(part, str)]
    return PART_SEPARATOR.join(texts) if len(texts) == len(parts) else tuple(parts)


class Image(msgspec.Struct, frozen=True, gc=False):
    """An image that goes to the engine with the prompt."""

    media_type: str
    base64: bytes
    """Safe to write inside a JSON string as it is."""
    tokens: int
    """How many positions the engine expands its one token to."""


class OutputSchema(msgspec.Struct, frozen=True):
    """The form that the answer must have. The model is told of it, and the engine enforces it."""

    json: str | None
    """The JSON schema that the answer must fit, or None for any object."""
    description: str = ""
    """What the format is for."""


class Conversation(msgspec.Struct, frozen=True):
    """A normalised conversation: what a renderer needs, and nothing about sampling or transport."""

    messages: list[Message]
    tools: tuple[Tool, ...] = ()
    schema: OutputSchema | None = None
    thinking: bool | None = None
    effort: Effort | None = None
    template_variables: dict[str, Any] = {}
