"""The body of a Responses request."""

from typing import Annotated, Literal

import msgspec

from seekgate_rewriters.apis.responses.tools import SEARCH_TOOL
from seekgate_rewriters.apis.shared import fields
from seekgate_rewriters.apis.shared.output_formats import OutputFormat

Summary = Literal["auto", "concise", "detailed"]


class ChosenTool(msgspec.Struct):
    """A `tool_choice` that names a tool, or lists those that are allowed."""

    type: Literal["function", "custom", "tool_search", "allowed_tools"]
    name: str = SEARCH_TOOL
    namespace: str | None = None
    mode: Literal["auto", "required"] = "auto"
    tools: list[ChosenTool] = []


AnyToolChoice = Literal["none", "auto", "required"] | ChosenTool | None


class TextFormat(OutputFormat):
    """An output format, with the fields that a response repeats."""

    name: str | None = None
    strict: bool | None = None


class TextOptions(msgspec.Struct):
    """The `text` field."""

    format: TextFormat | None = None


class ReasoningOptions(msgspec.Struct):
    """The `reasoning` field."""

    effort: fields.AnyEffort | None = None
    summary: Summary | Literal["none"] | None = None
    generate_summary: Summary | None = None

    @property
    def wanted_summary(self) -> Summary | None:
        return None if self.summary == "none" else self.summary or self.generate_summary


class ResponsesRequest(fields.CommonFields, kw_only=True):
    """A request, with its items and tools still unread."""

    input: str | Annotated[list[msgspec.Raw], msgspec.Meta(max_length=fields.MAX_MESSAGES)] | None = None
    instructions: str | None = None
    previous_response_id: str | None = None
    tool_choice: AnyToolChoice = None
    parallel_tool_calls: bool | None = None
    text: TextOptions | None = None
    reasoning: ReasoningOptions | None = None
    max_output_tokens: fields.TokenLimit | None = None
    stop: fields.StopString | fields.StopStrings | None = None
    continue_final_message: bool | None = None
    top_logprobs: fields.Alternatives | None = None
    include: list[str] | None = None
    metadata: dict[str, str] | None = None
    prompt_cache_key: str | None = None
    safety_identifier: str | None = None
