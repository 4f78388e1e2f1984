"""SGLang."""

from seekgate.engines.kinds.kind import EngineKind, OptionRules, OwnRoute
from seekgate.engines.routes.completions import CompletionsDecoder, completions_route
from seekgate.engines.routes.grammars import response_format
from seekgate.engines.routes.logprobs import restore_bytes
from seekgate.engines.routes.route import Fields
from seekgate.engines.routes.sglang_generate import SGLANG_GENERATE, sampling_constraint
from seekgate_rewriters.types.constraint import CallGrammar, Constraint, JsonSchema
from seekgate_rewriters.types.events import Logprob


class _Decoder(CompletionsDecoder):
    def _mend(self, logprobs: list[Logprob], text: str) -> list[Logprob]:
        return [restore_bytes(token, text) for token in logprobs]


def _constrain(constraint: Constraint) -> Fields:
    if isinstance(constraint, JsonSchema | CallGrammar):
        return response_format(constraint)
    return sampling_constraint(constraint)


def _option_rules(details: Fields) -> OptionRules:
    has_priorities = details.get("enable_priority_scheduling")

    def rank(priority: int) -> Fields:
        if details.get("abort_on_priority_when_disabled") and not has_priorities:
            return {}
        return {"priority": priority if details.get("schedule_low_priority_values_first") else -priority}

    if details.get("enable_deterministic_inference"):
        refused = {"min_p": "SGLang cannot apply it when started with --enable-deterministic-inference"}
    else:
        refused = {"seed": "SGLang ignores a seed unless it is started with --enable-deterministic-inference"}
    return OptionRules(
        # A request without a priority would rank behind every request that has one.
        defaults=rank(0) if has_priorities else {},
        renamed={"top_k": lambda top_k: {"top_k": top_k or -1}, "priority": rank},
        refused=refused,
    )


SGLANG = EngineKind(
    name="sglang",
    owned_by="sglang",
    details_path="/server_info",
    checkpoint_keys=("tokenizer_path", "model_path"),
    # Under the adapter's bare name, the base model answers.
    adapter_name="{base}:{adapter}",
    completions=completions_route(lambda request, target: {"skip_special_tokens": False}, _constrain, _Decoder),
    own_route=OwnRoute(
        route=SGLANG_GENERATE,
        used_for="images",
        fix="let requests reach SGLang's /generate",
        image_fix="start SGLang with the model's vision tower, and let requests reach its /generate",
    ),
    option_rules=_option_rules,
    # It refuses to clamp max_tokens, and speculative decoding reserves a few tokens more.
    context_margin=64,
    overflow="(exceed|longer than).{0,40}(context|allowed) length",
    image_refusal="(?i)while loading (image|multimodal|data)|decode image|image count",
    constraint_fix="start SGLang with --grammar-backend xgrammar",
)
