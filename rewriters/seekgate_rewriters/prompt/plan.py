"""From a request to its prompt, with every choice that the request left open settled."""

from dataclasses import dataclass
from typing import Any

from seekgate_rewriters.errors import BadRequestError
from seekgate_rewriters.families.dialect import OutputDialect
from seekgate_rewriters.families.profiles import Profile
from seekgate_rewriters.families.renderer import Block, Layout, Renderer, render
from seekgate_rewriters.parsing.parser import Start
from seekgate_rewriters.prompt.normalise import (
    Rewrite,
    announce_tools,
    leave_out_attachments,
    normalise,
    take_leading_tools,
    without_tools,
)
from seekgate_rewriters.prompt.tools import choose_tools
from seekgate_rewriters.types.conversation import Conversation, Message, Tool
from seekgate_rewriters.types.request import Defaults, Request


@dataclass(slots=True)
class Plan:
    """A request with every open choice settled, and its prompt laid out."""

    request: Request
    renderer: Renderer
    conversation: Conversation
    blocks: list[Block]
    opening: list[str]
    """The pieces after the blocks: the turn's header, and any prefix of the answer."""
    start: Start
    tools: dict[str, Tool]
    """The tools that may be called, under the names that the model may write."""
    thinking_budget: int | None
    max_tokens: int | None
    options: dict[str, Any]
    rewrites: set[Rewrite]

    @property
    def dialect(self) -> OutputDialect:
        return self.renderer.dialect

    @property
    def forces_call(self) -> bool:
        return self.request.tool_choice.mode == "required"

    @property
    def reasons_apart(self) -> bool:
        """Whether the reasoning needs an engine request of its own, because it is bounded or the answer is steered."""
        return self.start == "reasoning" and _steers(self.request, self.thinking_budget)

    @property
    def first_tail(self) -> list[str]:
        """What follows the blocks in the first engine request."""
        if self.forces_call and not self.reasons_apart:
            return [*self.opening, *self.dialect.open_calls()]
        return self.opening

    def pieces(self) -> list[str]:
        return [piece for block in self.blocks for piece in render(block)] + self.first_tail


def make_plan(request: Request, profile: Profile, defaults: Defaults) -> Plan:
    format = profile.renderer
    rewrites: set[Rewrite] = {"hosted_tool_left_out"} if request.left_out_tools else set()
    messages, prefix = _split_prefix(request, leave_out_attachments(request.messages, rewrites))
    messages, leading_tools = take_leading_tools(messages)
    loaded: list[Tool] = []
    for message in messages:
        if message.tools:
            loaded += message.tools
    listed, callable_tools = choose_tools(request.tools + leading_tools, loaded, request.tool_choice, format)
    # Beside other tools, a hosted one is left out. Alone, it is the point of the request.
    if request.left_out_tools and not callable_tools and request.tool_choice.mode != "none":
        raise BadRequestError(
            "tools that run on the provider's servers, such as web search, are not available", "tools"
        )
    if loaded and set(listed) >= set(callable_tools.values()):
        # The start of the prompt already lists all that may be called.
        messages = without_tools(messages)
    elif loaded:
        messages = announce_tools(messages, format, rewrites)
    conversation = Conversation(
        normalise(messages, format, bool(listed or request.schema), rewrites),
        listed,
        request.schema,
        _resolve_thinking(request, profile, defaults),
        request.effort or defaults.reasoning_effort,
        request.template_variables,
    )
    layout = format.lay_out(conversation)
    budget = defaults.thinking_budget if request.thinking_budget is None else request.thinking_budget
    opening, start = _open_turn(layout, format.dialect, prefix, _steers(request, budget))
    options = {"temperature": defaults.temperature, "top_p": defaults.top_p} | request.options
    max_tokens = request.max_tokens or defaults.max_tokens
    return Plan(
        request,
        format,
        conversation,
        layout.blocks,
        opening,
        start,
        callable_tools,
        budget,
        max_tokens,
        options,
        rewrites,
    )


def _steers(request: Request, budget: int | None) -> bool:
    return request.tool_choice.mode == "required" or request.schema is not None or budget is not None


def _resolve_thinking(request: Request, profile: Profile, defaults: Defaults) -> bool | None:
    if profile.thinking in ("never", "always"):
        return profile.thinking == "always"
    if request.thinking is None and request.silence_means_no_thinking and defaults.messages_thinking == "off":
        return False
    usual = None if profile.thinking == "unknown" else profile.thinking == "on"
    return next((switch for switch in (request.thinking, defaults.thinking) if switch is not None), usual)


def _split_prefix(request: Request, messages: list[Message]) -> tuple[list[Message], Message | None]:
    if not request.continues:
        return messages, None
    prefix = messages[-1]
    if prefix.role != "assistant" or prefix.calls:
        raise BadRequestError("only a last assistant message without tool calls can be continued", "messages")
    if request.schema and prefix.text:
        raise BadRequestError("an output format cannot be enforced on an answer that is already begun", "messages")
    return messages[:-1], prefix


def _open_turn(
    layout: Layout, dialect: OutputDialect, prefix: Message | None, steered: bool
) -> tuple[list[str], Start]:
    reasoning, text = (prefix.reasoning, prefix.text) if prefix else ("", "")
    opening = layout.opening
    if layout.start == "undecided" and (reasoning or (steered and not text)):
        opening = [*opening, *dialect.open_reasoning()]
    elif layout.start != "reasoning":
        return [*opening, text], "mid_answer" if text else "content"
    return (
        ([*opening, reasoning, *dialect.close_reasoning(), *dialect.open_answer(), text], "mid_answer")
        if text
        else ([*opening, reasoning], "reasoning")
    )
