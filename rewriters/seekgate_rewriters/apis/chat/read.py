"""A Chat Completions request as a `Request`."""

from typing import Literal

import msgspec

from seekgate_rewriters import jsontext
from seekgate_rewriters.apis.chat import schema
from seekgate_rewriters.apis.shared import fields
from seekgate_rewriters.apis.shared.cached_parts import CachedPartReader
from seekgate_rewriters.apis.shared.content import has_attachment
from seekgate_rewriters.apis.shared.decoder import RequestDecoder
from seekgate_rewriters.apis.shared.openai import read_content, read_reasoning
from seekgate_rewriters.apis.shared.output_formats import OutputFormat
from seekgate_rewriters.apis.shared.tools import arguments_text, custom_arguments_text, custom_tool
from seekgate_rewriters.cache import Cache
from seekgate_rewriters.errors import BadRequestError
from seekgate_rewriters.types.conversation import Message, OutputSchema, Tool, ToolCall
from seekgate_rewriters.types.request import Request, ToolChoice, ToolRef

_REFUSED = {
    "functions": "the deprecated functions are not supported; use tools",
    "audio": "this model writes text only",
    "web_search_options": "web search is not available",
    "documents": "put documents in a message",
    "echo": "the prompt is not echoed; see /v1/chat/completions/render",
}
_REQUIRED = "this field is required"


class _ReadMessage(msgspec.Struct, gc=False):
    message: Message
    is_prefix: bool


_REQUEST = RequestDecoder(schema.ChatRequest, _REFUSED)
_MESSAGE = msgspec.json.Decoder(schema.ChatMessage)
_TOOLS = msgspec.json.Decoder(list[schema.ChatTool] | None)


def read(data: bytes, cache: Cache) -> Request:
    body = _REQUEST.decode(data)
    parts = CachedPartReader(cache, body.cache_salt)
    entries = parts.each("messages[{}]", body.messages, _read_message, lambda entry: has_attachment(entry.message))
    continues = bool(body.continue_final_message or entries[-1].is_prefix)
    if body.add_generation_prompt is False and not continues:
        raise BadRequestError("a turn is always opened, unless continue_final_message is set", "add_generation_prompt")
    reasoning = body.reasoning or schema.Reasoning()
    variables = body.template_variables()
    switches = fields.template_switches(variables)
    effort = body.reasoning_effort or reasoning.effort or switches.reasoning_effort
    budget = body.thinking_budget()
    output_schema = _read_format(body.response_format) if body.response_format else None
    return Request(
        messages=[entry.message for entry in entries],
        model=body.model or "",
        tools=parts.one("tools", body.tools, _read_tools),
        tool_choice=_read_choice(body.tool_choice),
        parallel_calls=body.parallel_tool_calls is not False,
        schema=output_schema,
        constraint=body.constraint(output_schema),
        continues=continues,
        thinking=body.thinks(switches, effort, reasoning.enabled),
        effort=fields.effort_level(effort),
        thinking_budget=reasoning.max_tokens if budget is None else budget,
        template_variables=variables,
        max_tokens=body.max_completion_tokens or body.max_tokens,
        stop=fields.stop_strings(body.stop),
        options=body.engine_options(),
        choices=body.n or 1,
        logprobs=(body.top_logprobs or 0) if body.logprobs else None,
        stream=bool(body.stream),
        store=body.store is not False,
        include_usage=bool(body.stream_options and body.stream_options.include_usage),
    )


def _read_message(data: bytes) -> _ReadMessage:
    given = jsontext.read_part(_MESSAGE, data)
    calls = given.tool_calls or ([schema.ChatCall(given.function_call)] if given.function_call else ())
    if calls and given.role != "assistant":
        raise BadRequestError("only an assistant message can hold calls", "tool_calls")
    content = given.content or given.refusal
    message = Message(
        role="tool" if given.role == "function" else given.role,
        content=content if isinstance(content, str) else read_content(content).value,
        reasoning=given.reasoning_content or given.reasoning or read_reasoning(content),
        calls=tuple([_read_call(call, at) for at, call in enumerate(calls)]),
        call_id=given.tool_call_id or "",
        tools=_convert_tools(given.tools, "tools"),
    )
    return _ReadMessage(message, bool(given.prefix))


def _read_call(call: schema.ChatCall, index: int) -> ToolCall:
    if call.custom:
        return ToolCall(call.id or "", call.custom.name, custom_arguments_text(call.custom.input))
    if call.function is None:
        raise BadRequestError(_REQUIRED, f"tool_calls[{index}].function")
    namespace = call.namespace or call.function.namespace or ""
    name = _unqualified(call.function.name, namespace, "tool_calls")
    return ToolCall(call.id or "", name, arguments_text(call.function.arguments), namespace)


def _read_tools(data: bytes) -> tuple[Tool, ...]:
    return _convert_tools(jsontext.read_part(_TOOLS, data), "")


def _convert_tools(tools: list[schema.ChatTool] | None, field: str) -> tuple[Tool, ...]:
    if not tools:
        return ()
    return tuple(_read_tool(tool, f"{field}[{at}].{tool.type}") for at, tool in enumerate(tools))


def _read_tool(tool: schema.ChatTool, field: str) -> Tool:
    if tool.type == "custom" and tool.custom:
        grammar = (tool.custom.format or schema.InputFormat()).grammar
        return custom_tool(tool.custom.name, tool.custom.description, grammar.syntax, grammar.definition)
    if tool.type == "custom" or tool.function is None:
        raise BadRequestError(_REQUIRED, field)
    head = jsontext.convert(tool.function, schema.FunctionHead, field)
    namespace = tool.namespace or head.namespace or ""
    if isinstance(namespace, str):
        namespace = schema.Namespace(namespace)
    function = {key: value for key, value in tool.function.items() if key != "namespace"}
    return Tool(
        name=_unqualified(head.name, namespace.name, field),
        definition=jsontext.dumps(function),
        namespace=namespace.name,
        namespace_description=namespace.description or "",
        strict=bool(head.strict),
    )


def _unqualified(name: str, namespace: str, field: str) -> str:
    name = name.removeprefix(f"{namespace}::") if namespace else name
    if namespace and "::" in name:
        raise BadRequestError("the name and the namespace disagree", field)
    return name


def _read_choice(choice: Literal["none", "auto", "required"] | schema.ChosenTools | None) -> ToolChoice:
    if not isinstance(choice, schema.ChosenTools):
        return ToolChoice(choice or "auto")
    if choice.type != "allowed_tools":
        return ToolChoice("required", (_read_name(choice),))
    if choice.allowed_tools is None:
        raise BadRequestError(_REQUIRED, "tool_choice.allowed_tools")
    return ToolChoice(choice.allowed_tools.mode, tuple(map(_read_name, choice.allowed_tools.tools)))


def _read_name(tool: schema.AllowedTool) -> ToolRef:
    named = tool.function or tool.custom
    if named is None:
        raise BadRequestError("a chosen tool needs function.name or custom.name", "tool_choice")
    return ToolRef(named.name)


def _read_format(given: schema.ResponseFormat) -> OutputSchema | None:
    details = given.json_schema or schema.JsonSchema()
    return OutputFormat(given.type, details.schema, details.description).read("response_format.json_schema")
