"""From a request to its prompt, with every choice that the request left open settled."""

from typing import Any

import msgspec

from seekgate_rewriters.families.dialect import OutputDialect
from seekgate_rewriters.families.profile import Profile
from seekgate_rewriters.families.renderer import Layout, Renderer, RenderUnit, render_all
from seekgate_rewriters.parsing.parser import Start
from seekgate_rewriters.prompt.normalise import NormalisedRequest
from seekgate_rewriters.types.conversation import Conversation, Image, Message, Tool
from seekgate_rewriters.types.request import Defaults, Request
from seekgate_rewriters.types.rewrite import Rewrite

# These are always sent, since each engine has defaults of its own.
_NEUTRAL_SAMPLING = {"temperature": 1.0, "top_p": 1.0}


class Plan(msgspec.Struct, kw_only=True):
    """A request with every open choice settled, and its prompt laid out."""

    request: Request
    renderer: Renderer
    conversation: Conversation
    units: list[RenderUnit]
    opening: list[str]
    """The pieces after the units: the turn's header, and any prefix of the answer."""
    start: Start
    images: tuple[Image, ...]
    """One for each image token in the prompt, in the same order."""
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
    def call_count(self) -> int:
        """How many calls the conversation holds already."""
        return sum(len(message.calls) for message in self.conversation.messages)

    @property
    def forces_call(self) -> bool:
        return self.request.tool_choice.mode == "required"

    @property
    def reasons_apart(self) -> bool:
        """Whether the reasoning needs an engine request of its own, because it is bounded or the answer is steered."""
        return self.start == "reasoning" and _steers(self.request, self.thinking_budget)

    @property
    def first_tail(self) -> list[str]:
        """What follows the units in the first engine request."""
        if self.forces_call and not self.reasons_apart:
            return [*self.opening, *self.dialect.open_calls()]
        return self.opening

    def pieces(self) -> list[str]:
        """The whole prompt of the first engine request."""
        return render_all(*self.units) + self.first_tail


class _Opening(msgspec.Struct, frozen=True):
    pieces: list[str]
    start: Start


def make_plan(request: Request, profile: Profile, defaults: Defaults) -> Plan:
    normalised = NormalisedRequest(request, profile)
    conversation = Conversation(
        messages=normalised.messages,
        tools=normalised.toolset.listed,
        schema=request.schema,
        thinking=resolve_thinking(request, profile, defaults),
        effort=request.effort or defaults.reasoning_effort,
        template_variables=request.template_variables,
    )
    layout = profile.renderer.lay_out(conversation)
    budget = defaults.thinking_budget if request.thinking_budget is None else request.thinking_budget
    opening = _open_turn(layout, profile.dialect, normalised.prefix, _steers(request, budget))
    return Plan(
        request=request,
        renderer=profile.renderer,
        conversation=conversation,
        units=layout.units,
        opening=opening.pieces,
        start=opening.start,
        images=normalised.images,
        tools=normalised.toolset.callable,
        thinking_budget=budget,
        max_tokens=request.max_tokens or defaults.max_tokens,
        options=_resolve_options(request, profile, defaults),
        rewrites=normalised.rewrites | layout.rewrites,
    )


def resolve_thinking(request: Request, profile: Profile, defaults: Defaults) -> bool | None:
    """Whether the model will think. None leaves that to its chat template."""
    if profile.thinking in ("never", "always"):
        return profile.thinking == "always"
    if request.thinking is not None:
        return request.thinking
    if request.silence_means_no_thinking and defaults.messages_thinking == "off":
        return False
    if defaults.thinking is not None:
        return defaults.thinking
    return None if profile.thinking == "unknown" else profile.thinking == "on"


def _resolve_options(request: Request, profile: Profile, defaults: Defaults) -> dict[str, Any]:
    options = _NEUTRAL_SAMPLING | profile.sampling
    if defaults.temperature is not None:
        options["temperature"] = defaults.temperature
    if defaults.top_p is not None:
        options["top_p"] = defaults.top_p
    return options | request.options


def _steers(request: Request, budget: int | None) -> bool:
    has_form = request.schema is not None or request.constraint is not None
    return has_form or request.tool_choice.mode == "required" or budget is not None


def _open_turn(layout: Layout, dialect: OutputDialect, prefix: Message | None, is_steered: bool) -> _Opening:
    reasoning = prefix.reasoning if prefix else ""
    answer = prefix.text if prefix else ""
    pieces = layout.opening
    if layout.start == "undecided" and (reasoning or (is_steered and not answer)):
        # Reasoning that is given, bounded or followed by a prefill cannot be left for the model to open.
        pieces = [*pieces, *dialect.open_reasoning()]
    elif layout.start != "reasoning":
        return _Opening([*pieces, answer], "mid_answer" if answer else "content")
    if not answer:
        return _Opening([*pieces, reasoning], "reasoning")
    return _Opening([*pieces, reasoning, *dialect.close_reasoning(), *dialect.open_answer(), answer], "mid_answer")
