"""Content blocks as messages."""

from collections.abc import Iterator

from msgspec.structs import replace

from seekgate_rewriters import jsontext
from seekgate_rewriters.apis.messages.schema import Block, Source
from seekgate_rewriters.apis.messages.tools import read_tool, tool_reference
from seekgate_rewriters.apis.shared.content import Content
from seekgate_rewriters.apis.shared.tools import arguments_text
from seekgate_rewriters.errors import BadRequestError
from seekgate_rewriters.types.conversation import (
    PART_SEPARATOR,
    AttachmentKind,
    Message,
    Role,
    Tool,
    ToolCall,
    as_content,
)

_NOT_FOR_THE_MODEL = ("tool_addition", "redacted_thinking", "fallback", "mcp_tool_listing")
_ATTACHMENTS: dict[str, AttachmentKind] = {
    "audio": "Audio",
    "video": "Video",
    "container_upload": "File",
    # From a history that began with a hosted model.
    "server_tool_use": "Server tool activity",
    "mcp_tool_use": "Server tool activity",
}


def read_blocks(role: Role, blocks: str | list[Block]) -> list[Message]:
    """One turn's messages. Each tool result is a message of its own."""
    if isinstance(blocks, str) or not blocks:
        return [read_message(role, blocks)]
    if role == "assistant":
        return [_read_assistant(blocks)]
    messages: list[Message] = []
    others: list[Block] = []
    for block in blocks:
        if block.type != "tool_result":
            others.append(block)
            continue
        if others:
            messages.append(read_message(role, others))
            others = []
        messages.append(_read_result(block))
    if others:
        messages.append(read_message(role, others))
    return messages


def read_message(role: Role, blocks: str | list[Block], field: str | None = "content") -> Message:
    if isinstance(blocks, str):
        return Message(role, blocks)
    content = Content()
    for block in _flattened(blocks):
        _add_block(content, block, field)
    return Message(role, content.value, tools=tuple(_loaded_tools(blocks)))


def _read_assistant(blocks: list[Block]) -> Message:
    reasoning = PART_SEPARATOR.join([block.thinking for block in blocks if block.type == "thinking"])
    uses = [block for block in blocks if block.type == "tool_use"]
    calls = tuple([ToolCall(use.id, use.name, arguments_text(use.input)) for use in uses])
    others = [block for block in blocks if block.type not in ("thinking", "tool_use")]
    return replace(read_message("assistant", others), reasoning=reasoning, calls=calls)


def _read_result(block: Block) -> Message:
    result = replace(read_message("tool", _inner_blocks(block)), call_id=block.tool_use_id)
    has_failed = block.is_error or block.status == "failed"
    if not has_failed or result.text.startswith(("Error", "<tool_use_error>")):
        return result
    # The prompt has no other place for the flag.
    first, *rest = result.parts or ("",)
    marked = [f"Error: {first}"] if isinstance(first, str) else ["Error:", first]
    return replace(result, content=as_content([*marked, *rest]))


def _loaded_tools(blocks: list[Block]) -> Iterator[Tool]:
    for block in blocks:
        if block.type == "tool_reference":
            yield tool_reference(block.tool_name)
        elif block.type == "tool_addition" and block.tool and block.tool.definition:
            yield read_tool(block.tool.definition, "content.tool.definition")
        elif block.type == "tool_addition" and block.tool:
            yield tool_reference(block.tool.name)


def _inner_blocks(block: Block) -> str | list[Block]:
    blocks: str | list[Block] | None = jsontext.convert(block.content, str | list[Block] | None, "content")
    return blocks or ""


def _flattened(blocks: str | list[Block]) -> Iterator[Block]:
    """Each block, followed by the blocks that it holds."""
    if isinstance(blocks, str):
        yield Block("text", blocks)
        return
    for block in blocks:
        yield block
        if block.type == "document" and isinstance(block.source, Source) and block.source.type == "content":
            yield from _flattened(block.source.content or "")
        elif block.type in ("search_result", "compaction"):
            yield from _flattened(_inner_blocks(block))


def _add_block(content: Content, block: Block, field: str | None) -> None:
    if block.type == "text":
        content.add_text(block.text)
        return
    source = block.source if isinstance(block.source, Source) else Source()
    title = "\n".join(filter(None, (block.title, block.context)))
    match block.type:
        case "tool_reference":
            content.parts.append(block.tool_name)
        case "image":
            content.attach("Image", source.data if source.type == "base64" else "")
        case "document" if source.type == "text":
            content.add_document(title, source.data)
        case "document" if source.type != "content":
            content.add_encoded(title, source.media_type, source.data)
        case "document" | "compaction":
            content.add_text(title)
        case "search_result":
            content.add_document(title, block.source if isinstance(block.source, str) else "")
        case "browser_state":
            content.add_text(f"Open tabs: {jsontext.dumps(block.tabs or [])}")
        case kind if kind in _ATTACHMENTS:
            content.attach(_ATTACHMENTS[kind])
        case kind if kind.endswith("_tool_result"):
            content.attach("Server tool activity")
        case kind if kind not in _NOT_FOR_THE_MODEL:
            raise BadRequestError(f"a block of type {kind[:100]!r} is not supported here", field)
