"""What a client asked for, in no API's terms. None means that the request was silent."""

from typing import Any, Literal

import msgspec

from seekgate_rewriters.types.constraint import Constraint, JsonSchema
from seekgate_rewriters.types.conversation import Effort, Message, OutputSchema, Tool


class ToolRef(msgspec.Struct, frozen=True):
    """A tool, as a choice names it."""

    name: str
    namespace: str = ""


class ToolChoice(msgspec.Struct, frozen=True):
    """Whether the model may or must call a tool, and which."""

    mode: Literal["none", "auto", "required"] = "auto"
    names: tuple[ToolRef, ...] = ()
    """When not empty, the only tools that may be called."""


class Request(msgspec.Struct, kw_only=True):
    """A request of any API."""

    messages: list[Message]
    model: str = ""
    tools: tuple[Tool, ...] = ()
    tool_choice: ToolChoice = ToolChoice()
    parallel_calls: bool = True
    schema: OutputSchema | None = None
    constraint: Constraint | None = None
    """Holds the answer as `schema` does, but the model is not told of it."""
    continues: bool = False
    """The last message is the start of the answer."""
    thinking: bool | None = None
    silence_means_no_thinking: bool = False
    """On this API, a client switches thinking off by not mentioning it."""
    effort: Effort | None = None
    thinking_budget: int | None = None
    template_variables: dict[str, Any] = {}
    max_tokens: int | None = None
    prefill_only: bool = False
    """The client only wants the engine to cache the prompt, so it gets none of the output."""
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
    store: bool = True
    """False: nothing of this request may be kept."""
    api_fields: Any = None
    """What only this API's writer and store need, in a type of that API's own."""

    @property
    def answer_constraint(self) -> Constraint | None:
        """What the engine's grammar must hold the answer's text to."""
        return JsonSchema(self.schema.json) if self.schema else self.constraint


class Defaults(msgspec.Struct, frozen=True):
    """A model's answers to what a request leaves open. None leaves it to the checkpoint."""

    thinking: bool | None = None
    reasoning_effort: Effort | None = None
    thinking_budget: int | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    messages_thinking: Literal["off", "model"] = "off"
    """What a Messages request without `thinking` gets: no thinking, or what the other APIs get."""
