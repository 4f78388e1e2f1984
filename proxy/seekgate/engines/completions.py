"""Completions on an engine whose kind and model are known."""

from collections.abc import Callable
from typing import Any

import msgspec

from seekgate.engines.client import EngineClient, ModelCard
from seekgate.engines.stream import CompletionStream, OnOutput
from seekgate_rewriters.errors import BadRequestError, EngineError
from seekgate_rewriters.types.constraint import JsonSchema
from seekgate_rewriters.types.engine import EngineRequest, Prompt

_PROBE_SCHEMA = JsonSchema('{"type": "string", "enum": ["enforced"]}')


class Completions:
    def __init__(
        self,
        backend: EngineClient,
        card: ModelCard,
        details: dict[str, Any],
        markers: list[str],
        timeouts: tuple[float, float],
    ) -> None:
        self.backend, self.card, self.kind = backend, card, card.kind
        self._timeouts = timeouts
        self._ignored = self.kind.ignores(details)
        self._always = {"model": card.model, "stream": True, "stream_options": {"include_usage": True}}
        self._always |= self.kind.always(markers)
        self._enforces_constraints = not self.kind.may_ignore_constraints

    def translate(self, options: dict[str, Any]) -> dict[str, Any]:
        """The request fields for these options. One that the engine would silently ignore is refused."""
        fields = dict(self._always)
        for name, value in options.items():
            # A minimum of none holds on every engine.
            if name in self._ignored and (name, value) != ("min_tokens", 0):
                raise BadRequestError(self._ignored[name], name)
            respell = self.kind.renamed_options.get(name)
            fields |= respell(value) if respell else {name: value}
        if fields.get("top_p") == 0:
            fields |= {"top_p": 1.0, "temperature": 0.0}  # the same in effect, and engines refuse a top_p of 0
        return fields

    async def complete(self, request: EngineRequest, on_output: OnOutput, headers: bytes = b"") -> CompletionStream:
        """Returns when the answer is finished, or `on_output` has stopped it."""
        fields = self.translate(request.options) | {"max_tokens": request.max_tokens}
        if request.stop:
            fields["stop"] = [request.stop]
        if isinstance(request.constraint, JsonSchema):
            fields |= self.kind.constrain(msgspec.Raw(request.constraint.json) if request.constraint.json else None)
        body = b'%b,"prompt":[' % msgspec.json.encode(fields)[:-1], request.prompt.json(), b"]}"
        completion = CompletionStream(self.kind, request, self._timeouts, on_output)
        try:
            await self.backend.pool.send(completion, "/v1/completions", body, headers)
        except EngineError:
            # After the finish reason, only the usage can be missing.
            if completion.finish_reason is None:
                raise
        completion.check_finished()
        return completion

    async def sample(self, request: EngineRequest) -> str:
        pieces: list[str] = []
        await self.complete(request, lambda _, output: pieces.append(output.text))
        return "".join(pieces)

    async def probe_constraints(self, prompt: Prompt) -> bool:
        """Whether the engine holds the model to a schema that it has not been shown."""
        answer = await self.sample(EngineRequest(prompt, 16, constraint=_PROBE_SCHEMA))
        return answer.strip().startswith('"enforced"')

    async def require_constraints(self, prompt: Callable[[], Prompt]) -> None:
        self._enforces_constraints = self._enforces_constraints or await self.probe_constraints(prompt())
        if not self._enforces_constraints:
            message = f"the engine does not enforce output formats; {self.kind.constraint_fix}"
            raise BadRequestError(message, "response_format")
