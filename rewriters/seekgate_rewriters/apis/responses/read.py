"""A Responses request as a `Request`."""

from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter
from typing import Any, Literal

import msgspec

from seekgate_rewriters import jsontext
from seekgate_rewriters.apis.responses.tools import SEARCH_TOOL, ResponsesTool, own_namespace, read_tools
from seekgate_rewriters.apis.shared import fields
from seekgate_rewriters.apis.shared.cached_parts import CachedPartReader
from seekgate_rewriters.apis.shared.decoder import RequestDecoder
from seekgate_rewriters.apis.shared.openai import Parts, read_content
from seekgate_rewriters.cache import Cache
from seekgate_rewriters.errors import BadRequestError
from seekgate_rewriters.types.conversation import Attachment, Message, Tool, ToolCall, as_content
from seekgate_rewriters.types.request import Request, ToolChoice, ToolRef

_STATELESS = "nothing is stored here; send the whole history in input"
_REFUSED = {
    "previous_response_id": _STATELESS,
    "conversation": _STATELESS,
    "prompt": "stored prompts are not available; send instructions",
    "background": "background responses are not available",
}
_NO_COMPACTION = "remote compaction is not available; in Codex, use a model provider instead of openai_base_url"
_REFUSED_ITEMS = {"item_reference": _STATELESS, "compaction": _NO_COMPACTION, "compaction_trigger": _NO_COMPACTION}


class Item(msgspec.Struct):
    type: str = "message"
    role: Literal["user", "assistant", "system", "developer"] | None = None
    content: Parts = None
    summary: Parts = None
    call_id: str | None = None
    name: str | None = None
    namespace: str | None = None
    arguments: Any = None
    input: str = ""
    output: Parts = None
    tools: list[ResponsesTool] | None = None


class ChosenTool(msgspec.Struct):
    type: Literal["function", "custom", "tool_search", "allowed_tools"]
    name: str = SEARCH_TOOL
    namespace: str | None = None
    mode: Literal["auto", "required"] = "auto"
    tools: "list[ChosenTool]" = []


class TextOptions(msgspec.Struct):
    format: fields.OutputFormat | None = None


class Reasoning(msgspec.Struct):
    effort: fields.AnyEffort | None = None


class ResponsesRequest(fields.CommonFields, kw_only=True):
    input: str | fields.Items
    instructions: str | None = None
    tool_choice: Literal["none", "auto", "required"] | ChosenTool | None = None
    parallel_tool_calls: bool | None = None
    text: TextOptions | None = None
    reasoning: Reasoning | None = None
    max_output_tokens: fields.TokenLimit | None = None
    stop: fields.StopString | fields.StopStrings | None = None
    continue_final_message: bool | None = None
    top_logprobs: fields.Alternatives | None = None
    include: list[str] | None = None
    metadata: dict[str, str] | None = None


_REQUEST = RequestDecoder(ResponsesRequest, _REFUSED)
_ITEM = msgspec.json.Decoder(Item)
_TOOLS = msgspec.json.Decoder(list[ResponsesTool] | None)
_ANY = msgspec.json.Decoder()


def read(data: bytes, cache: Cache) -> Request:
    body = _REQUEST.decode(data)
    items = CachedPartReader(cache, body.cache_salt)
    messages = [Message("system", body.instructions)] if body.instructions else []
    if isinstance(body.input, str):
        messages.append(Message("user", body.input))
    else:
        messages += _merge_turns(items.each("input[{}]", body.input, _read_item))
    tools, left_out_tools, echoed_tools = items.one("tools", body.tools, _read_tools)
    effort = body.effort(body.reasoning.effort if body.reasoning else None)
    format = body.text.format if body.text else None
    wants_logprobs = body.top_logprobs or "message.output_text.logprobs" in (body.include or ())
    return Request(
        messages=messages,
        model=body.model or "",
        tools=tools,
        tool_choice=_read_choice(body.tool_choice),
        parallel_calls=body.parallel_tool_calls is not False,
        schema=format.read("text.format") if format else None,
        continues=bool(body.continue_final_message),
        thinking=body.thinks(effort),
        effort=fields.effort_level(effort),
        thinking_budget=body.thinking_budget(),
        template_variables=body.chat_template_kwargs or {},
        max_tokens=body.max_output_tokens,
        stop=fields.stop_strings(body.stop),
        options=body.engine_options(),
        logprobs=(body.top_logprobs or 0) if wants_logprobs else None,
        stream=bool(body.stream),
        left_out_tools=left_out_tools,
        api_fields={
            "instructions": body.instructions,
            "max_output_tokens": body.max_output_tokens,
            "metadata": body.metadata or {},
            "parallel_tool_calls": body.parallel_tool_calls is not False,
            "temperature": body.temperature,
            "top_p": body.top_p,
            "tool_choice": _echo_choice(body.tool_choice),
            "tools": echoed_tools,
        },
    )


def _merge_turns(items: list[Message]) -> Iterator[Message]:
    """One assistant turn arrives as several items: its reasoning, its text and each call."""
    for role, run in groupby(items, attrgetter("role")):
        if role != "assistant":
            yield from run
            continue
        turn = Message(role)
        for item in run:
            if _starts_another_turn(item, turn):
                yield turn
                turn = Message(role)
            content = as_content([*turn.parts, *item.parts])
            turn = Message(role, content, turn.reasoning or item.reasoning, turn.calls + item.calls)
        yield turn


def _starts_another_turn(item: Message, turn: Message) -> bool:
    """Text after calls belongs to their turn. New reasoning, or a second answer, starts another."""
    if item.reasoning:
        return bool(turn.reasoning or turn.content or turn.calls)
    return bool(item.content and turn.content and not turn.calls)


def _read_item(data: bytes) -> Message:
    item = jsontext.read_part(_ITEM, data)
    call_id = item.call_id or ""
    match item.type:
        case "message" if item.role:
            content = read_content(item.content)
            return Message(item.role, content.value)
        case "message":
            raise BadRequestError("a message needs a role", "role")
        case "reasoning":
            thought = Message("assistant", read_content(item.content).value or read_content(item.summary).value)
            return Message("assistant", reasoning=thought.text)
        case "function_call" | "custom_tool_call" | "tool_search_call":
            arguments = {"input": item.input} if item.type == "custom_tool_call" else item.arguments
            name = SEARCH_TOOL if item.type == "tool_search_call" else item.name or ""
            call = ToolCall(call_id, name, fields.arguments_text(arguments), own_namespace(item.namespace))
            return Message("assistant", calls=(call,))
        case "function_call_output" | "custom_tool_call_output":
            content = read_content(item.output, "output")
            return Message("tool", content.value, call_id=call_id)
        case "tool_search_output":
            tools = read_tools(item.tools or [], "tools")
            found = "\n\n".join(tool.name for tool in tools) or "No tools were found."
            return Message("tool", found, call_id=call_id, tools=tools)
        case "additional_tools":
            return Message("system", tools=read_tools(item.tools or [], "tools"))
        case "web_search_call" | "file_search_call" | "code_interpreter_call" | "image_generation_call":
            # History that began with a hosted model.
            return Message("assistant", (Attachment("Server tool activity"),))
        case kind:
            raise BadRequestError(_REFUSED_ITEMS.get(kind, f"an item of type {kind[:100]!r} is not supported"), "type")


def _read_tools(data: bytes) -> tuple[tuple[Tool, ...], bool, msgspec.Raw]:
    """The client's tools, whether any hosted one was left out, and the list on one line for the response."""
    offered = jsontext.read_part(_TOOLS, data) or []
    echoed = msgspec.Raw(msgspec.json.encode(jsontext.read_part(_ANY, data) or []))
    return read_tools(offered, ""), any(tool.is_hosted for tool in offered), echoed


def _read_choice(choice: Literal["none", "auto", "required"] | ChosenTool | None) -> ToolChoice:
    if not isinstance(choice, ChosenTool):
        return ToolChoice(choice or "auto")
    if choice.type != "allowed_tools":
        return ToolChoice("required", (ToolRef(choice.name, own_namespace(choice.namespace)),))
    if not choice.tools:
        raise BadRequestError("the list of allowed tools is empty", "tool_choice.tools")
    return ToolChoice(choice.mode, tuple(ToolRef(tool.name, own_namespace(tool.namespace)) for tool in choice.tools))


def _echo_choice(choice: str | ChosenTool | None) -> str | dict[str, Any]:
    if not isinstance(choice, ChosenTool):
        return choice or "auto"
    if choice.type == "allowed_tools":
        return {
            "type": choice.type,
            "mode": choice.mode,
            "tools": [{"type": t.type, "name": t.name} for t in choice.tools],
        }
    # OpenAI's response has no form for a choice of the search tool.
    return {"type": "custom" if choice.type == "custom" else "function", "name": choice.name}
