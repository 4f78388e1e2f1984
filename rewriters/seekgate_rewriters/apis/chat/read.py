"""A Chat Completions request as a `Request`."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from seekgate_rewriters import jsontext
from seekgate_rewriters.apis.shared import fields
from seekgate_rewriters.apis.shared.cached_parts import CachedPartReader
from seekgate_rewriters.apis.shared.decoder import RequestDecoder
from seekgate_rewriters.apis.shared.fields import AnyEffort, TokenCount, TokenLimit, ToolName
from seekgate_rewriters.apis.shared.openai import Parts, read_content
from seekgate_rewriters.cache import Cache
from seekgate_rewriters.errors import BadRequestError
from seekgate_rewriters.types.conversation import Message, OutputSchema, Role, Tool, ToolCall
from seekgate_rewriters.types.request import Request, ToolChoice, ToolRef

MAX_CHOICES = 128

_REFUSED = {
    "functions": "the deprecated functions are not supported; use tools",
    "audio": "this model writes text only",
    "web_search_options": "web search is not available",
    "documents": "put documents in a message",
    "echo": "the prompt is not echoed; see /v1/chat/completions/render",
}


class Namespace(msgspec.Struct):
    name: ToolName
    description: str | None = None


class FunctionHead(msgspec.Struct):
    name: ToolName
    description: str | None = None
    parameters: dict[str, Any] | None = None
    namespace: ToolName | Namespace | None = None
    strict: bool | None = None


class ChatTool(msgspec.Struct):
    function: dict[str, Any]
    type: Literal["function"] = "function"
    namespace: ToolName | Namespace | None = None


class CalledFunction(msgspec.Struct):
    name: str
    arguments: Any = None
    namespace: str | None = None


class ChatCall(msgspec.Struct):
    function: CalledFunction
    id: str | None = None
    namespace: str | None = None


class ChatMessage(msgspec.Struct):
    role: Role
    content: Parts = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: list[ChatCall] | None = None
    function_call: CalledFunction | None = None
    tool_call_id: str | None = None
    tools: list[ChatTool] | None = None
    prefix: bool | None = None


class Named(msgspec.Struct):
    name: str


class NamedChoice(msgspec.Struct, tag="function"):
    function: Named


class AllowedTool(msgspec.Struct):
    function: Named


class AllowedTools(msgspec.Struct):
    mode: Literal["auto", "required"]
    tools: Annotated[list[AllowedTool], Meta(min_length=1)]


class AllowedChoice(msgspec.Struct, tag="allowed_tools"):
    allowed_tools: AllowedTools


class JsonSchema(msgspec.Struct):
    schema: dict[str, Any] | None = None


class ResponseFormat(msgspec.Struct):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: JsonSchema | None = None


class Reasoning(msgspec.Struct):
    enabled: bool | None = None
    effort: AnyEffort | None = None
    max_tokens: TokenCount | None = None


class StreamOptions(msgspec.Struct):
    include_usage: bool | None = None


class ChatRequest(fields.CommonFields, kw_only=True):
    messages: fields.Items
    tool_choice: Literal["none", "auto", "required"] | NamedChoice | AllowedChoice | None = None
    parallel_tool_calls: bool | None = None
    response_format: ResponseFormat | None = None
    continue_final_message: bool | None = None
    add_generation_prompt: bool | None = None
    reasoning_effort: AnyEffort | None = None
    reasoning: Reasoning | None = None
    max_tokens: TokenLimit | None = None
    max_completion_tokens: TokenLimit | None = None
    stop: fields.StopString | fields.StopStrings | None = None
    n: Annotated[int, Meta(ge=1, le=MAX_CHOICES)] | None = None
    logprobs: bool | None = None
    top_logprobs: fields.Alternatives | None = None
    stream_options: StreamOptions | None = None
    store: bool | None = None


_REQUEST = RequestDecoder(ChatRequest, _REFUSED)
_MESSAGE = msgspec.json.Decoder(ChatMessage)
_TOOLS = msgspec.json.Decoder(list[ChatTool] | None)


def read(data: bytes, cache: Cache) -> Request:
    body = _REQUEST.decode(data)
    items = CachedPartReader(cache, body.cache_salt)
    messages = items.each("messages[{}]", body.messages, _read_message)
    continues = bool(body.continue_final_message or messages[-1][1])
    if body.add_generation_prompt is False and not continues:
        raise BadRequestError("a turn is always opened, unless continue_final_message is set", "add_generation_prompt")
    reasoning = body.reasoning or Reasoning()
    effort = body.effort(body.reasoning_effort or reasoning.effort)
    budget = body.thinking_budget()
    return Request(
        messages=[message for message, _ in messages],
        model=body.model or "",
        tools=items.one("tools", body.tools, _read_tools),
        tool_choice=_read_choice(body.tool_choice),
        parallel_calls=body.parallel_tool_calls is not False,
        schema=_read_format(body.response_format),
        continues=continues,
        thinking=body.thinks(effort, reasoning.enabled),
        effort=fields.effort_level(effort),
        thinking_budget=reasoning.max_tokens if budget is None else budget,
        template_variables=body.chat_template_kwargs or {},
        max_tokens=body.max_completion_tokens or body.max_tokens,
        stop=fields.stop_strings(body.stop),
        options=body.engine_options(),
        choices=body.n or 1,
        logprobs=(body.top_logprobs or 0) if body.logprobs else None,
        stream=bool(body.stream),
        store=body.store is not False,
        include_usage=bool(body.stream_options and body.stream_options.include_usage),
    )


def _read_message(data: bytes) -> tuple[Message, bool]:
    """The message, and whether it is marked as a prefix."""
    item = jsontext.read_part(_MESSAGE, data)
    content = read_content(item.content or item.refusal)
    calls = item.tool_calls or ([ChatCall(item.function_call)] if item.function_call else ())
    if calls and item.role != "assistant":
        raise BadRequestError("only an assistant message can hold calls", "tool_calls")
    message = Message(
        item.role,
        content.value,
        item.reasoning_content or item.reasoning or "",
        tuple(map(_read_call, calls)),
        item.tool_call_id or "",
        _convert_tools(item.tools, "tools"),
    )
    return message, bool(item.prefix)


def _read_call(call: ChatCall) -> ToolCall:
    namespace = call.namespace or call.function.namespace or ""
    name = _unqualified(call.function.name, namespace, "tool_calls")
    return ToolCall(call.id or "", name, fields.arguments_text(call.function.arguments), namespace)


def _read_tools(data: bytes) -> tuple[Tool, ...]:
    return _convert_tools(jsontext.read_part(_TOOLS, data), "")


def _convert_tools(tools: list[ChatTool] | None, field: str) -> tuple[Tool, ...]:
    return tuple(_read_tool(tool, f"{field}[{at}].function") for at, tool in enumerate(tools)) if tools else ()


def _read_tool(tool: ChatTool, field: str) -> Tool:
    head = jsontext.convert(tool.function, FunctionHead, field)
    namespace = tool.namespace or head.namespace or ""
    if isinstance(namespace, str):
        namespace = Namespace(namespace)
    tool.function.pop("namespace", None)
    name = _unqualified(head.name, namespace.name, field)
    return Tool(
        name,
        jsontext.dumps(tool.function),
        "function",
        namespace.name,
        namespace.description or "",
        strict=bool(head.strict),
    )


def _unqualified(name: str, namespace: str, field: str) -> str:
    name = name.removeprefix(f"{namespace}::") if namespace else name
    if namespace and "::" in name:
        raise BadRequestError("the name and the namespace disagree", field)
    return name


def _read_choice(choice: Literal["none", "auto", "required"] | NamedChoice | AllowedChoice | None) -> ToolChoice:
    if isinstance(choice, NamedChoice):
        return ToolChoice("required", (ToolRef(choice.function.name),))
    if isinstance(choice, AllowedChoice):
        return ToolChoice(
            choice.allowed_tools.mode, tuple(ToolRef(tool.function.name) for tool in choice.allowed_tools.tools)
        )
    return ToolChoice(choice or "auto")


def _read_format(format: ResponseFormat | None) -> OutputSchema | None:
    if format is None:
        return None
    schema = format.json_schema.schema if format.json_schema else None
    return fields.OutputFormat(format.type, schema).read("response_format.json_schema")
