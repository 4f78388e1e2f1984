"""How each engine's `/v1/completions` differs. A new engine is a row here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from msgspec import Raw

Fields = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class EngineKind:
    name: str
    owned_by: str
    """Its name for itself in /v1/models."""
    always: Callable[[list[str]], Fields]
    """The fields of every request, given the markers that must survive decoding."""
    renamed_options: Mapping[str, Callable[[Any], Fields]] = field(default_factory=dict)
    """The options that it takes under another name or on another scale than vLLM."""
    ignores: Callable[[Fields], Mapping[str, str]] = lambda details: {}
    """The options that would have no effect, each with the reason, given what `details_path` says."""
    constrain: Callable[[Raw | None], Fields]
    """The fields that enforce a JSON schema, or any object."""
    may_ignore_constraints: bool = False
    context_margin: int = 0
    overflow: str
    """A pattern in the message or code of its error for a prompt that is too long."""
    request_fault: str = ""
    """A pattern in the message of a 400 for which the request is really to blame."""
    details_path: str | None = None
    checkpoint_keys: tuple[str, ...] = ()
    """Where in those details it names its tokenizer or checkpoint."""
    tokenize_path: str = "/tokenize"
    tokenize_body: Callable[[str, str], Fields] = lambda model, text: {"model": model, "prompt": text}
    chat_prompt_fields: Fields = field(default_factory=dict)
    """Makes its chat endpoint return the prompt that it rendered."""
    chat_prompt: Callable[[Fields], Any] = lambda answer: None
    """Finds that prompt in the answer, as ids or text."""
    marker_fix: str = "make the engine keep special tokens in completions"
    constraint_fix: str = "check the engine's structured output settings"


def _response_format(schema: Raw | None) -> Fields:
    if schema is None:
        return {"response_format": {"type": "json_object"}}
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}}


def _sglang_ignores(details: Fields) -> dict[str, str]:
    if details.get("enable_deterministic_inference"):
        return {}
    return {"seed": "SGLang ignores a seed unless it is started with --enable-deterministic-inference"}


_NO_SALT = {"cache_salt": "this engine shares its prefix cache between all requests, whatever the salt"}

KINDS = {
    kind.name: kind
    for kind in (
        EngineKind(
            name="vllm",
            owned_by="vllm",
            always=lambda markers: {"skip_special_tokens": False},
            constrain=_response_format,
            overflow="maximum context length is|longer than the maximum model length",
            chat_prompt_fields={"return_token_ids": True},
            chat_prompt=lambda answer: answer.get("prompt_token_ids"),
        ),
        EngineKind(
            name="sglang",
            owned_by="sglang",
            always=lambda markers: {"skip_special_tokens": False},
            renamed_options={
                "top_k": lambda top_k: {"top_k": top_k or -1},
                "priority": lambda priority: {"priority": -priority},
            },
            ignores=_sglang_ignores,
            constrain=_response_format,
            # It refuses to clamp max_tokens, and speculative decoding reserves a few tokens more.
            context_margin=64,
            overflow="(exceed|longer than).{0,40}(context|allowed) length",
            details_path="/server_info",
            checkpoint_keys=("tokenizer_path", "model_path"),
            constraint_fix="start SGLang with a --grammar-backend other than none",
        ),
        EngineKind(
            name="tensorrt-llm",
            owned_by="tensorrt_llm",
            always=lambda markers: {"skip_special_tokens": False, "spaces_between_special_tokens": False},
            renamed_options={
                "top_k": lambda top_k: {"top_k": max(top_k, 0)},
                "logprobs": lambda count: {"logprobs": max(count, 1)},
                # From 0 to 1, higher first. Older builds refuse the field, so the default is not sent.
                "priority": lambda priority: {"priority": 0.5 - priority / (2 * abs(priority) + 2)} if priority else {},
            },
            ignores=lambda details: _NO_SALT,
            constrain=lambda schema: {
                "response_format": {"type": "json", "schema": schema} if schema else {"type": "json_object"}
            },
            may_ignore_constraints=True,
            overflow="context_length_exceeded|exceed.{0,40}max_(seq_len|num_tokens|input_len)",
            # It answers 400 to its own faults too.
            request_fault=r"(?is)\A(?!.*(engine has died|cuda))"
            r".*(valid|schema|grammar|must be|not supported|not permitted|out of vocabulary|logit_bias|logprobs)",
            tokenize_path="/_internal/tokenize",
            constraint_fix="set guided_decoding_backend: xgrammar in TensorRT-LLM's options",
        ),
        EngineKind(
            name="llama.cpp",
            owned_by="llamacpp",
            # Its defaults truncate the distribution, and it drops every marker that is not listed.
            always=lambda markers: {"top_k": 0, "min_p": 0, "preserved_tokens": markers},
            renamed_options={
                "top_k": lambda top_k: {"top_k": max(top_k, 0)},
                "logprobs": lambda count: {"logprobs": max(count, 1)},
                "repetition_penalty": lambda penalty: {"repeat_penalty": penalty},
                "seed": lambda seed: {"seed": seed % 0xFFFFFFFF},  # 32 bits, and all ones means random
                "priority": lambda priority: {},
            },
            ignores=lambda details: _NO_SALT | {"min_tokens": "llama.cpp has no such option"},
            constrain=lambda schema: {"json_schema": schema or {"type": "object"}},
            overflow="exceed.{0,40}context size",
            details_path="/props",
            checkpoint_keys=("model_path",),
            tokenize_body=lambda model, text: {"model": model, "content": text},
            chat_prompt_fields={"verbose": True},
            chat_prompt=lambda answer: (answer.get("__verbose") or {}).get("prompt"),
            marker_fix="start llama-server with --special",
        ),
    )
}
