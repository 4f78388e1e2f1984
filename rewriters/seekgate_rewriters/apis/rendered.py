"""A rendered request of any API, in the shape of vLLM's `/v1/chat/completions/render`, which routers read."""

from typing import Any

import msgspec

from seekgate_rewriters.prompt.plan import Plan
from seekgate_rewriters.types.engine import Prompt


def rendered_body(request_id: str, model: str, plan: Plan, prompt: Prompt) -> dict[str, Any]:
    return {
        "request_id": request_id,
        "token_ids": msgspec.Raw(b"[%b]" % prompt.json()),
        "features": None,
        "sampling_params": {"max_tokens": plan.max_tokens, **plan.options},
        "model": model,
        "stream": plan.request.stream,
        "cache_salt": plan.options.get("cache_salt"),
    }
