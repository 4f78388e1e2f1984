"""One engine request of a generation: its prompt, and the parsing of what comes back."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from seekgate_rewriters.generation.stops import StopStrings
from seekgate_rewriters.parsing.parser import Parser
from seekgate_rewriters.types.engine import EngineEnd, EngineOutput, EngineRequest
from seekgate_rewriters.types.events import CallEnd, CallStart, Event, Logprob, Reasoning, Text

# What to do with a `Text` or a `CallStart`: send it on, leave it out (a call as a whole), or end the segment before it.
FilterAction = Literal["pass", "drop", "halt"]
EventFilter = Callable[["Segment", Text | CallStart], FilterAction]


class CallRecord(NamedTuple):
    """A call that went to the client."""

    start: CallStart
    end: CallEnd


class Segment:
    """Send `request` to the engine, `feed` its output until it ends or the segment has `halted`, then call `finish`."""

    def __init__(
        self,
        request: EngineRequest,
        parser: Parser,
        stops: StopStrings | None,
        *,
        prefill: str = "",
        event_filter: EventFilter | None = None,
    ) -> None:
        self.request = request
        self.parser = parser
        self.halted = False
        self.cut_short = False
        self.end = EngineEnd()
        self.output: list[str] = []
        """The model's text, unparsed."""
        self.reasoning: list[str] = []
        self.text: list[str] = []
        self.calls: list[CallRecord] = []
        self._stops = stops
        self._event_filter = event_filter
        self._dropping = False
        self._open_call = CallStart("")
        self._prefilled = parser.feed(prefill) if prefill else []
        self._unclaimed: list[Logprob] = []

    @property
    def stop_string(self) -> str | None:
        return self._stops.matched if self._stops else None

    def feed(self, output: EngineOutput) -> list[Event]:
        if output.logprobs is None:
            return self._feed_text(output.text)
        return self._feed_tokens(output.text, output.logprobs)

    def finish(self, end: EngineEnd) -> list[Event]:
        self.end = end
        if self.halted:
            return []
        self.cut_short = end.cut_short
        return self._attach_logprobs(self._admit(self.parser.finish(end.cut_short), is_last=True), settled=True)

    def _feed_text(self, text: str) -> list[Event]:
        if self.halted:
            return []
        self.output.append(text)
        return self._admit(self.parser.feed(text))

    def _feed_tokens(self, text: str, tokens: Sequence[Logprob]) -> list[Event]:
        """Puts each token's log probability on the text that it became."""
        if len(tokens) > 1 and "".join(token.token for token in tokens) == text:
            return [event for token in tokens for event in self._feed_tokens(token.token, [token])]
        self._unclaimed += tokens
        return self._attach_logprobs(self._feed_text(text), settled=bool(text))

    def _admit(self, events: list[Event], is_last: bool = False) -> list[Event]:
        if self._prefilled:
            events, self._prefilled = self._prefilled + events, []
        if self._stops:
            events = self._stops.apply(events, is_last)
        admitted: list[Event] = []
        for event in events:
            if type(event) is Reasoning:
                self.reasoning.append(event.text)
            elif type(event) is Text or type(event) is CallStart:
                action = self._event_filter(self, event) if self._event_filter else "pass"
                if action == "halt":
                    self.halted = True
                    return admitted
                self._dropping = action == "drop"
                if self._dropping:
                    continue
                if type(event) is Text:
                    self.text.append(event.text)
                elif type(event) is CallStart:
                    self._open_call = event
            elif self._dropping:
                continue
            elif type(event) is CallEnd:
                self.calls.append(CallRecord(self._open_call, event))
            admitted.append(event)
        self.halted = self.stop_string is not None
        return admitted

    def _attach_logprobs(self, events: list[Event], settled: bool) -> list[Event]:
        for at, event in enumerate(events):
            if type(event) is Text and self._unclaimed:
                events[at] = Text(event.text, tuple(self._unclaimed))
                self._unclaimed.clear()
        # Tokens that are neither text nor held back were reasoning or markup.
        if settled and (events or not (self.parser.holds_text or (self._stops and self._stops.held))):
            self._unclaimed.clear()
        return events
