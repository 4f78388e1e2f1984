"""Continuation: one answer from as many engine requests as it takes.

Most answers take one. When the reasoning has a budget, or the answer must be a call or fit a schema, the first request
ends with the reasoning, and the next continues from there with a prefill or the engine's grammar. That works on every
engine, whether or not it knows about reasoning.
"""

from collections.abc import Generator, Iterator

from seekgate_rewriters import jsontext
from seekgate_rewriters.errors import ContextOverflowError, EngineError
from seekgate_rewriters.generation.segment import EventFilter, FilterAction, Segment
from seekgate_rewriters.parsing.parser import Parser
from seekgate_rewriters.prompt.encode import EncodedPrompt
from seekgate_rewriters.prompt.plan import Plan
from seekgate_rewriters.types.conversation import OutputSchema
from seekgate_rewriters.types.events import CallOutcome, CallStart, Finish, Text, Usage
from seekgate_rewriters.types.marker import END_THINK

# Characters of prose that may come before a call when the answer has a schema.
_LEAD_IN = 1000


class _OutOfTokensError(Exception):
    """The answer needs another segment, and there is no room for one."""


class Generation:
    """Run each of `segments()` to its end. After the last, `finish`, `usage` and `calls` describe the answer."""

    def __init__(self, plan: Plan, encoded: EncodedPrompt) -> None:
        if encoded.first.length >= encoded.context_length:
            raise ContextOverflowError(encoded.first.length, encoded.context_length)
        self.finish = Finish("length")
        self.usage = Usage(encoded.first.length)
        self.calls: list[CallOutcome] = []
        self._plan, self._encoded = plan, encoded
        self._tail, self._start = plan.opening, plan.start
        self._is_first = True
        self._wants_call = False
        """The model began a call that could not be sent: inside budgeted reasoning, or to a forbidden tool."""
        self._draft = ""

    def segments(self) -> Iterator[Segment]:
        plan = self._plan
        try:
            if plan.reasons_apart:
                yield from self._reason()
            if plan.forces_call or self._wants_call:
                last = yield from self._force_call()
            elif plan.request.schema:
                last = yield from self._fit_schema()
            else:
                last = yield from self._answer_freely()
        except _OutOfTokensError:
            return
        self.calls = last.calls
        if not (last.cut_short or "cut_off" in last.calls):
            self.finish = Finish("tool_calls" if last.calls else "stop", last.parser.stop_string)

    def _reason(self) -> Generator[Segment, None, None]:
        budget = self._plan.thinking_budget
        reasoning = ""
        if budget != 0:
            segment = yield from self._run([], budget, event_filter=self._end_with_reasoning, stop=str(END_THINK))
            if segment.cut_short and segment.max_tokens != budget:
                raise _OutOfTokensError
            reasoning = "".join(segment.reasoning)
        self._tail, self._start = [*self._tail, reasoning, END_THINK], "content"

    def _answer_freely(self) -> Generator[Segment, None, Segment]:
        request = self._plan.request
        is_limited = request.tool_choice.names or not request.parallel_calls
        segment = yield from self._run([], event_filter=self._limit_calls if is_limited else None)
        if self._wants_call and not (segment.calls or segment.cut_short):
            self._tail = [*self._tail, *self._replay(segment)]
            self._start = "mid_answer"
            return (yield from self._force_call())
        return segment

    def _replay(self, segment: Segment) -> list[str]:
        reasoning = ["".join(segment.reasoning), END_THINK] if self._start == "reasoning" else []
        return [*reasoning, "".join(segment.text)]

    def _force_call(self) -> Generator[Segment, None, Segment]:
        format = self._plan.format
        names = {format.qualify(tool.namespace, tool.name) for tool in self._plan.tools.values()}
        # If the model closes the block at once or names another tool, it gets more of the call written for it.
        for call in ([], format.open_call(names.pop() if len(names) == 1 else None)):
            segment = yield from self._run([*format.open_calls(), *call], event_filter=self._call_first)
            if segment.calls or segment.cut_short:
                return segment
        raise EngineError("a tool call was required, but the model wrote none")

    def _fit_schema(self) -> Generator[Segment, None, Segment]:
        if self._plan.tools:
            # The grammar would rule calls out, so the model first gets the chance to make one.
            segment = yield from self._run([], event_filter=self._calls_only)
            if segment.calls:
                return segment
        segment = yield from self._run([], schema=self._plan.request.schema)
        if not (segment.cut_short or segment.halted or jsontext.is_json("".join(segment.text))):
            raise EngineError("the engine did not enforce the output format")
        return segment

    def _run(
        self,
        prefill: list[str],
        limit: int | None = None,
        *,
        event_filter: EventFilter | None = None,
        stop: str | None = None,
        schema: OutputSchema | None = None,
    ) -> Generator[Segment, None, Segment]:
        plan, encode, usage = self._plan, self._encoded.tokenizer.encode_output, self.usage
        tail = self._tail + prefill
        prompt = self._encoded.first if tail == plan.first_tail else self._encoded.ending_in(tail)
        room = self._encoded.context_length - prompt.length
        room = min(room, limit or room, plan.max_tokens - usage.output if plan.max_tokens else room)
        if room < 1:
            raise _OutOfTokensError
        # Under a grammar, markup can only be part of a JSON string.
        tools = {} if schema else plan.tools
        parser = Parser(plan.format.call_syntax, plan.format.end_of_turn, tools, self._start, plan.request.stop)
        segment = Segment(
            prompt, room, parser, prefill="".join(prefill), event_filter=event_filter, stop=stop, schema=schema
        )
        yield segment
        # The engine sends no usage for a request that is closed early.
        output = len(encode("".join(segment.output))) if segment.output_tokens is None else segment.output_tokens
        self.usage = Usage(
            usage.input,
            min(segment.cached_tokens, usage.input) if self._is_first else usage.cached,
            usage.output + output,
            usage.reasoning + min(len(encode("".join(segment.reasoning))), output),
        )
        self._is_first = False
        return segment

    def _end_with_reasoning(self, _: Segment, event: Text | CallStart) -> FilterAction:
        self._wants_call = type(event) is CallStart
        return "halt"

    def _limit_calls(self, segment: Segment, event: Text | CallStart) -> FilterAction:
        request = self._plan.request
        if type(event) is not CallStart:
            return "pass"
        if segment.calls and not request.parallel_calls:
            return "halt"
        if request.tool_choice.names and self._plan.format.qualify(event.namespace, event.name) not in self._plan.tools:
            self._wants_call = True
            return "drop"
        return "pass"

    def _call_first(self, segment: Segment, event: Text | CallStart) -> FilterAction:
        if type(event) is Text:
            return "halt" if self._plan.request.schema or not segment.calls else "pass"
        action = self._limit_calls(segment, event)
        return action if action == "pass" or segment.calls else "halt"

    def _calls_only(self, segment: Segment, event: Text | CallStart) -> FilterAction:
        """Text would not fit the schema. A little may lead up to a call; JSON, or more, is the start of the answer."""
        if type(event) is not Text:
            return self._limit_calls(segment, event)
        self._draft = (self._draft + event.text).lstrip()
        is_answer = self._draft.startswith(("{", "[", "```json")) or len(self._draft) > min(
            _LEAD_IN, segment.max_tokens
        )
        return "halt" if is_answer else "drop"
