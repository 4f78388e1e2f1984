"""The routes that only one engine has. Each takes token ids with images, and streams ids back."""

from collections.abc import Callable
from dataclasses import dataclass

from pydantic import BaseModel

from tests.support import engine_requests


@dataclass(frozen=True)
class OwnRoute:
    path: str
    request: type[BaseModel]  # has `as_completion()`, the same request in /v1/completions' words, and `image_urls()`
    events: Callable  # (request, groups of tokens, finish reason, usage) -> the events' JSON
    unreadable_image: str
    text_only: str | None  # what a model without vision says to an image; None if it ignores it


def _vllm_events(asked, groups, finish, usage):
    def entry(token_id, logprob):
        return {"token_id": token_id, "logprob": logprob, "rank": 1}

    def entries(token):
        return entry(token.id, token.logprob) | {"top_logprobs": [entry(*other) for other in token.alternative_ids]}

    for tokens in groups:
        logprobs = None if asked.logprobs is None else {"content": list(map(entries, tokens))}
        choice = {"index": 0, "logprobs": logprobs, "token_ids": [token.id for token in tokens]}
        choice["finish_reason"] = finish if tokens is groups[-1] else None
        yield {"request_id": "generate-tokens-1", "choices": [choice], "usage": None}
    if asked.stream_options and asked.stream_options.include_usage:
        yield {"request_id": "generate-tokens-1", "choices": [], "usage": usage}


def _sglang_events(asked, groups, finish, usage):
    """Each event repeats all the output so far, as it does by default."""
    written = []
    for tokens in groups:
        written += tokens
        meta = {
            "finish_reason": {"type": finish} if tokens is groups[-1] else None,
            "prompt_tokens": usage["prompt_tokens"],
            "completion_tokens": len(written),
            "cached_tokens": usage["prompt_tokens_details"]["cached_tokens"],
        }
        if asked.logprobs is not None:
            meta["output_token_logprobs"] = [[token.logprob, token.id, None] for token in written]
        if asked.logprobs:
            meta["output_top_logprobs"] = [
                [[logprob, other, None] for other, logprob in token.alternative_ids] for token in written
            ]
        text = "".join(token.text for token in written)
        yield {"text": text, "output_ids": [token.id for token in written], "meta_info": meta}


VLLM_GENERATE = OwnRoute(
    path="/inference/v1/generate",
    request=engine_requests.VllmGenerateRequest,
    events=_vllm_events,
    unreadable_image="Failed to load image: cannot identify image file",
    text_only="deepseek is not a multimodal model",
)
SGLANG_GENERATE = OwnRoute(
    path="/generate",
    request=engine_requests.SglangGenerateRequest,
    events=_sglang_events,
    unreadable_image="An exception occurred while loading multimodal data: Could not decode image",
    text_only=None,
)
