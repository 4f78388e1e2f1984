"""vLLM's `/inference/v1/generate`. It takes images, and returns ids.

That spares vLLM priming its detokenizer with the whole prompt, which is half of the wait for a cached prompt's answer.
"""

from typing import Any, assert_never

import msgspec

from seekgate.engines.routes.logprobs import likeliest, token_logprob
from seekgate.engines.routes.route import (
    EngineRoute,
    EngineUsage,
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


def structured_outputs(constraint: Constraint) -> Fields:
    match constraint:
        case JsonSchema(None):
            return {"structured_outputs": {"json_object": True}}
        case JsonSchema(schema):
            return {"structured_outputs": {"json": schema}}
        case Regex(pattern):
            return {"structured_outputs": {"regex": pattern}}
        case Choice(options):
            return {"structured_outputs": {"choice": options}}
        case CallGrammar(structural_tag=tag):
            return {"structured_outputs": {"structural_tag": tag}}
    assert_never(constraint)


def _fields(request: EngineRequest, options: Fields, target: Target) -> Fields:
    sampling = options | {"max_tokens": request.max_tokens, "detokenize": False}
    if request.stop_token_id is not None:
        sampling["stop_token_ids"] = [request.stop_token_id]
    body = {
        "model": target.name,
        "sampling_params": sampling,
        "stream": True,
        "stream_options": {"include_usage": True},
        # Or a reasoning parser would search the prompt for think tags, and hold a constraint back until it sees one.
        "reasoning_ended": True,
    }
    for name in _OUTSIDE_SAMPLING:
        if name in sampling:
            body[name] = sampling.pop(name)
    return body


class _Entry(msgspec.Struct, gc=False):
    token_id: TokenId | None = None
    token: str = ""
    logprob: float | None = None
    top_logprobs: list[_Entry] = []

    @property
    def id(self) -> int:
        """Older releases give it as the token `token_id:123`."""
        return int(self.token.removeprefix("token_id:")) if self.token_id is None else self.token_id


class _Logprobs(msgspec.Struct):
    content: list[_Entry] | None = None


class _Choice(msgspec.Struct, gc=False):
    token_ids: list[TokenId]
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None


class _Event(msgspec.Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: EngineUsage | None = None
    error: Any = None


_decode_event = msgspec.json.Decoder(_Event).decode


class _Decoder(EventDecoder):
    def decode(self, payload: bytes) -> EngineOutput:
        event = _decode_event(payload)
        if event.error or event.choices is None:
            raise FailureEventError
        if event.usage:
            self._count(event.usage)
        choice = event.choices[0] if event.choices else _Choice([])
        ids = choice.token_ids
        if choice.finish_reason:
            self.finish_reason = choice.finish_reason
            if choice.finish_reason == "stop":
                ids = ids[:-1]  # the token that ended the answer is no part of it
        if self._alternatives is None:
            return EngineOutput("", ids)
        entries = (choice.logprobs.content if choice.logprobs else None) or []
        if len(entries) < len(ids):
            raise FailureEventError({"message": "the log probabilities are missing"})
        return EngineOutput("", ids, [self._logprob(entry, self._alternatives) for entry in entries[: len(ids)]])

    def _logprob(self, entry: _Entry, alternatives: int) -> Logprob:
        token_bytes = self._tokenizer.token_bytes
        others = [token_logprob(token_bytes(other.id), other.logprob) for other in entry.top_logprobs]
        return token_logprob(token_bytes(entry.id), entry.logprob, likeliest(others, alternatives))


VLLM_GENERATE = EngineRoute(
    path="/inference/v1/generate",
    ids_field=b"token_ids",
    images=ImageField(name=b"content_parts", before_url=b'{"type":"image_url","url":"', after_url=b'"}'),
    fields=_fields,
    constrain=structured_outputs,
    decoder=_Decoder,
)
