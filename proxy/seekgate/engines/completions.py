"""Completions on an engine whose kind and model are known."""

from collections.abc import Callable
from typing import Any

import msgspec

from seekgate.engines.client import EngineClient, ModelCard
from seekgate.engines.stream import CompletionStream, OnText
from seekgate_rewriters.errors import BadRequestError, EngineError
from seekgate_rewriters.prompt.encode import Prompt
from seekgate_rewriters.types.conversation import OutputSchema

_PROBE_SCHEMA = OutputSchema('{"type": "string", "enum": ["enforced"]}')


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

    async def complete(
        self,
        prompt: Prompt,
        fields: dict[str, Any],
        on_text: OnText,
        schema: OutputSchema | None = None,
        headers: bytes = b"",
    ) -> CompletionStream:
        """Returns when the answer is finished, or `on_text` has stopped it."""
        if schema:
            fields = fields | self.kind.constrain(msgspec.Raw(schema.json) if schema.json else None)
        body = b'%b,"prompt":[' % msgspec.json.encode(fields)[:-1], prompt.json(), b"]}"
        completion = CompletionStream(self.kind, prompt.length, self._timeouts, on_text)
        try:
            await self.backend.pool.send(completion, "/v1/completions", body, headers)
        except EngineError:
            # After the finish reason, only the usage can be missing.
            if completion.finish_reason is None:
                raise
        completion.check_finished()
        return completion

    async def sample(self, prompt: Prompt, options: dict[str, Any], schema: OutputSchema | None = None) -> str:
        pieces: list[str] = []
        await self.complete(prompt, self.translate(options), lambda _, text, __: pieces.append(text), schema)
        return "".join(pieces)

    async def probe_constraints(self, prompt: Prompt) -> bool:
        """Whether the engine holds the model to a schema that it has not been shown."""
        answer = await self.sample(prompt, {"max_tokens": 16}, _PROBE_SCHEMA)
        return answer.strip().startswith('"enforced"')

    async def require_constraints(self, prompt: Callable[[], Prompt]) -> None:
        self._enforces_constraints = self._enforces_constraints or await self.probe_constraints(prompt())
        if not self._enforces_constraints:
            message = f"the engine does not enforce output formats; {self.kind.constraint_fix}"
            raise BadRequestError(message, "response_format")
