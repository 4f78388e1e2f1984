"""How the four engines differ, one row each.

The vLLM and llama.cpp rows follow replies from running servers; the SGLang and TensorRT-LLM rows follow their source.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from pydantic import BaseModel

from tests.support import engine_requests, engine_routes

# Speculative decoding, the usual way to run DeepSeek on SGLang, takes these from the context.
SGLANG_DRAFT_TOKENS = 4


def nested_error(message, code, kind):
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def flat_error(message, code, kind):
    return {"object": "error", **nested_error(message, code, kind)["error"]}


def logprob_arrays(tokens):
    return {
        "tokens": [token.text for token in tokens],
        "token_logprobs": [token.logprob for token in tokens],
        "top_logprobs": [dict(token.alternatives) for token in tokens if token.alternatives],
        "text_offset": [0] * len(tokens),
    }


def latin_1_logprob_arrays(tokens):
    def respelled(token):
        text = token.partial.decode("latin-1")
        alternatives = tuple((text if other == token.text else other, value) for other, value in token.alternatives)
        return replace(token, text=text, alternatives=alternatives)

    return logprob_arrays([respelled(token) if token.partial else token for token in tokens])


def logprob_entries(tokens):
    def entry(text, logprob):
        return {"token": text, "bytes": list(text.encode()), "logprob": logprob}

    return {
        "content": [
            entry(token.text, token.logprob) | {"top_logprobs": [entry(*other) for other in token.alternatives]}
            for token in tokens
        ]
    }


def counts_so_far(usage, written):
    total = usage["prompt_tokens"] + written
    return {"usage": {"prompt_tokens": usage["prompt_tokens"], "completion_tokens": written, "total_tokens": total}}


def counts_and_cached_so_far(usage, written):
    return {"usage": usage | counts_so_far(usage, written)["usage"]}


def timings_so_far(usage, written):
    return {"timings": {"cache_n": usage["prompt_tokens_details"]["cached_tokens"], "predicted_n": written}}


def speculative_refusal(body):
    """What TensorRT-LLM says under one-model speculative decoding, with its status: 200 is inside the stream."""
    if body.get("min_p"):
        return 400, "min_p requires 'advanced_sampling_mode: full' in the speculative decoding config"
    if body.get("presence_penalty") or body.get("frequency_penalty"):
        return 200, "presence_penalty / frequency_penalty require 'enable_penalty: true' in the speculative config"
    if body.get("logit_bias"):
        return 200, "embedding_bias is not supported with speculative decoding"
    return None


def drops_special(added_token, request):
    return added_token.special and request.skip_special_tokens


def drops_control(added_token, request):
    is_control = added_token.special or added_token.content.startswith("<｜")
    return is_control and added_token.content not in request.preserved_tokens


@dataclass(frozen=True)
class EngineKind:
    request: type[engine_requests.CompletionRequest]
    card: Callable  # (root, context) -> this engine's own fields in /v1/models
    overflow: str
    overflow_type: str = "BadRequestError"
    overflow_code: str | int = 400
    error: Callable = nested_error
    default_max_tokens: int | None = None
    # (prompt tokens, max_tokens, context) -> a message, where the engine refuses instead of clamping
    max_tokens_refusal: Callable = lambda *_: None
    checks_model: bool = False
    drops: Callable = drops_special
    shows_eos: bool = False
    logprobs: Callable = logprob_arrays
    logprobs_from: int = 0  # the least `logprobs` that turns them on
    least_alternatives: int = 0
    max_logprobs: int | None = None
    matched_stop_field: str | None = "stop_reason"
    reports_eos_as_stop: bool = False
    usage_with_finish: bool = False
    early_usage: Callable = counts_so_far  # (final usage, tokens written) -> fields for an event before the last
    own_route: engine_routes.OwnRoute | None = None
    adapter_name: str = "{adapter}"
    tokenize_route: str = "/tokenize"
    tokenize_request: type[BaseModel] = engine_requests.TokenizeRequest
    info_routes: Callable = lambda root, context: {}


KINDS = {
    "vllm": EngineKind(
        request=engine_requests.VllmRequest,
        card=lambda root, context: {"owned_by": "vllm", "root": root, "max_model_len": context},
        overflow="This model's maximum context length is {context} tokens. However, your prompt contains {prompt} "
        "input tokens, which exceeds this limit even without any output tokens.",
        default_max_tokens=16,
        max_tokens_refusal=lambda prompt, wanted, context: (
            wanted > context and f"max_tokens={wanted} cannot be greater than max_model_len={context}."
        ),
        checks_model=True,
        least_alternatives=1,
        max_logprobs=20,
        own_route=engine_routes.VLLM_GENERATE,
    ),
    "sglang": EngineKind(
        request=engine_requests.SglangRequest,
        card=lambda root, context: {"owned_by": "sglang", "max_model_len": context},
        overflow="The input ({prompt} tokens) is longer than the model's context length ({context} tokens).",
        error=flat_error,
        default_max_tokens=16,
        max_tokens_refusal=lambda prompt, wanted, context: (
            prompt + wanted + SGLANG_DRAFT_TOKENS > context
            and f"Requested token count exceeds the model's maximum context length of {context} tokens."
        ),
        matched_stop_field="matched_stop",
        reports_eos_as_stop=True,
        logprobs=latin_1_logprob_arrays,
        own_route=engine_routes.SGLANG_GENERATE,
        adapter_name="{base}:{adapter}",
        info_routes=lambda root, context: {
            "/model_info": {"model_path": root, "tokenizer_path": root},
            "/server_info": {
                "model_path": root,
                "tokenizer_path": root,
                "enable_deterministic_inference": False,
                "enable_priority_scheduling": False,
                "schedule_low_priority_values_first": False,
            },
        },
    ),
    "tensorrt-llm": EngineKind(
        request=engine_requests.TensorRtRequest,
        card=lambda root, context: {"owned_by": "tensorrt_llm"},
        overflow="This model's maximum context length is {context} tokens. However, your messages resulted in "
        "{prompt} tokens. Please reduce the length of the messages.",
        overflow_code="context_length_exceeded",
        error=flat_error,
        shows_eos=True,
        early_usage=counts_and_cached_so_far,
        logprobs_from=1,
        tokenize_route="/_internal/tokenize",
        tokenize_request=engine_requests.TensorRtTokenizeRequest,
    ),
    "llama.cpp": EngineKind(
        request=engine_requests.LlamaCppRequest,
        card=lambda root, context: {"owned_by": "llamacpp", "meta": {"n_ctx": context, "n_ctx_train": 1 << 20}},
        overflow="request ({prompt} tokens) exceeds the available context size ({context} tokens), try increasing it",
        overflow_type="exceed_context_size_error",
        drops=drops_control,
        logprobs=logprob_entries,
        logprobs_from=1,
        matched_stop_field=None,
        usage_with_finish=True,
        early_usage=timings_so_far,
        tokenize_request=engine_requests.LlamaCppTokenizeRequest,
        info_routes=lambda root, context: {
            "/props": {"default_generation_settings": {"n_ctx": context}, "model_path": f"{root}-GGUF/model.gguf"}
        },
    ),
}
