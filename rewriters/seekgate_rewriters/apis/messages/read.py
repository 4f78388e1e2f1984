"""A Messages request as a `Request`."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from seekgate_rewriters import jsontext
from seekgate_rewriters.apis.shared import fields
from seekgate_rewriters.apis.shared.cached_parts import CachedPartReader
from seekgate_rewriters.apis.shared.content import Content
from seekgate_rewriters.apis.shared.decoder import RequestDecoder
from seekgate_rewriters.cache import Cache
from seekgate_rewriters.errors import BadRequestError
from seekgate_rewriters.types.conversation import Message, Tool, ToolCall, as_content
from seekgate_rewriters.types.request import Request, ToolChoice, ToolRef

_REFUSED = {
    "thread": "nothing is stored here; send the whole history in messages",
    "compaction": "remote compaction is not available; ask the model for a summary",
    "mcp_servers": "the proxy connects to no MCP server; offer the tools from the client",
}
_HOSTED_TOOLS = ("web_search", "web_fetch", "code_execution", "tool_search_tool", "advisor")


class Source(msgspec.Struct):
    type: str = ""
    media_type: str = ""
    data: str = ""
    content: "str | list[Block] | None" = None


class MessagesTool(msgspec.Struct):
    name: fields.ToolName
    type: str | None = None
    description: str | None = None
    input_schema: dict[str, Any] | None = None
    defer_loading: bool | None = None
    strict: bool | None = None


class AddedTool(msgspec.Struct):
    type: Literal["tool_reference", "tool_definition"]
    name: str = ""
    definition: MessagesTool | None = None


class Block(msgspec.Struct):
    type: str
    text: str = ""
    thinking: str = ""
    id: str = ""
    name: str = ""
    input: Any = None
    tool_use_id: str = ""
    is_error: bool | None = None
    content: Any = None
    tool_name: str = ""
    tool: AddedTool | None = None
    title: str | None = None
    context: str | None = None
    source: Source | str | None = None


class OutputConfig(msgspec.Struct):
    effort: fields.AnyEffort | None = None
    format: fields.OutputFormat | None = None


class Turn(msgspec.Struct):
    role: Literal["user", "assistant", "system", "developer"]
    content: str | list[Block]
    output_config: OutputConfig | None = None


class Choice(msgspec.Struct):
    type: Literal["none", "auto", "any", "tool"]
    name: str = ""
    disable_parallel_tool_use: bool | None = None


class MessagesRequest(fields.CommonFields, kw_only=True):
    messages: fields.Items
    system: msgspec.Raw = fields.NULL
    tool_choice: Choice | None = None
    output_config: OutputConfig | None = None
    output_format: fields.OutputFormat | None = None
    max_tokens: fields.TokenLimit | None = None
    stop_sequences: fields.StopStrings | None = None


class ReadTurn(NamedTuple):
    messages: list[Message]
    effort: fields.AnyEffort | None


_REQUEST = RequestDecoder(MessagesRequest, _REFUSED)
_TURN = msgspec.json.Decoder(Turn)
_SYSTEM = msgspec.json.Decoder(str | list[Block] | None)
_TOOLS = msgspec.json.Decoder(list[MessagesTool] | None)


def read(data: bytes, cache: Cache) -> Request:
    body = _REQUEST.decode(data)
    items = CachedPartReader(cache, body.cache_salt)
    tools, left_out_tools = items.one("tools", body.tools, _read_tools)
    config = body.output_config or OutputConfig()
    messages, effort = list(items.one("system", body.system, _read_system)), config.effort
    deferred = {tool.name: replace(tool, deferred=False) for tool in tools if tool.deferred}
    for turn in items.each("messages[{}]", body.messages, _read_turn):
        effort = turn.effort or effort
        messages += turn.messages
    messages = [_load_tools(message, deferred) if message.tools else message for message in messages]
    choice = body.tool_choice or Choice("auto")
    format = config.format or body.output_format
    return Request(
        messages=messages,
        model=body.model or "",
        tools=tools,
        tool_choice=ToolChoice(
            choice.type if choice.type in ("none", "auto") else "required",
            (ToolRef(choice.name),) if choice.type == "tool" else (),
        ),
        parallel_calls=not choice.disable_parallel_tool_use,
        schema=format.read("output_config.format") if format else None,
        continues=messages[-1].role == "assistant" and not messages[-1].calls,
        thinking=body.thinks(None),
        # Claude Code switches thinking off by leaving the field out.
        silence_means_no_thinking=True,
        effort=fields.effort_level(body.effort(effort)),
        thinking_budget=body.thinking_budget(),
        template_variables=body.chat_template_kwargs or {},
        max_tokens=body.max_tokens,
        stop=fields.stop_strings(body.stop_sequences),
        options=body.engine_options(),
        stream=bool(body.stream),
        left_out_tools=left_out_tools,
    )


def _read_system(data: bytes) -> tuple[Message, ...]:
    blocks = jsontext.read_part(_SYSTEM, data)
    return (_message("system", blocks, ""),) if blocks else ()


def _read_turn(data: bytes) -> ReadTurn:
    turn = jsontext.read_part(_TURN, data)
    effort = turn.output_config.effort if turn.output_config else None
    if isinstance(turn.content, str) or not turn.content:
        return ReadTurn([_message(turn.role, turn.content)], effort)
    if turn.role == "assistant":
        return ReadTurn([_read_assistant(turn.content)], effort)
    messages: list[Message] = []
    run: list[Block] = []
    for block in turn.content:
        if block.type != "tool_result":
            run.append(block)
            continue
        messages += [_message(turn.role, run)] if run else []
        messages.append(_read_result(block))
        run = []
    return ReadTurn([*messages, _message(turn.role, run)] if run else messages, effort)


def _read_assistant(blocks: list[Block]) -> Message:
    reasoning = [block.thinking for block in blocks if block.type == "thinking"]
    calls = [ToolCall(b.id, b.name, fields.arguments_text(b.input)) for b in blocks if b.type == "tool_use"]
    rest = [block for block in blocks if block.type not in ("thinking", "redacted_thinking", "tool_use")]
    return replace(_message("assistant", rest), reasoning="\n\n".join(reasoning), calls=tuple(calls))


def _read_result(block: Block) -> Message:
    result = replace(_message("tool", _nested_blocks(block)), call_id=block.tool_use_id)
    if not block.is_error or result.text.startswith(("Error", "<tool_use_error>")):
        return result
    # The prompt has no other place for the flag.
    first, *rest = result.parts or ("",)
    marked = [f"Error: {first}"] if isinstance(first, str) else ["Error:", first]
    return replace(result, content=as_content([*marked, *rest]))


def _offered_tools(blocks: list[Block]) -> Iterator[Tool]:
    """The tools that these blocks load. A reference gives a tool without a definition."""
    for block in blocks:
        if block.type == "tool_reference":
            yield Tool(block.tool_name, "")
        elif added := block.tool:
            yield (
                _read_tool(added.definition, False, "content.tool.definition")
                if added.definition
                else Tool(added.name, "")
            )


def _load_tools(message: Message, deferred: dict[str, Tool]) -> Message:
    """A reference holds only a name: the definition is in the request's tools."""
    tools = (tool if tool.definition else deferred.get(tool.name) for tool in message.tools)
    return replace(message, tools=tuple(filter(None, tools)))


def _nested_blocks(block: Block) -> str | list[Block]:
    blocks: str | list[Block] | None = jsontext.convert(block.content, str | list[Block] | None, "content")
    return blocks or ""


def _message(role: Any, blocks: str | list[Block], field: str = "content") -> Message:
    content = Content()
    _add_blocks(content, blocks, field)
    tools = () if isinstance(blocks, str) else tuple(_offered_tools(blocks))
    return Message(role, content.value, tools=tools)


def _add_blocks(content: Content, blocks: str | list[Block], field: str) -> None:
    for block in [Block("text", blocks)] if isinstance(blocks, str) else blocks:
        source = block.source if isinstance(block.source, Source) else Source()
        title = "\n".join(filter(None, (block.title, block.context)))
        match block.type, source.type:
            case "text", _:
                content.parts += filter(None, [block.text])
            case "tool_addition", _:
                pass
            case "tool_reference", _:
                content.parts.append(block.tool_name)
            case "image", _:
                content.attach("Image", source.data if source.type == "base64" else "")
            case "document", "text":
                content.add_document(title, source.data)
            case "document", "content":
                content.parts += filter(None, [title])
                _add_blocks(content, source.content or "", field)
            case "document", _:
                content.add_file(title, f"data:{source.media_type};base64,{source.data}")
            case "search_result", _:
                content.add_document(title, block.source if isinstance(block.source, str) else "")
                _add_blocks(content, _nested_blocks(block), field)
            case kind, _ if kind == "server_tool_use" or kind.endswith("_tool_result"):
                # History that began with a hosted model.
                content.attach("Server tool activity")
            case kind, _:
                raise BadRequestError(f"a block of type {kind[:100]!r} is not supported here", field or None)


def _read_tools(data: bytes) -> tuple[tuple[Tool, ...], bool]:
    """The client's tools, and whether any hosted one was left out."""
    offered = jsontext.read_part(_TOOLS, data) or []
    hosted = {tool.type for tool in offered if tool.type and tool.type.startswith(_HOSTED_TOOLS)}
    # Without the hosted search, nothing would ever load the deferred tools.
    can_defer = not any(kind.startswith("tool_search") for kind in hosted)
    tools = (_read_tool(tool, can_defer, f"[{at}]") for at, tool in enumerate(offered) if tool.type not in hosted)
    return tuple(tools), bool(hosted)


def _read_tool(tool: MessagesTool, can_defer: bool, field: str) -> Tool:
    if tool.type not in (None, "custom") and tool.input_schema is None:
        raise BadRequestError("only Claude knows this tool's schema; give an input_schema", f"{field}.type")
    deferred = can_defer and bool(tool.defer_loading)
    return fields.function_tool(
        tool.name, tool.description, tool.input_schema, deferred=deferred, strict=bool(tool.strict)
    )
