"""Completions on an engine whose kind and model are known: which route to take, and what to do when one is refused."""

import time
from typing import Any

import msgspec

from seekgate.engines.answer import AnswerReader
from seekgate.engines.client import PROBE_HEADERS, EngineClient, ModelCard
from seekgate.engines.outputs import join_outputs
from seekgate.engines.routes.route import EngineRoute, Fields, Target
from seekgate.engines.stream import CompletionStream, OnOutput, Timeouts
from seekgate_rewriters.errors import BadRequestError, EngineError, ImageRefusedError, RequestError
from seekgate_rewriters.types.constraint import Constraint, JsonSchema
from seekgate_rewriters.types.engine import EngineEnd, EngineOutput, EngineRequest, Prompt

_PROBE_SCHEMA = JsonSchema('{"type": "string", "enum": ["enforced"]}')
# vLLM answers 403 on a route that is switched off, and a router answers one of the others.
_ROUTE_IS_GONE = (403, 404, 405, 501)
_SECONDS_BEFORE_TRYING_AGAIN = 30


class Sample(msgspec.Struct, frozen=True):
    """The whole answer to a probe."""

    text: str
    end: EngineEnd


class Completions:
    """Runs requests on one model of one engine.

    It starts with `/v1/completions` alone. Probes then set `route` and `image_route` to what else the engine has.
    """

    def __init__(
        self,
        backend: EngineClient,
        card: ModelCard,
        details: Fields,
        target: Target,
        timeouts: Timeouts,
        greeting: Prompt,
    ) -> None:
        self.backend = backend
        self.card = card
        self.kind = card.kind
        self.target = target
        self.greeting = greeting
        """A short prompt for probes."""
        self.route = self.kind.completions
        self.image_route: EngineRoute | None = None
        self._timeouts = timeouts
        self._option_rules = self.kind.option_rules(details)
        self._own_route_gone_until = 0.0
        self._enforces_constraints: bool | None = None if self.kind.may_ignore_constraints else True
        """None until a probe has told."""

    async def complete(self, request: EngineRequest, on_output: OnOutput, headers: bytes = b"") -> CompletionStream:
        """Returns when the answer is finished, or `on_output` has stopped it.

        A request that is refused before any output is sent again, if another route or no constraint may help.
        """
        sent = await self._with_enforceable_constraint(request) if request.constraint else request
        while True:
            route = self._route_for(sent.prompt)
            stream = self._open_stream(route, sent, on_output)
            stream.constraint_was_dropped = sent is not request
            try:
                await self._send(route, sent, stream, headers)
                return stream
            except RequestError as error:
                if stream.answer.has_output:
                    raise
                if route is not self.kind.completions and error.engine_status in _ROUTE_IS_GONE:
                    self._own_route_gone_until = time.monotonic() + _SECONDS_BEFORE_TRYING_AGAIN
                elif sent.constraint and sent.constraint_is_optional and _may_be_about_grammar(error):
                    sent = _unconstrained(sent)
                else:
                    raise

    def translate(self, options: Fields) -> Fields:
        """The options in the engine's spelling. One that the engine would ignore raises `BadRequestError`."""
        return self._option_rules.translate(options)

    def spell_option(self, name: str, value: Any) -> Fields:
        """One option in the engine's spelling, for a request that is otherwise passed on as it is."""
        return self._option_rules.spell(name, value)

    async def require_constraint(self, constraint: Constraint) -> None:
        """Raises `BadRequestError` unless the engine can hold its output to such a constraint."""
        self.route.constrain(constraint)
        # A failed probe is repeated, because the engine may have been restarted with the fix.
        self._enforces_constraints = self._enforces_constraints or await self.probe_constraints()
        if not self._enforces_constraints:
            message = f"the engine does not enforce output formats; {self.kind.constraint_fix}"
            raise BadRequestError(message, "response_format")

    async def probe_constraints(self) -> bool:
        """Whether the engine holds the model to a schema that it has not been shown."""
        sample = await self.sample(EngineRequest(self.greeting, 16, constraint=_PROBE_SCHEMA))
        return sample.text.strip().startswith('"enforced"')

    async def sample(self, request: EngineRequest, route: EngineRoute | None = None) -> Sample:
        """Runs a probe exactly as it is given, with no falling back."""
        route = route or self._route_for(request.prompt)
        outputs = [EngineOutput("", [])]
        stream = self._open_stream(route, request, lambda _, output: outputs.append(output))
        await self._send(route, request, stream, PROBE_HEADERS)
        whole = join_outputs(outputs)
        return Sample(self.target.tokenizer.decode(whole.ids) if whole.ids else whole.text, stream.end)

    async def _with_enforceable_constraint(self, request: EngineRequest) -> EngineRequest:
        if request.constraint and not request.constraint_is_optional:
            await self.require_constraint(request.constraint)
        elif self._enforces_constraints is None:
            try:
                self._enforces_constraints = await self.probe_constraints()
            except BadRequestError:
                self._enforces_constraints = False
        return request if self._enforces_constraints else _unconstrained(request)

    def _route_for(self, prompt: Prompt) -> EngineRoute:
        own_route_is_gone = time.monotonic() < self._own_route_gone_until
        if not prompt.images:
            return self.kind.completions if own_route_is_gone else self.route
        if own_route_is_gone or self.image_route is None:
            raise ImageRefusedError("the engine has no route that takes images")
        return self.image_route

    def _open_stream(self, route: EngineRoute, request: EngineRequest, on_output: OnOutput) -> CompletionStream:
        answer = AnswerReader(self.kind, route.decoder(request, self.target), request.prompt.length)
        return CompletionStream(answer, self._timeouts, on_output)

    async def _send(self, route: EngineRoute, request: EngineRequest, stream: CompletionStream, headers: bytes) -> None:
        options = self._option_rules.translate(request.options)
        if request.constraint:
            options |= route.constrain(request.constraint)
        try:
            await self.backend.pool.send(stream, route.path, route.body(request, options, self.target), headers)
        except EngineError as error:
            await stream.finish(broken_by=error)
        else:
            await stream.finish(broken_by=None)
        finally:
            stream.abandon()


def _unconstrained(request: EngineRequest) -> EngineRequest:
    return msgspec.structs.replace(request, constraint=None)


def _may_be_about_grammar(error: RequestError) -> bool:
    """vLLM answers 500 if its grammar backend lacks the notation, and TensorRT-LLM's statuses tell nothing."""
    if type(error) is EngineError:
        return error.engine_status in (200, 400, 500)
    return type(error) is BadRequestError
