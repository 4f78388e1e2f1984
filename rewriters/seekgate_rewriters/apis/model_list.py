"""`/v1/models`, with the fields of both OpenAI and Anthropic, who share the route."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any


@dataclass(frozen=True)
class ListedModel:
    """What a client is told about one model name."""

    name: str
    context_length: int | None
    takes_images: bool = False

    @property
    def input_modalities(self) -> list[str]:
        return ["text", "image"] if self.takes_images else ["text"]


def model_body(model: ListedModel, created: datetime) -> dict[str, Any]:
    return {
        "id": model.name,
        "object": "model",
        "created": int(created.timestamp()),
        "owned_by": "seekgate",
        "max_model_len": model.context_length,
        "input_modalities": model.input_modalities,
        "type": "model",
        "display_name": model.name,
        "lifecycle": "active",
        "created_at": created,
        "max_input_tokens": model.context_length,
    }


def model_list_body(models: list[ListedModel], created: datetime) -> dict[str, Any]:
    return {
        "object": "list",
        "data": [model_body(model, created) for model in models],
        "has_more": False,
        "first_id": models[0].name if models else None,
        "last_id": models[-1].name if models else None,
    }
