"""TensorRT-LLM. It refuses any field that it does not know, so a field is sent only when it is needed."""

import msgspec

from seekgate.engines.kinds.kind import NO_CACHE_SALT, EngineKind, OptionRules
from seekgate.engines.routes.completions import completions_route
from seekgate.engines.routes.grammars import choice_grammar, response_format
from seekgate.engines.routes.route import Fields, Target
from seekgate_rewriters.types.constraint import Choice, Constraint, JsonSchema, Regex
from seekgate_rewriters.types.engine import EngineRequest


def _own_fields(request: EngineRequest, target: Target) -> Fields:
    fields: Fields = {"skip_special_tokens": False}
    if request.options.get("presence_penalty") or request.options.get("frequency_penalty"):
        # Or they would count every token of the prompt, which no other engine does.
        fields["prompt_ignore_length"] = request.prompt.length
    return fields


def _constrain(constraint: Constraint) -> Fields:
    match constraint:
        case JsonSchema(str(schema)):
            # Release 1.2.1 loses the schema of OpenAI's form.
            return {"response_format": {"type": "json", "schema": msgspec.Raw(schema)}}
        case Regex(pattern):
            return {"response_format": {"type": "regex", "regex": pattern}}
        case Choice():
            return {"response_format": {"type": "ebnf", "ebnf": choice_grammar(constraint)}}
    return response_format(constraint)


def _rank(priority: int) -> Fields:
    """From 0 to 1, higher first. Older builds refuse the field, so the default of 0.5 is not sent."""
    return {"priority": 0.5 - priority / (2 * abs(priority) + 2)} if priority else {}


TENSORRT_LLM = EngineKind(
    name="tensorrt-llm",
    owned_by="tensorrt_llm",
    completions=completions_route(_own_fields, _constrain),
    option_rules=lambda details: OptionRules(
        renamed={
            "top_k": lambda top_k: {"top_k": max(top_k, 0)},
            "logprobs": lambda count: {"logprobs": max(count, 1)},
            "priority": _rank,
        },
        refused=NO_CACHE_SALT,
    ),
    may_ignore_constraints=True,
    # Its disaggregated server does, when the first token ends the answer.
    may_send_no_event=True,
    # It makes its own socket, which gets the option only on some event loops.
    has_tcp_nodelay=False,
    overflow="context_length_exceeded|exceed.{0,40}max_(seq_len|num_tokens|input_len)"
    "|default_max_tokens.{0,20}must be greater than 0|Deduced max_tokens",
    # It answers 400 to its own faults too, and its refusals inside a stream have no status.
    request_fault=r"(?is)\A(?!.*(engine has died|cuda)).*(valid|schema|grammar|must be|not supported|not permitted"
    r"|out of vocabulary|logit_bias|logprobs|requires? ')",
    tokenize_path="/_internal/tokenize",
    constraint_fix="set guided_decoding_backend: xgrammar in TensorRT-LLM's options",
)
