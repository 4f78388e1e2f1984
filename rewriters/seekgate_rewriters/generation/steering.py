"""The dialect's parser, for a segment that is prefilled, filtered or ended by a stop of ours."""

from collections.abc import Iterable

from seekgate_rewriters import jsontext
from seekgate_rewriters.constraints.markup import JsonArguments
from seekgate_rewriters.generation.filters import EventFilter
from seekgate_rewriters.generation.guard import GrammarGuard
from seekgate_rewriters.generation.step import Halt, Step
from seekgate_rewriters.parsing.parser import Parser
from seekgate_rewriters.prompt.plan import Plan
from seekgate_rewriters.types.events import Event
from seekgate_rewriters.types.marker import Marker


def needs_steering(plan: Plan, step: Step) -> bool:
    request = plan.request
    limits_calls = request.tool_choice.names or not request.parallel_calls or step.strict_tools
    return bool(step.purpose != "answer" or request.stop or limits_calls)


class SteeredParser:
    """Is fed and finished as a `Parser` is, and gives only the events that may go to the client."""

    def __init__(self, parser: Parser, plan: Plan, step: Step) -> None:
        self.halt: Halt | None = None
        self.filter = EventFilter(plan, step)
        self.ended_with_arguments = False
        """The grammar ended the output with a call's JSON, so the model has had no chance to go on."""
        self._parser = parser
        self._dialect = plan.dialect
        self._purpose = step.purpose
        self._guard = GrammarGuard(plan.dialect) if step.purpose == "strict_call" else None
        prefilled = [event for piece in step.prefill for event in parser.feed(piece)]
        # The prefill after a call is that call, which has been sent.
        self._prefilled = [] if step.purpose == "after_call" else prefilled

    @property
    def held_length(self) -> int:
        stops = self.filter.stops
        return self._parser.held_length + (len(stops.held) if stops else 0)

    def feed(self, piece: str) -> list[Event]:
        if self.halt:
            return []
        if self._guard:
            return self._feed_guarded(piece, self._guard)
        return self._admit(self._parser.feed(piece))

    def supply_ending(self, output: str) -> list[Event]:
        """Reads the markup that the model would have written next, if our stop or grammar ended `output`."""
        dialect = self._dialect
        if self._purpose == "reasoning" and not output.endswith((dialect.reasoning_stop, *dialect.end_tokens)):
            return self._read([Marker(dialect.reasoning_stop)])
        if self._guard and self._guard.has_begun and isinstance(dialect.arguments, JsonArguments):
            self.ended_with_arguments = jsontext.is_json(output)
        return self._read(dialect.close_call()) if self.ended_with_arguments else []

    def finish(self, cut_short: bool) -> list[Event]:
        if self._guard and not (self._guard.has_begun or cut_short):
            self.halt = "ignored_grammar"
            return []
        return self._admit(self._parser.finish(cut_short)) + self.filter.release()

    def _feed_guarded(self, piece: str, guard: GrammarGuard) -> list[Event]:
        pieces = guard.feed(piece)
        events = self._read(pieces) if pieces else []
        if guard.halt == "padding":
            events += self.finish(cut_short=True)
        self.halt = self.halt or guard.halt
        return events

    def _read(self, pieces: Iterable[str]) -> list[Event]:
        return self._admit([event for piece in pieces for event in self._parser.feed(piece)])

    def _admit(self, events: list[Event]) -> list[Event]:
        if self._prefilled:
            events = self._prefilled + events
            self._prefilled = []
        events = self.filter.apply(events)
        self.halt = self.filter.halt
        return events
