"""The shape of a Chat Completions request."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Raw

from seekgate_rewriters.apis.shared import fields
from seekgate_rewriters.apis.shared.fields import AnyEffort, TokenCount, TokenLimit, ToolName
from seekgate_rewriters.apis.shared.openai import Parts
from seekgate_rewriters.apis.shared.output_formats import NULL
from seekgate_rewriters.types.conversation import Role


class Namespace(msgspec.Struct):
    """A group of tools."""

    name: ToolName
    description: str | None = None


class FunctionHead(msgspec.Struct):
    """The fields of a function that the proxy reads. The model is shown all of them, in the client's order."""

    name: ToolName
    description: str | None = None
    parameters: dict[str, Any] | None = None
    namespace: ToolName | Namespace | None = None
    strict: bool | None = None


class Grammar(msgspec.Struct, frozen=True):
    syntax: str = ""
    definition: str = ""


class InputFormat(msgspec.Struct, frozen=True):
    grammar: Grammar = Grammar()


class CustomTool(msgspec.Struct):
    name: ToolName
    description: str | None = None
    format: InputFormat | None = None


class ChatTool(msgspec.Struct):
    """A tool, with the field that its type names."""

    type: Literal["function", "custom"] = "function"
    function: dict[str, Any] | None = None
    custom: CustomTool | None = None
    namespace: ToolName | Namespace | None = None


class CalledFunction(msgspec.Struct):
    name: str
    arguments: Any = None
    namespace: str | None = None


class CalledCustomTool(msgspec.Struct):
    name: str
    input: str = ""


class ChatCall(msgspec.Struct):
    """An earlier call, to a function or to a custom tool."""

    function: CalledFunction | None = None
    custom: CalledCustomTool | None = None
    id: str | None = None
    namespace: str | None = None


class ChatMessage(msgspec.Struct):
    """A message. `function` is the role that results had before there were tools."""

    role: Role | Literal["function"]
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


class AllowedTool(msgspec.Struct):
    """A tool's name, under the field that its type names."""

    function: Named | None = None
    custom: Named | None = None


class AllowedTools(msgspec.Struct):
    mode: Literal["auto", "required"]
    tools: Annotated[list[AllowedTool], Meta(min_length=1)]


class ChosenTools(AllowedTool, kw_only=True):
    """A `tool_choice` that names one tool or several."""

    type: Literal["function", "custom", "allowed_tools"]
    allowed_tools: AllowedTools | None = None


class JsonSchema(msgspec.Struct):
    schema: Raw = NULL
    description: str | None = None


class ResponseFormat(msgspec.Struct):
    """The form that the answer must have."""

    type: Literal["text", "json_object", "json_schema"]
    json_schema: JsonSchema | None = None


class Reasoning(msgspec.Struct, frozen=True):
    """OpenRouter's field for the thinking switches."""

    enabled: bool | None = None
    effort: AnyEffort | None = None
    max_tokens: TokenCount | None = None


class StreamOptions(msgspec.Struct):
    include_usage: bool | None = None


class ChatRequest(fields.CommonFields, kw_only=True):
    """The body, with each message left undecoded."""

    messages: fields.Items
    tool_choice: Literal["none", "auto", "required"] | ChosenTools | None = None
    parallel_tool_calls: bool | None = None
    response_format: ResponseFormat | None = None
    continue_final_message: bool | None = None
    add_generation_prompt: bool | None = None
    reasoning_effort: AnyEffort | None = None
    reasoning: Reasoning | None = None
    max_tokens: TokenLimit | None = None
    max_completion_tokens: TokenLimit | None = None
    stop: fields.StopString | fields.StopStrings | None = None
    n: fields.ChoiceCount | None = None
    logprobs: bool | None = None
    top_logprobs: fields.Alternatives | None = None
    stream_options: StreamOptions | None = None
