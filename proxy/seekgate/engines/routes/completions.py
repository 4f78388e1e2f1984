"""`/v1/completions`, which every engine has. It returns text."""

from collections.abc import Callable
from typing import Any

import msgspec

from seekgate.engines.routes.logprobs import TextLogprobs
from seekgate.engines.routes.route import EngineRoute, EngineUsage, EventDecoder, FailureEventError, Fields, Target
from seekgate_rewriters.types.constraint import Constraint
from seekgate_rewriters.types.engine import EngineOutput, EngineRequest
from seekgate_rewriters.types.events import Logprob

COMPLETIONS_PATH = "/v1/completions"

_FINAL_USAGE = {"include_usage": True}
_CONTINUOUS_USAGE = {"include_usage": True, "continuous_usage_stats": True}


class _Choice(msgspec.Struct, gc=False):
    text: str | None
    finish_reason: str | None = None
    logprobs: TextLogprobs | None = None


class _Timings(msgspec.Struct):
    """llama.cpp's running counts."""

    cache_n: int | None = None


class _Event(msgspec.Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: EngineUsage | None = None
    timings: _Timings | None = None
    error: Any = None


_NO_CHOICE = _Choice("")
_decode_event = msgspec.json.Decoder(_Event).decode


class CompletionsDecoder(EventDecoder):
    """Reads OpenAI's completion chunks."""

    def decode(self, payload: bytes) -> EngineOutput:
        event = _decode_event(payload)
        if event.error or (event.choices is None and event.usage is None):
            raise FailureEventError
        choice = event.choices[0] if event.choices else _NO_CHOICE
        if choice.finish_reason:
            self.finish_reason = choice.finish_reason
        if event.timings and event.timings.cache_n is not None:
            self._count_cached(event.timings.cache_n)
        if event.usage:
            self._count(event.usage)
        text = choice.text or ""
        if self._alternatives is None:
            return EngineOutput(text)
        logprobs = choice.logprobs.read(self._alternatives) if choice.logprobs else []
        return EngineOutput(text, None, self._mend(logprobs, text))

    def _mend(self, logprobs: list[Logprob], text: str) -> list[Logprob]:
        """For an engine that misspells some tokens. `text` is what the event's tokens decode to."""
        return logprobs


def completions_route(
    own_fields: Callable[[EngineRequest, Target], Fields],
    constrain: Callable[[Constraint], Fields],
    decoder: type[CompletionsDecoder] = CompletionsDecoder,
) -> EngineRoute:
    """The route as one engine has it, with the fields that only that engine needs."""

    def fields(request: EngineRequest, options: Fields, target: Target) -> Fields:
        body = {
            "model": target.name,
            "max_tokens": request.max_tokens,
            "stream": True,
            # A request that the proxy closes never gets the final usage.
            "stream_options": _CONTINUOUS_USAGE if request.may_be_halted else _FINAL_USAGE,
            **own_fields(request, target),
            **options,
        }
        if request.stop:
            body["stop"] = [request.stop]
        return body

    return EngineRoute(path=COMPLETIONS_PATH, ids_field=b"prompt", fields=fields, constrain=constrain, decoder=decoder)
