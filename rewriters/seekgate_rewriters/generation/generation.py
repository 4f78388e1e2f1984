"""Continuation: one answer from as many engine requests as it takes.

Most answers take one. When the reasoning has a budget, or the answer must be a call or fit a schema, the first request
ends with the reasoning, and the next continues from there with a prefill or the engine's grammar. That works on every
engine, whether or not it knows about reasoning.
"""

from collections.abc import Generator, Iterator

from seekgate_rewriters import jsontext
from seekgate_rewriters.errors import ContextOverflowError, EngineError
from seekgate_rewriters.generation.segment import CallRecord, EventFilter, FilterAction, Segment
from seekgate_rewriters.generation.stops import StopStrings
from seekgate_rewriters.prompt.encode import EncodedPrompt
from seekgate_rewriters.prompt.plan import Plan
from seekgate_rewriters.types.constraint import JsonSchema
from seekgate_rewriters.types.conversation import OutputSchema
from seekgate_rewriters.types.engine import EngineRequest
from seekgate_rewriters.types.events import CallStart, Finish, Text, Usage

# Characters of prose that may come before a call when the answer has a schema.
_LEAD_IN = 1000


class _OutOfTokensError(Exception):
    """The answer needs another segment, and there is no room for one."""


class Generation:
    """One choice of a request. Run each of `segments()` to its end; after the last, `finish` says how it ended."""

    def __init__(self, plan: Plan, encoded: EncodedPrompt, choice: int = 0) -> None:
        if encoded.first.length >= encoded.context_length:
            raise ContextOverflowError(encoded.first.length, encoded.context_length)
        self.finish = Finish("length")
        self.started: list[Segment] = []
        """The segments so far."""
        self._plan, self._encoded = plan, encoded
        self._tail, self._start = plan.opening, plan.start
        self._options = dict(plan.options)
        if "seed" in self._options:
            self._options["seed"] ^= choice
        if plan.request.logprobs is not None:
            self._options["logprobs"] = plan.request.logprobs
        self._wants_call = False
        """The model began a call that could not be sent: inside budgeted reasoning, or to a forbidden tool."""
        self._draft = ""

    @property
    def usage(self) -> Usage:
        """The tokens so far. It can be read at any time."""
        encode, input_tokens = self._encoded.tokenizer.encode_output, self._encoded.first.length
        output = reasoning = 0
        for segment in self.started:
            written = segment.end.output_tokens
            if written is None:
                # The engine sends no usage for a request that is closed early.
                written = len(encode("".join(segment.output)))
            output += written
            reasoning += min(len(encode("".join(segment.reasoning))), written)
        return Usage(input_tokens, min(self.cached_tokens or 0, input_tokens), output, reasoning)

    @property
    def cached_tokens(self) -> int | None:
        """How much of the prompt the engine had cached, or None if it has not said."""
        return self.started[0].end.cached_tokens if self.started else None

    @property
    def reasoning(self) -> str:
        return "".join([piece for segment in self.started for piece in segment.reasoning])

    @property
    def calls(self) -> list[CallRecord]:
        return [call for segment in self.started for call in segment.calls]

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
        if not (last.cut_short or any(call.end.outcome == "cut_off" for call in last.calls)):
            self.finish = Finish("tool_calls" if last.calls else "stop", last.stop_string)

    def _reason(self) -> Generator[Segment, None, None]:
        budget = self._plan.thinking_budget
        reasoning = ""
        if budget != 0:
            segment = yield from self._run(
                [], budget, event_filter=self._end_with_reasoning, stop=self._plan.dialect.reasoning_stop
            )
            if segment.cut_short and segment.request.max_tokens != budget:
                raise _OutOfTokensError
            reasoning = "".join(segment.reasoning)
        self._tail, self._start = [*self._tail, reasoning, *self._plan.dialect.close_reasoning()], "content"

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
        reasoning = (
            ["".join(segment.reasoning), *self._plan.dialect.close_reasoning()] if self._start == "reasoning" else []
        )
        return [*reasoning, "".join(segment.text)]

    def _force_call(self) -> Generator[Segment, None, Segment]:
        renderer, dialect = self._plan.renderer, self._plan.dialect
        names = {renderer.qualify(tool.namespace, tool.name) for tool in self._plan.tools.values()}
        # If the model closes the block at once or names another tool, it gets more of the call written for it.
        for call in ([], dialect.open_call(names.pop() if len(names) == 1 else None)):
            segment = yield from self._run([*dialect.open_calls(), *call], event_filter=self._call_first)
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
        plan = self._plan
        tail = self._tail + prefill
        prompt = self._encoded.first if tail == plan.first_tail else self._encoded.ending_in(tail)
        room = self._encoded.context_length - prompt.length
        used = self.usage.output if self.started else 0
        room = min(room, limit or room, plan.max_tokens - used if plan.max_tokens else room)
        if room < 1:
            raise _OutOfTokensError
        # Under a grammar, markup can only be part of a JSON string.
        parser = plan.dialect.parser({} if schema else plan.tools, self._start)
        constraint = JsonSchema(schema.json) if schema else None
        request = EngineRequest(prompt, room, self._options, stop, constraint=constraint)
        stops = StopStrings(plan.request.stop) if plan.request.stop else None
        segment = Segment(request, parser, stops, prefill="".join(prefill), event_filter=event_filter)
        self.started.append(segment)
        yield segment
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
        if (
            request.tool_choice.names
            and self._plan.renderer.qualify(event.namespace, event.name) not in self._plan.tools
        ):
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
            _LEAD_IN, segment.request.max_tokens
        )
        return "halt" if is_answer else "drop"
