"""Decodes a request's body, and refuses the fields that cannot be honoured."""

from operator import attrgetter
from typing import Any

import msgspec

from seekgate_rewriters import jsontext
from seekgate_rewriters.apis.shared.fields import CommonFields
from seekgate_rewriters.apis.shared.output_formats import NULL
from seekgate_rewriters.errors import BadRequestError

_USE_FORMAT = "this constraint is not supported; use the API's own output format"
# The engines' extensions that would change the answer.
_REFUSED = {
    "chat_template": "a request cannot bring its own template",
    "guided_grammar": _USE_FORMAT,
    "grammar": _USE_FORMAT,
    "json_schema": _USE_FORMAT,
    "regex": _USE_FORMAT,
    "ebnf": _USE_FORMAT,
    "stop_token_ids": "this is not supported; use stop",
    "bad_words": "this is not supported; use logit_bias",
    "allowed_token_ids": "this is not supported; use logit_bias",
    "use_beam_search": "beam search is not supported",
    "truncate_prompt_tokens": "the prompt is never truncated",
}


_ANY = msgspec.json.Decoder()


class RequestDecoder[Body: CommonFields]:
    """Decodes one API's bodies. `refused` holds the fields that cannot be honoured, each with its reason."""

    def __init__(self, shape: type[Body], refused: dict[str, str]) -> None:
        refused = _REFUSED | refused
        with_refused = msgspec.defstruct(
            shape.__name__, [(field, msgspec.Raw, NULL) for field in refused], bases=(shape,), kw_only=True
        )
        # Not strict, like the engines' own servers: a computed limit arrives as 1000.0, and a templated one as "1000".
        self._decoder: msgspec.json.Decoder[Any] = msgspec.json.Decoder(with_refused, strict=False)
        self._refused = refused
        self._refused_values = attrgetter(*refused)
        self._none_given = (NULL,) * len(refused)

    def decode(self, data: bytes) -> Body:
        body: Body = jsontext.read_body(self._decoder, data)
        values = self._refused_values(body)
        if values == self._none_given:
            return body
        for (field, reason), value in zip(self._refused.items(), values, strict=True):
            if jsontext.read_field(_ANY, value, field) not in (None, False, [], ""):
                raise BadRequestError(reason, field)
        return body
