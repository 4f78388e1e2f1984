"""One engine request of a generation: its prompt, and the parsing of what comes back."""

from collections.abc import Callable, Sequence
from typing import Literal

from seekgate_rewriters.parsing.parser import Parser
from seekgate_rewriters.prompt.encode import Prompt
from seekgate_rewriters.types.conversation import OutputSchema
from seekgate_rewriters.types.events import CallEnd, CallOutcome, CallStart, Event, Logprob, Reasoning, Text

# What to do with a `Text` or a `CallStart`: send it on, leave it out (a call as a whole), or end the segment before it.
FilterAction = Literal["pass", "drop", "halt"]
EventFilter = Callable[["Segment", Text | CallStart], FilterAction]


class Segment:
    """Send `prompt` to the engine, `feed` the text until it ends or the segment has `halted`, then call `finish`."""

    def __init__(
        self,
        prompt: Prompt,
        max_tokens: int,
        parser: Parser,
        *,
        prefill: str = "",
        event_filter: EventFilter | None = None,
        stop: str | None = None,
        schema: OutputSchema | None = None,
    ) -> None:
        self.prompt, self.max_tokens, self.stop, self.schema = prompt, max_tokens, stop, schema
        self.parser = parser
        self.halted = self.cut_short = False
        self.output_tokens: int | None = None
        self.cached_tokens = 0
        self.output: list[str] = []
        self.reasoning: list[str] = []
        self.text: list[str] = []
        self.calls: list[CallOutcome] = []
        self._event_filter = event_filter
        self._dropping = False
        self._prefilled = parser.feed(prefill) if prefill else []
        self._unclaimed: list[Logprob] = []

    def feed(self, text: str) -> list[Event]:
        if self.halted:
            return []
        self.output.append(text)
        return self._admit(self.parser.feed(text))

    def feed_tokens(self, text: str, tokens: Sequence[Logprob]) -> list[Event]:
        """As `feed`, with each token's log probability put on the text that it became."""
        if len(tokens) > 1 and "".join(token.token for token in tokens) == text:
            return [event for token in tokens for event in self.feed_tokens(token.token, [token])]
        self._unclaimed += tokens
        return self._attach_logprobs(self.feed(text), settled=bool(text))

    def finish(self, cut_short: bool, output_tokens: int | None, cached_tokens: int) -> list[Event]:
        self.output_tokens, self.cached_tokens = output_tokens, cached_tokens
        if self.halted:
            return []
        self.cut_short = cut_short
        return self._attach_logprobs(self._admit(self.parser.finish(cut_short)), settled=True)

    def _admit(self, events: list[Event]) -> list[Event]:
        if self._prefilled:
            events, self._prefilled = self._prefilled + events, []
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
            elif self._dropping:
                continue
            elif type(event) is CallEnd:
                self.calls.append(event.outcome)
            admitted.append(event)
        self.halted = self.parser.stop_string is not None
        return admitted

    def _attach_logprobs(self, events: list[Event], settled: bool) -> list[Event]:
        for at, event in enumerate(events):
            if type(event) is Text and self._unclaimed:
                events[at] = Text(event.text, tuple(self._unclaimed))
                self._unclaimed.clear()
        # Tokens that are neither text nor held back were reasoning or markup.
        if settled and (events or not self.parser.holds_text):
            self._unclaimed.clear()
        return events
