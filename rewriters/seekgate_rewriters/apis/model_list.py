"""`/v1/models`, with the fields of both OpenAI and Anthropic, who share the route."""

from datetime import datetime
from typing import Any


def describe_models(context_lengths: dict[str, int | None], created: datetime) -> dict[str, Any]:
    cards = [
        {
            "id": name,
            "object": "model",
            "created": int(created.timestamp()),
            "owned_by": "seekgate",
            "max_model_len": length,
            "type": "model",
            "display_name": name,
            "lifecycle": "active",
            "created_at": created,
            "max_input_tokens": length,
        }
        for name, length in context_lengths.items()
    ]
    return {"object": "list", "data": cards, "has_more": False, "first_id": cards[0]["id"], "last_id": cards[-1]["id"]}
