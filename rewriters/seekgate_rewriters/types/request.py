"""What a client asked for, in no API's terms. None means that the request was silent."""

from typing import Any, Literal

import msgspec

from seekgate_rewriters.types.conversation import Effort, Message, OutputSchema, Tool


class ToolChoice(msgspec.Struct, frozen=True):
    mode: Literal["none", "auto", "required"] = "auto"
    names: tuple[tuple[str, str], ...] = ()
    """When not empty, the namespace and name of each tool that may be called."""


class Request(msgspec.Struct, kw_only=True):
    messages: list[Message]
    model: str = ""
    tools: tuple[Tool, ...] = ()
    tool_choice: ToolChoice = ToolChoice()
    parallel_calls: bool = True
    schema: OutputSchema | None = None
    continues: bool = False
    """The last message is the start of the answer."""
    thinking: bool | None = None
    effort: Effort | None = None
    thinking_budget: int | None = None
    template_variables: dict[str, Any] = {}
    max_tokens: int | None = None
    stop: tuple[str, ...] = ()
    options: dict[str, Any] = {}
    """Sampling and scheduling fields for the engine, under vLLM's names."""
    choices: int = 1
    logprobs: int | None = None
    """How many alternatives to report beside each token's own log probability."""
    stream: bool = False
    include_usage: bool = True
    left_out_tools: bool = False
    """The request offered tools that only a hosted API can run."""
    echo: dict[str, Any] = {}
    """Fields that the API repeats in its response."""


class Defaults(msgspec.Struct, frozen=True):
    """A model's answers to what a request leaves open."""

    thinking: bool | None = None
    reasoning_effort: Effort | None = None
    thinking_budget: int | None = None
    max_tokens: int | None = None
    temperature: float = 1.0
    top_p: float = 1.0
