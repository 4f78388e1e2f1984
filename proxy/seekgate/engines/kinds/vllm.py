"""vLLM."""

from seekgate.engines.kinds.kind import EngineKind, OwnRoute
from seekgate.engines.routes.completions import completions_route
from seekgate.engines.routes.grammars import response_format
from seekgate.engines.routes.route import Fields
from seekgate.engines.routes.vllm_generate import VLLM_GENERATE, structured_outputs
from seekgate_rewriters.types.constraint import CallGrammar, Constraint, JsonSchema


def _constrain(constraint: Constraint) -> Fields:
    if isinstance(constraint, JsonSchema | CallGrammar):
        return response_format(constraint)
    return structured_outputs(constraint)


VLLM = EngineKind(
    name="vllm",
    owned_by="vllm",
    completions=completions_route(lambda request, target: {"skip_special_tokens": False}, _constrain),
    own_route=OwnRoute(
        route=VLLM_GENERATE,
        used_for="everything",
        fix="start vLLM with --enable-scale-out",
        image_fix="start vLLM with the model's vision tower, and a --limit-mm-per-prompt that allows images",
    ),
    overflow="maximum context length is|longer than the maximum model length",
    image_refusal="Failed to load image|not a multimodal model|image item with",
    image_limit=r"At most (\d{1,9}) image",
    chat_prompt_fields={"return_token_ids": True},
    chat_prompt=lambda answer: answer.get("prompt_token_ids"),
    constraint_fix="start vLLM with --structured-outputs-config.backend xgrammar",
)
