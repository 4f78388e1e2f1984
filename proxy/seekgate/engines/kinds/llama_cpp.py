"""llama.cpp."""

from typing import assert_never

import msgspec

from seekgate.engines.kinds.kind import NO_CACHE_SALT, EngineKind, OptionRules
from seekgate.engines.routes.completions import completions_route
from seekgate.engines.routes.grammars import choice_grammar
from seekgate.engines.routes.route import Fields, Target
from seekgate_rewriters.errors import BadRequestError
from seekgate_rewriters.types.constraint import CallGrammar, Choice, Constraint, JsonSchema, Regex
from seekgate_rewriters.types.engine import EngineRequest


def _own_fields(request: EngineRequest, target: Target) -> Fields:
    # It drops every marker that is not listed. Its timings hold the cached count, before the usage does.
    return {"preserved_tokens": target.markers, "timings_per_token": request.may_be_halted}


def _constrain(constraint: Constraint) -> Fields:
    match constraint:
        case JsonSchema(schema):
            return {"json_schema": msgspec.Raw(schema) if schema else {"type": "object"}}
        case Regex():
            raise BadRequestError("llama.cpp cannot hold the output to a regular expression", "guided_regex")
        case Choice():
            return {"grammar": choice_grammar(constraint)}
        case CallGrammar(gbnf=gbnf):
            return {"grammar": gbnf}
    assert_never(constraint)


def _ids_fix(details: Fields) -> str | None:
    has_projector = any((details.get("modalities") or {}).values())
    return "start llama-server without --mmproj, or with --no-mmproj" if has_projector else None


LLAMA_CPP = EngineKind(
    name="llama.cpp",
    owned_by="llamacpp",
    details_path="/props",
    checkpoint_keys=("model_path",),
    completions=completions_route(_own_fields, _constrain),
    option_rules=lambda details: OptionRules(
        defaults={"temperature": 1.0, "top_p": 1.0, "top_k": 0, "min_p": 0},
        renamed={
            "top_k": lambda top_k: {"top_k": max(top_k, 0)},
            "logprobs": lambda count: {"logprobs": max(count, 1)},
            "repetition_penalty": lambda penalty: {"repeat_penalty": penalty},
            "seed": lambda seed: {"seed": seed % 0xFFFFFFFF},  # 32 bits, and all ones means random
            "priority": lambda priority: {},
        },
        refused=NO_CACHE_SALT | {"min_tokens": "llama.cpp has no such option"},
    ),
    overflow="exceed.{0,40}context size",
    tokenize_field="content",
    chat_prompt_fields={"verbose": True},
    chat_prompt=lambda answer: (answer.get("__verbose") or {}).get("prompt"),
    ids_fix=_ids_fix,
    marker_fix="start llama-server with --special",
)
