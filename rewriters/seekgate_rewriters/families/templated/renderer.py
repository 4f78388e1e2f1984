"""The renderer of the `template` profile."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from seekgate_rewriters.errors import BadRequestError
from seekgate_rewriters.families.renderer import Layout, RenderUnit, unit
from seekgate_rewriters.families.templated.chat_template import ChatTemplate, Inputs, refuse_past
from seekgate_rewriters.families.templated.rules import Step
from seekgate_rewriters.families.templated.turns import CutPrompt, TurnCutter, find_first_question
from seekgate_rewriters.types.conversation import Conversation, Effort, Message
from seekgate_rewriters.types.request import Request
from seekgate_rewriters.types.rewrite import Rewrite

THINKING_SWITCHES = "thinking", "enable_thinking"
_EFFORT = "reasoning_effort"
_MAX_WHOLE_LENGTH = 10_000

# When the model opens its reasoning itself, unless the prompt has opened or closed it.
# "on" and "off": when thinking is switched on, which it is, or is not, if nobody says.
OwnReasoning = Literal["never", "always", "on", "off"]


@dataclass(frozen=True, eq=False, kw_only=True)
class TemplateRenderer(ChatTemplate):
    """Lays a conversation out with the checkpoint's own template."""

    variables: frozenset[str]
    """The names that the template reads and a request may set."""
    steps: tuple[Step, ...] = ()
    own_reasoning: OwnReasoning = "never"
    cut_token: str | None = None
    """A token that recurs in every turn. A whole rendering is cut before it, so that old turns' ids are cached."""
    strip_before: frozenset[str] = frozenset()
    new_turn_openings: Mapping[bool | None, str] | None = None
    """By the thinking switch. Only for a template that ends the turn after results whose calls came with text."""
    turns: TurnCutter | None = None
    """None if the template must run on the whole conversation."""

    def is_slow_for(self, request: Request) -> bool:
        messages = request.messages
        if self.turns is None or find_first_question(messages) is None:
            return True
        ends_in_answer = messages[-1].role == "assistant" and not request.continues
        return ends_in_answer or not self.variables.isdisjoint(request.template_variables.keys() - THINKING_SWITCHES)

    def work_of(self, stretch: RenderUnit) -> int:
        return self.turns.work_of(stretch) if self.turns else 0

    def lay_out(self, conversation: Conversation) -> Layout:
        rewrites: set[Rewrite] = set()
        for step in self.steps:
            changed = step.change(conversation, self)
            if changed is not conversation:
                rewrites.add(step.rewrite)
                conversation = changed
        if self.call_shape == "content" and any(message.calls for message in conversation.messages):
            rewrites.add("calls_as_text")
        effort = self._name_effort(conversation.effort)
        if effort != conversation.effort:
            rewrites.add("effort_mapped")

        variables = self._variables(conversation, effort)
        prompt = self.turns.cut(conversation, variables) if self.turns else None
        prompt = prompt or self._cut_whole(conversation, variables)
        opening = prompt.opening
        if self.new_turn_openings and _ends_in_results_after_text(conversation.messages):
            rewrites.add("turn_opened")
            closed = opening.removesuffix(self.dialect.prefills.open_reasoning)
            opening = closed + self.new_turn_openings[conversation.thinking]
        start = self._start(opening, conversation.thinking)
        return Layout(prompt.units, self.control_tokens.split(opening), start, frozenset(rewrites))

    def _name_effort(self, effort: Effort | None) -> Effort | str | None:
        if effort is None or not self.rules.efforts or _EFFORT not in self.variables:
            return effort
        if isinstance(effort, int):
            names = ", ".join(dict.fromkeys(self.rules.efforts.values()))
            raise BadRequestError(f"this checkpoint takes {names}, not a number", _EFFORT)
        return self.rules.efforts[effort]

    def _variables(self, conversation: Conversation, effort: str | int | None) -> dict[str, Any]:
        settings = conversation.template_variables | dict.fromkeys(THINKING_SWITCHES, conversation.thinking)
        settings[_EFFORT] = effort
        return {
            name: self.control_tokens.guard_json(value)
            for name, value in settings.items()
            if name in self.variables and value is not None
        }

    def _cut_whole(self, conversation: Conversation, variables: dict[str, Any]) -> CutPrompt:
        refuse_past(_MAX_WHOLE_LENGTH, conversation.messages, "in this conversation")
        inputs = Inputs(variables=variables, now=datetime.now(), tools=conversation.tools, schema=conversation.schema)
        rendered = self.render(conversation.messages, inputs)
        opening = self.control_tokens.from_last_token(rendered)
        history = rendered.removesuffix(opening)
        if self.control_tokens.first_token(opening) in self.strip_before:
            history = history.rstrip()
            opening = rendered.removeprefix(history)
        stretches = self.control_tokens.cut_before(self.cut_token, history) if self.cut_token else [history]
        return CutPrompt([unit(self.control_tokens.split, stretch) for stretch in stretches], opening)

    def _start(self, opening: str, thinking: bool | None) -> Literal["reasoning", "content", "undecided"]:
        if self.dialect.opens_reasoning(opening):
            return "reasoning"
        if self.own_reasoning == "never" or opening.rstrip().endswith(self.dialect.reasoning_stop):
            return "content"
        switched_on = self.own_reasoning == "on" if thinking is None else thinking
        return "undecided" if switched_on or self.own_reasoning == "always" else "content"


def _ends_in_results_after_text(messages: list[Message]) -> bool:
    """Whether the last messages are results, and their calls came with text."""
    caller = next((message for message in reversed(messages) if message.role != "tool"), None)
    return bool(caller and caller.calls and caller.text.strip() and messages[-1].role == "tool")
