"""SGLang's `/generate`. It takes images, and returns ids."""

from typing import Any, assert_never

import msgspec

from seekgate.engines.routes.grammars import choice_grammar
from seekgate.engines.routes.logprobs import likeliest, token_logprob
from seekgate.engines.routes.route import (
    EngineRoute,
    EventDecoder,
    FailureEventError,
    Fields,
    ImageField,
    Target,
    TokenId,
)
from seekgate_rewriters.types.constraint import CallGrammar, Choice, Constraint, JsonSchema, Regex
from seekgate_rewriters.types.engine import EngineOutput, EngineRequest
from seekgate_rewriters.types.events import Logprob

_OUTSIDE_SAMPLING = ("cache_salt", "priority")
_RENAMED = {"min_tokens": "min_new_tokens", "seed": "sampling_seed"}


def sampling_constraint(constraint: Constraint) -> Fields:
    match constraint:
        case JsonSchema(schema):
            return {"json_schema": schema or '{"type": "object"}'}
        case Regex(pattern):
            return {"regex": pattern}
        case Choice():
            return {"ebnf": choice_grammar(constraint)}
        case CallGrammar(structural_tag=tag):
            return {"structural_tag": tag}
    assert_never(constraint)


def _fields(request: EngineRequest, options: Fields, target: Target) -> Fields:
    sampling: Fields = {"max_new_tokens": request.max_tokens}
    if request.stop_token_id is not None:
        sampling["stop_token_ids"] = [request.stop_token_id]
    body: Fields = {"sampling_params": sampling, "stream": True}
    for name, value in options.items():
        if name == "logprobs":
            body |= {"return_logprob": True, "top_logprobs_num": value}
        elif name in _OUTSIDE_SAMPLING:
            body[name] = value
        else:
            sampling[_RENAMED.get(name, name)] = value
    if target.adapter:
        body["lora_path"] = target.adapter
    return body


class _Entry(msgspec.Struct, array_like=True, gc=False):
    logprob: float | None
    token_id: TokenId


class _Finish(msgspec.Struct):
    type: str
    message: str | None = None
    status_code: int | None = None


class _Meta(msgspec.Struct):
    completion_tokens: int = 0
    prompt_tokens: int | None = None
    cached_tokens: int | None = None
    finish_reason: _Finish | None = None
    output_token_logprobs: list[_Entry] = []
    output_top_logprobs: list[list[_Entry] | None] = []


class _Event(msgspec.Struct):
    output_ids: list[TokenId] = []
    meta_info: _Meta | None = None
    error: Any = None


_decode_event = msgspec.json.Decoder(_Event).decode


class _Decoder(EventDecoder):
    """A server flag decides whether each event repeats all the output so far. Either way, what is new comes last."""

    def decode(self, payload: bytes) -> EngineOutput:
        event = _decode_event(payload)
        meta = event.meta_info
        if event.error or meta is None:
            raise FailureEventError
        finish = meta.finish_reason
        if finish and finish.status_code:
            raise FailureEventError({"message": finish.message, "code": finish.status_code})
        count = meta.completion_tokens - (self.output_tokens or 0)
        if count > len(event.output_ids):
            raise FailureEventError({"message": "the ids of the output are missing"})
        self.input_tokens = meta.prompt_tokens
        self.output_tokens = meta.completion_tokens
        self.finish_reason = finish.type if finish else None
        if meta.cached_tokens is not None:
            self._count_cached(meta.cached_tokens)
        # The token that ended the answer is no part of it.
        new = range(-count, -1 if self.finish_reason == "stop" else 0)
        ids = [event.output_ids[at] for at in new]
        if self._alternatives is None:
            return EngineOutput("", ids)
        if count > len(meta.output_token_logprobs):
            raise FailureEventError({"message": "the log probabilities are missing"})
        return EngineOutput("", ids, [self._logprob(meta, at, self._alternatives) for at in new])

    def _logprob(self, meta: _Meta, at: int, alternatives: int) -> Logprob:
        token_bytes = self._tokenizer.token_bytes
        chosen = meta.output_token_logprobs[at]
        top = meta.output_top_logprobs[at] if meta.output_top_logprobs else None
        others = [token_logprob(token_bytes(other.token_id), other.logprob) for other in top or ()]
        return token_logprob(token_bytes(chosen.token_id), chosen.logprob, likeliest(others, alternatives))


SGLANG_GENERATE = EngineRoute(
    path="/generate",
    ids_field=b"input_ids",
    images=ImageField(name=b"image_data", before_url=b'"', after_url=b'"'),
    fields=_fields,
    constrain=sampling_constraint,
    decoder=_Decoder,
)
