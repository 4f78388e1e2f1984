"""Continuation: one answer from as many engine requests as it takes.

Most answers take one. When the reasoning has a budget, or the answer must be a call or fit a format, the first request
ends with the reasoning, and the next continues from there with a prefill or the engine's grammar. A call to a strict
tool is halted at its name and continued in the same way. That works on every engine, whatever it knows of reasoning.
"""

from collections.abc import Generator, Iterator, Sequence

from seekgate_rewriters import jsontext
from seekgate_rewriters.constraints.strict import StrictTool, compile_strict_tools
from seekgate_rewriters.errors import BadRequestError, ContextOverflowError, EngineError
from seekgate_rewriters.generation.prompts import AnswerSoFar, with_own_tokens
from seekgate_rewriters.generation.segment import CallRecord, Segment, TokenCounts
from seekgate_rewriters.generation.steering import needs_steering
from seekgate_rewriters.generation.step import Purpose, Step
from seekgate_rewriters.parsing.parser import Start
from seekgate_rewriters.prompt.encode import EncodedPrompt
from seekgate_rewriters.prompt.plan import Plan
from seekgate_rewriters.types.constraint import Choice, Constraint, JsonSchema
from seekgate_rewriters.types.conversation import Tool
from seekgate_rewriters.types.engine import EngineRequest, Prompt
from seekgate_rewriters.types.events import Finish, Usage

# Yields each segment for the caller to run, and returns the last.
Segments = Generator[Segment, None, Segment]

_UNFINISHED = Finish("length")
_NO_TOKENS = TokenCounts(output=0, reasoning=0)


class _OutOfTokensError(Exception):
    """The answer is not over, and there is no room for more of it."""


class Generation:
    """One choice of a request. Run each of `segments()` to its end; after the last, `finish` says how it ended."""

    def __init__(self, plan: Plan, encoded: EncodedPrompt, choice: int = 0) -> None:
        if encoded.first.length >= encoded.context_length:
            raise ContextOverflowError(encoded.first.length, encoded.context_length)
        if plan.max_tokens and plan.options.get("min_tokens", 0) > plan.max_tokens:
            raise BadRequestError(f"is above the limit of {plan.max_tokens} output tokens", "min_tokens")
        self.finish = _UNFINISHED
        self.started: list[Segment] = []
        """The segments so far."""
        self.cached_tokens: int | None = None
        """How much of the prompt the engine had cached, by the first segment that was told. None if none was."""
        self._plan = plan
        self._encoded = encoded
        self._options = dict(plan.options)
        if "seed" in self._options:
            self._options["seed"] ^= choice
        if plan.request.logprobs is not None:
            self._options["logprobs"] = plan.request.logprobs
        self._min_tokens: int = self._options.pop("min_tokens", 0)
        self._strict_tools = _strict_tools(plan) if plan.tools else {}
        self._trusts_grammars = True
        self._running: Segment | None = None
        # Of the segments that have ended.
        self._output_tokens = 0
        self._reasoning_tokens = 0
        self._context_is_the_limit = False
        """The context leaves the latest segment less room than the request's own limit does."""

    @property
    def usage(self) -> Usage:
        """The tokens so far. It can be read at any time."""
        running = self._running.counts() if self._running else _NO_TOKENS
        return Usage(
            input=self._encoded.first.length,
            cached=self.cached_tokens or 0,
            output=self._output_tokens + running.output,
            reasoning=self._reasoning_tokens + running.reasoning,
        )

    @property
    def reasoning(self) -> str:
        return "".join([segment.reasoning for segment in self.started])

    @property
    def text(self) -> str:
        return "".join([segment.text for segment in self.started])

    @property
    def calls(self) -> list[CallRecord]:
        calls: list[CallRecord] = []
        for segment in self.started:
            calls += segment.calls
        return calls

    def segments(self) -> Iterator[Segment]:
        try:
            last = yield from self._answer()
        except _OutOfTokensError:
            self.finish = Finish("length", context_is_full=self._context_is_the_limit)
            return
        calls = self.calls
        # Only the last call can be cut off, since that ends the output.
        if not (calls and calls[-1].end.outcome == "cut_off"):
            stops = last.steered.filter.stops if last.steered else None
            self.finish = Finish("tool_calls" if calls else "stop", stops.matched if stops else None)

    def _answer(self) -> Segments:
        plan = self._plan
        request = plan.request
        reasons_apart = plan.reasons_apart
        if reasons_apart and plan.thinking_budget != 0:
            segment = yield from self._write("reasoning", plan.opening, plan.start)
            if self.calls:
                return segment
            if segment.dropped_call:
                return (yield from self._force_call())
        if plan.forces_call:
            return (yield from self._force_call())
        if constraint := request.answer_constraint:
            return (yield from self._fit_format(constraint))
        if reasons_apart:
            segment = yield from self._write("answer", self._so_far().through_text())
        else:
            segment = yield from self._write("answer", plan.opening, plan.start)
        # The model meant to make a call, so it must not end with none.
        if request.tool_choice.names and segment.dropped_call and not (self.calls or segment.halt):
            return (yield from self._force_call())
        return segment

    def _force_call(self) -> Segments:
        plan = self._plan
        tools = set(plan.tools.values())
        only_tool = tools.pop() if len(tools) == 1 else None
        if only_tool and (strict := self._strict_tools.get(only_tool)) and strict.constraint:
            return (yield from self._with_strict_calls(self._write_strict_call(strict)))
        answer = self._so_far()
        only_name = plan.renderer.qualify(only_tool.namespace, only_tool.name) if only_tool else None
        # If the model closes the block at once or names another tool, it gets more of the call written for it.
        for opening in ([], answer.open_next_call(only_name)):
            pieces = answer.before_next_call() + opening
            segment = yield from self._write("forced_call", pieces, answer.start, answer.open_calls() + opening)
            if self.calls:
                return segment
        raise EngineError("a tool call was required, but the model wrote none")

    def _fit_format(self, constraint: Constraint) -> Segments:
        if self._plan.tools:
            segment = yield from self._write("chance_to_call", self._so_far().through_text())
            if self.calls:
                return segment
        pieces = self._so_far().through_text() + self._plan.dialect.open_answer()
        segment = yield from self._run("constrained_answer", pieces, "verbatim", constraint=constraint)
        if not segment.halt and not _looks_enforced(constraint, segment.text):
            raise EngineError("the engine did not enforce the output format")
        return segment

    def _write(
        self, purpose: Purpose, pieces: list[str], start: Start = "content", prefill: Sequence[str] = ()
    ) -> Segments:
        """One segment, and those that its strict calls need."""
        segments = self._run(purpose, pieces, start, prefill)
        return self._with_strict_calls(segments) if self._strict_tools else segments

    def _with_strict_calls(self, first: Segments) -> Segments:
        segment = yield from first
        while steered := segment.steered:
            tool = steered.filter.strict_tool
            if tool and steered.halt == "misfit":
                raise EngineError(f"the model's call to the strict tool {tool.name} does not fit its schema")
            if tool:
                segment = yield from self._write_strict_call(tool)
            elif steered.ended_with_arguments and self._may_call_again():
                segment = yield from self._write_after_call(segment.calls[-1])
            else:
                break
        return segment

    def _write_strict_call(self, tool: StrictTool) -> Segments:
        answer = self._so_far()
        open_calls = answer.open_calls()
        opening = answer.open_next_call(self._plan.renderer.qualify(tool.namespace, tool.name))
        pieces = answer.before_next_call()
        segment = yield from self._run(
            "strict_call", pieces + opening, answer.start, open_calls + opening, tool.constraint
        )
        if segment.halt == "ignored_grammar":
            self._trusts_grammars = False
            segment = yield from self._run("rewritten_call", pieces, answer.start, open_calls)
        if not segment.calls:
            raise EngineError(f"the model began a call to {tool.name}, but wrote no arguments")
        return segment

    def _may_call_again(self) -> bool:
        return self._plan.request.parallel_calls and self._plan.dialect.has_parallel_calls

    def _write_after_call(self, call: CallRecord) -> Segments:
        dialect = self._plan.dialect
        name = self._plan.renderer.qualify(call.start.namespace, call.start.name)
        answer = self._so_far()
        whole_call = [*answer.open_calls(), *dialect.open_call(name), "{}", *dialect.close_call()]
        return (yield from self._run("after_call", answer.through_calls(), answer.start, whole_call))

    def _so_far(self) -> AnswerSoFar:
        return AnswerSoFar(self._plan, self.started)

    def _run(
        self,
        purpose: Purpose,
        pieces: list[str],
        start: Start = "content",
        prefill: Sequence[str] = (),
        constraint: Constraint | None = None,
    ) -> Segments:
        """One engine request, for a prompt that ends in `pieces`."""
        plan = self._plan
        encoded = self._encoded
        tail = with_own_tokens(pieces, self.started, encoded.tokenizer) if self.started else pieces
        prompt = encoded.first if tail == plan.first_tail else encoded.ending_in(tail)
        room = self._room_after(prompt)
        budget = plan.thinking_budget if purpose == "reasoning" else None
        step = Step(
            purpose=purpose,
            pieces=pieces,
            tail=tail,
            start=start,
            prefill=prefill,
            max_tokens=min(room, budget) if budget else room,
            strict_tools=self._strict_tools,
            trusts_grammars=self._trusts_grammars,
        )
        segment = Segment(self._engine_request(step, prompt, constraint), step, plan, encoded.tokenizer)
        self.started.append(segment)
        self._running = segment
        yield segment
        # Counting a long output takes time, and the caller can run this step away from its event loop.
        counts = segment.counts()
        self._running = None
        self._output_tokens += counts.output
        self._reasoning_tokens += counts.reasoning
        if self.cached_tokens is None and segment.cached_tokens is not None:
            self.cached_tokens = min(segment.cached_tokens, encoded.first.length)
        spent_budget = step.max_tokens == budget and not segment.calls
        if segment.end.cut_short and not (segment.halt or spent_budget):
            raise _OutOfTokensError
        return segment

    def _room_after(self, prompt: Prompt) -> int:
        """How many tokens the reply may still take."""
        limit = self._plan.max_tokens
        used = self._output_tokens
        room = max(self._encoded.context_length - prompt.length, 0)
        self._context_is_the_limit = not limit or room < limit - used
        if limit:
            room = min(room, limit - used)
        if room < 1:
            raise _OutOfTokensError
        return room

    def _engine_request(self, step: Step, prompt: Prompt, constraint: Constraint | None) -> EngineRequest:
        options = self._options
        least = self._min_tokens - self._output_tokens
        # A minimum bars the token that ends a request, so it suits only one that may end the whole reply.
        ends_with_arguments = step.purpose == "strict_call" and isinstance(constraint, JsonSchema)
        if least > 0 and step.purpose != "reasoning" and not ends_with_arguments:
            options = options | {"min_tokens": min(least, step.max_tokens)}
        stop = self._plan.dialect.reasoning_stop if step.purpose == "reasoning" else None
        return EngineRequest(
            prompt=prompt,
            max_tokens=step.max_tokens,
            options=options,
            stop=stop,
            stop_token_id=self._encoded.tokenizer.control_ids.get(stop) if stop else None,
            constraint=constraint,
            constraint_is_optional=step.purpose == "strict_call",
            may_be_halted=needs_steering(self._plan, step),
        )


def _strict_tools(plan: Plan) -> dict[Tool, StrictTool]:
    tools = {tool for tool in plan.tools.values() if tool.strict and tool.kind == "function"}
    return compile_strict_tools(tools, plan.dialect.arguments, "".join(plan.dialect.close_call())) if tools else {}


def _looks_enforced(constraint: Constraint, text: str) -> bool:
    """A cheap check, since engines drop grammars silently. A client's pattern is not run: it could take any time."""
    if isinstance(constraint, JsonSchema):
        return jsontext.is_json(text)
    if isinstance(constraint, Choice):
        return text.strip() in map(str.strip, constraint.options)
    return True
