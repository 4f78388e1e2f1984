"""One engine request of a generation, and the reading of what comes back."""

from array import array

import msgspec

from seekgate_rewriters.generation.decoding import TokenDecoder, count_tokens_of
from seekgate_rewriters.generation.logprobs import ContentLogprobs, split_by_token
from seekgate_rewriters.generation.steering import SteeredParser
from seekgate_rewriters.generation.step import Halt, Step
from seekgate_rewriters.parsing.parser import Parser
from seekgate_rewriters.prompt.plan import Plan
from seekgate_rewriters.prompt.tokenizer import Tokenizer
from seekgate_rewriters.types.engine import EngineEnd, EngineOutput, EngineRequest
from seekgate_rewriters.types.events import Arguments, CallEnd, CallStart, Event, Logprob, Reasoning, Text

_NOT_ENDED = EngineEnd()
# A halt is found by parsing the output again, its last read in strides of this many characters or ids, then singly.
_SEARCH_STRIDES = (512, 1)


class CallRecord(msgspec.Struct, frozen=True):
    """A call that went to the client."""

    start: CallStart
    end: CallEnd
    arguments: str


class TokenCounts(msgspec.Struct, frozen=True, gc=False):
    """What one segment is charged. `output` includes `reasoning`."""

    output: int
    reasoning: int


class Segment:
    """Send `request` to the engine, `feed` its output until it ends or the segment has `halted`, then call `finish`."""

    def __init__(self, request: EngineRequest, step: Step, plan: Plan, tokenizer: Tokenizer) -> None:
        self.request = request
        self.step = step
        self.halted = False
        """The rest of the engine's output is not wanted."""
        self.halt: Halt | None = None
        """Why the end of the output was left out, be it while the engine was writing or once it had finished."""
        self.cached_tokens: int | None = None
        self.end = _NOT_ENDED
        self.ids = array("I")
        """The model's tokens, if the engine sent them."""
        self.calls: list[CallRecord] = []
        self.steered: SteeredParser | None = None
        """What the filters found, if the segment has any."""
        self._plan = plan
        self._tokenizer = tokenizer
        # The parser is made at the first output, which shows whether the engine sends text or ids.
        self._parser: Parser | SteeredParser | None = None
        self._decoder: TokenDecoder | None = None
        self._logprobs: ContentLogprobs | None = None
        # Text is kept as UTF-8, since a string for each token would take twenty times the memory.
        self._output = bytearray()
        self._reasoning = bytearray()
        self._text = bytearray()
        self._arguments = bytearray()
        self._open_call: CallStart | None = None
        self._halting_read_length = 0

    @property
    def output(self) -> str:
        """The model's text, unparsed."""
        return self._output.decode()

    @property
    def output_bytes(self) -> int:
        """The size of `output`, without the cost of making it."""
        return len(self._output)

    @property
    def reasoning(self) -> str:
        return self._reasoning.decode()

    @property
    def text(self) -> str:
        """The answer's text that went to the client."""
        return self._text.decode()

    @property
    def dropped_call(self) -> bool:
        """The model called a tool that the request does not allow."""
        return self.steered is not None and self.steered.filter.dropped_call

    @property
    def constraint_was_ignored(self) -> bool:
        """A strict call did not fit the grammar that was sent for it."""
        if self.step.purpose != "strict_call":
            return False
        return self.halt == "ignored_grammar" or (self.halt == "misfit" and len(self.calls) == 1)

    def counts(self) -> TokenCounts:
        """The tokens so far."""
        # The engine sends no usage for a request that is closed early.
        output = self.end.output_tokens
        if output is None or self.halted:
            output = self._count_output()
        return TokenCounts(output, min(self._count_reasoning(), output) if self._reasoning else 0)

    def feed(self, output: EngineOutput) -> list[Event]:
        if self.halted:
            return []
        parser = self._parser
        if parser is None:
            if output.ids is None and not (output.text or output.logprobs):
                return []
            parser = self._begin(has_ids=output.ids is not None)
        if output.logprobs:
            return self._feed_each_token(parser, output, output.logprobs)
        if output.ids and self._decoder:
            self.ids.extend(output.ids)
            events = []
            for piece in self._decoder.decode(output.ids):
                self._output += piece.encode()
                events += parser.feed(piece)
        else:
            self._output += output.text.encode()
            events = parser.feed(output.text)
        self._record(events)
        if self.steered is not None and self.steered.halt:
            self.halted = True
            self.halt = self.steered.halt
            self._halting_read_length = len(output.ids or output.text)
        return events

    def finish(self, end: EngineEnd) -> list[Event]:
        self.end = end
        # Whether a halted request's last usage is seen depends on how the reads fall.
        self.cached_tokens = end.early_cached_tokens if self.halted else end.cached_tokens
        if self.halted:
            return []
        parser = self._parser or self._begin(has_ids=False)
        events: list[Event] = []
        if self.steered and not end.cut_short:
            events += self.steered.supply_ending(self.output)
        events += parser.finish(end.cut_short)
        if self.steered:
            self.halt = self.steered.halt
        if not events:
            return events
        self._record(events)
        return self._logprobs.attach(events, held_length=0) if self._logprobs else events

    def _begin(self, has_ids: bool) -> Parser | SteeredParser:
        dialect = self._plan.dialect
        control_tokens: frozenset[str] = frozenset()
        if has_ids:
            self._decoder = TokenDecoder(self._tokenizer, dialect)
            control_tokens = frozenset(self._decoder.markers.values())
        parser = dialect.parser(self._plan.tools, self.step.start, control_tokens)
        if self.request.may_be_halted:
            self.steered = SteeredParser(parser, self._plan, self.step)
        self._parser = self.steered or parser
        return self._parser

    def _feed_each_token(
        self, parser: Parser | SteeredParser, output: EngineOutput, tokens: list[Logprob]
    ) -> list[Event]:
        if self._logprobs is None:
            self._logprobs = ContentLogprobs()
        logprobs = self._logprobs
        shares = [""] * len(tokens) if output.ids else split_by_token(output.text, tokens)
        events: list[Event] = []
        for index, token in enumerate(tokens):
            length_before = len(self._output)
            new_events = self.feed(EngineOutput(shares[index], output.ids and output.ids[index : index + 1]))
            logprobs.add(self._output[length_before:].decode(), token)
            events += logprobs.attach(new_events, parser.held_length)
            if self.halted:
                break
        return events

    def _record(self, events: list[Event]) -> None:
        for event in events:
            if type(event) is Reasoning:
                self._reasoning += event.text.encode()
            elif type(event) is Text:
                self._text += event.text.encode()
            elif type(event) is Arguments:
                self._arguments += event.text.encode()
            elif type(event) is CallStart:
                self._open_call = event
                self._arguments.clear()
            elif type(event) is CallEnd and self._open_call:
                self.calls.append(CallRecord(self._open_call, event, self._arguments.decode()))

    def _count_output(self) -> int:
        written = self.ids.tolist() or self.output
        if self.halted:
            written = written[: self._length_at_halt(written)]
        return len(self._tokenizer.encode_output(written) if isinstance(written, str) else written)

    def _length_at_halt(self, written: str | list[int]) -> int:
        """How much of the output it took to halt. What the last read held beyond that is a matter of chance."""
        position = len(written) - self._halting_read_length
        for stride in _SEARCH_STRIDES:
            if stride >= self._halting_read_length:
                continue
            replay = Segment(self.request, self.step, self._plan, self._tokenizer)
            replay.feed(_as_output(written[:position]))
            while position < len(written):
                replay.feed(_as_output(written[position : position + stride]))
                if replay.halted:
                    break
                position += stride
        return position + 1

    def _count_reasoning(self) -> int:
        reasoning = self._reasoning.decode()
        exact = count_tokens_of(reasoning, self.ids, self._tokenizer) if self.ids else None
        return exact or len(self._tokenizer.encode_output(reasoning))


def _as_output(written: str | list[int]) -> EngineOutput:
    return EngineOutput(written) if isinstance(written, str) else EngineOutput(ids=written)
