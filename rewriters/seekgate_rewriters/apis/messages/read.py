"""A Messages request as a `Request`."""

import msgspec
from msgspec.structs import replace

from seekgate_rewriters import jsontext
from seekgate_rewriters.apis.messages import schema
from seekgate_rewriters.apis.messages.blocks import read_blocks, read_message
from seekgate_rewriters.apis.messages.tools import read_tools
from seekgate_rewriters.apis.shared import fields
from seekgate_rewriters.apis.shared.cached_parts import CachedPartReader
from seekgate_rewriters.apis.shared.content import has_attachment
from seekgate_rewriters.apis.shared.decoder import RequestDecoder
from seekgate_rewriters.cache import Cache
from seekgate_rewriters.errors import BadRequestError
from seekgate_rewriters.types.conversation import Message
from seekgate_rewriters.types.request import Request, ToolChoice, ToolRef

_REFUSED = {
    "thread": "threads are not stored here; send the whole history in messages",
    "compaction": "remote compaction is not available; ask the model for a summary",
    "mcp_servers": "the proxy connects to no MCP server; offer the tools from the client",
}


class _ReadTurn(msgspec.Struct, gc=False):
    role: str
    messages: list[Message]
    effort: fields.AnyEffort | None
    once_cleared: list[Message]
    """What is left of it when a user turn follows."""


_REQUEST = RequestDecoder(schema.MessagesRequest, _REFUSED)
_TURN = msgspec.json.Decoder(schema.Turn)
_SYSTEM = msgspec.json.Decoder(str | list[schema.Block] | None)


def read(data: bytes, cache: Cache) -> Request:
    body = _REQUEST.decode(data)
    parts = CachedPartReader(cache, body.cache_salt)
    offered = parts.one("tools", body.tools, read_tools)
    turns = parts.each("messages[{}]", body.messages, _read_turn, lambda turn: any(map(has_attachment, turn.messages)))
    config = body.output_config or schema.OutputConfig()
    effort = config.effort
    messages = list(parts.one("system", body.system, _read_system))
    last_user_turn = next((at for at in reversed(range(len(turns))) if turns[at].role == "user"), 0)
    for at, turn in enumerate(turns):
        effort = turn.effort or effort
        messages += turn.once_cleared if at < last_user_turn else turn.messages
    if not messages:
        raise BadRequestError("no message has any content", "messages")
    choice = body.tool_choice or schema.Choice("auto")
    output_format = config.format or body.output_format
    output_schema = output_format.read("output_config.format") if output_format else None
    variables = body.template_variables()
    switches = fields.template_switches(variables)
    return Request(
        messages=[offered.define_references(message) if message.tools else message for message in messages],
        model=body.model or "",
        tools=offered.tools,
        tool_choice=_read_choice(choice),
        parallel_calls=not choice.disable_parallel_tool_use,
        schema=output_schema,
        constraint=body.constraint(output_schema),
        continues=messages[-1].role == "assistant" and not messages[-1].calls,
        thinking=body.thinks(switches, effort=None),
        # Claude Code switches thinking off by leaving the field out.
        silence_means_no_thinking=True,
        effort=fields.effort_level(effort or switches.reasoning_effort),
        thinking_budget=body.thinking_budget(),
        template_variables=variables,
        # No engine takes a limit of zero.
        max_tokens=1 if body.max_tokens == 0 else body.max_tokens,
        prefill_only=body.max_tokens == 0,
        stop=fields.stop_strings(body.stop_sequences),
        options=body.engine_options(),
        stream=bool(body.stream),
        store=body.store is not False,
        left_out_tools=offered.left_out_hosted,
    )


def _read_system(data: bytes) -> tuple[Message, ...]:
    blocks = jsontext.read_part(_SYSTEM, data)
    return (read_message("system", blocks, field=None),) if blocks else ()


def _read_turn(data: bytes) -> _ReadTurn:
    turn = jsontext.read_part(_TURN, data)
    if turn.clear_at and turn.role != "system":
        raise BadRequestError("only a system message can be cleared", "clear_at")
    if turn.content is None and not turn.output_config:
        raise BadRequestError("this field is required", "content")
    messages = [] if turn.content is None else read_blocks(turn.role, turn.content)
    once_cleared = messages
    if turn.clear_at == "next_user_message":
        # Only its text is cleared. The tools that it loaded stay.
        once_cleared = [replace(message, content="") for message in messages if message.tools]
    return _ReadTurn(turn.role, messages, turn.output_config.effort if turn.output_config else None, once_cleared)


def _read_choice(choice: schema.Choice) -> ToolChoice:
    if choice.type == "tool":
        return ToolChoice("required", (ToolRef(choice.name),))
    return ToolChoice("required" if choice.type == "any" else choice.type)
