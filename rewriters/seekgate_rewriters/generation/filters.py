"""Decides which of a segment's events reach the client, and where the segment ends."""

from typing import Literal

from seekgate_rewriters.constraints.strict import StrictTool
from seekgate_rewriters.generation.step import Halt, Purpose, Step
from seekgate_rewriters.generation.stops import StopStrings
from seekgate_rewriters.prompt.plan import Plan
from seekgate_rewriters.types.events import Arguments, CallEnd, CallStart, Event, Text

# A lead-in is prose that may come before a call. It is dropped, since it would not fit the answer's format.
TextRule = Literal["pass", "drop", "halt", "lead_in"]

# What becomes of text before a segment's first call. Any other text passes, unless the answer has a format.
_TEXT_BEFORE_CALL: dict[Purpose, TextRule] = {
    "reasoning": "halt",
    "forced_call": "halt",
    "rewritten_call": "drop",
    "constrained_answer": "pass",
}
_MAX_LEAD_IN = 1000
_STARTS_OF_JSON = ("{", "[", "```json")


class _CheckedArguments:
    """A strict call's arguments so far. The last brace is held back, so that they never look whole unchecked."""

    def __init__(self, tool: StrictTool) -> None:
        self.tool = tool
        self.pieces: list[str] = []
        self.held = ""

    def feed(self, piece: str) -> str:
        self.pieces.append(piece)
        text = self.held + piece
        self.held = "}" if text.endswith("}") else ""
        return text.removesuffix("}")


class EventFilter:
    """Applies the request's tool choice, stop strings and strict schemas, and the step's rule for text."""

    def __init__(self, plan: Plan, step: Step) -> None:
        self.halt: Halt | None = None
        self.dropped_call = False
        """The model called a tool that the request does not allow."""
        self.strict_tool: StrictTool | None = None
        """The tool at whose call the segment halted, to get a grammar or because the arguments did not fit."""
        self.stops = StopStrings(plan.request.stop) if plan.request.stop else None
        self._plan = plan
        self._step = step
        self._usual_text_rule: TextRule = "lead_in" if plan.request.answer_constraint else "pass"
        self._text_rule = _TEXT_BEFORE_CALL.get(step.purpose, self._usual_text_rule)
        self._lead_in = ""
        self._has_called = False
        self._is_in_call = False
        """Inside a call that goes to the client."""
        self._checked: _CheckedArguments | None = None

    def apply(self, events: list[Event]) -> list[Event]:
        passed: list[Event] = []
        for event in events:
            if self.halt:
                break
            if type(event) is Text:
                passed += self._on_text(event)
            elif type(event) is Arguments:
                passed += self._on_arguments(event)
            elif type(event) is CallEnd:
                passed += self._on_call_end(event)
            elif type(event) is CallStart:
                passed += self.release()
                passed += self._on_call_start(event)
            else:
                passed += self.release()
                passed.append(event)
        return passed

    def release(self) -> list[Event]:
        """The text that was held back as the possible start of a stop string."""
        return [Text(self.stops.release())] if self.stops and self.stops.held else []

    def _on_text(self, event: Text) -> list[Event]:
        if self._text_rule != "pass":
            if self._text_rule == "halt" or (self._text_rule == "lead_in" and self._begins_answer(event.text)):
                self.halt = "text"
            return []
        if self.stops is None:
            return [event]
        text = self.stops.feed(event.text)
        if self.stops.matched is not None:
            self.halt = "stop_string"
        return [Text(text)] if text else []

    def _begins_answer(self, text: str) -> bool:
        """Whether the prose so far is JSON, or too long to lead up to a call."""
        self._lead_in = (self._lead_in + text).lstrip()
        # A token is about four characters, so this leaves most of a small `max_tokens` for the answer.
        longest = min(_MAX_LEAD_IN, self._step.max_tokens)
        return self._lead_in.startswith(_STARTS_OF_JSON) or len(self._lead_in) > longest

    def _on_call_start(self, call: CallStart) -> list[Event]:
        request = self._plan.request
        tool = self._plan.tools.get(self._plan.renderer.qualify(call.namespace, call.name))
        if self._has_called and not request.parallel_calls:
            self.halt = "call"
            return []
        if request.tool_choice.names and tool is None:
            self.dropped_call = True
            if self._step.purpose == "forced_call" and not self._has_called:
                self.halt = "call"
            return []
        strict_tool = self._step.strict_tools.get(tool) if tool else None
        if strict_tool and self._needs_grammar(strict_tool):
            self.halt = "strict_call"
            self.strict_tool = strict_tool
            return []
        self._checked = _CheckedArguments(strict_tool) if strict_tool else None
        self._has_called = True
        self._is_in_call = True
        self._text_rule = self._usual_text_rule
        return [call]

    def _needs_grammar(self, tool: StrictTool) -> bool:
        is_under_grammar = self._step.purpose == "strict_call" and not self._has_called
        return self._step.trusts_grammars and not is_under_grammar and tool.constraint is not None

    def _on_arguments(self, event: Arguments) -> list[Event]:
        if not self._is_in_call:
            return []
        if self._checked is None:
            return [event]
        text = self._checked.feed(event.text)
        return [Arguments(text)] if text else []

    def _on_call_end(self, end: CallEnd) -> list[Event]:
        if not self._is_in_call:
            return []
        self._is_in_call = False
        checked = self._checked
        if checked is None:
            return [end]
        if end.outcome != "cut_off" and not checked.tool.accepts("".join(checked.pieces)):
            self.halt = "misfit"
            self.strict_tool = checked.tool
            return [CallEnd("cut_off", end.repairs)]
        return [Arguments(checked.held), end] if checked.held else [end]
