"""Codex's model catalog. Codex offers its apply_patch tool only for a model that has an entry."""

from importlib.resources import files
from typing import Any

from seekgate_rewriters.apis.model_list import ListedModel

_INSTRUCTIONS = (files(__package__) / "codex_instructions.md").read_text("utf-8")
_EFFORTS = {
    "none": "Answer without thinking",
    "low": "Think briefly",
    "high": "Think",
    "max": "Think as long as it takes",
}


def catalog_body(models: list[ListedModel]) -> dict[str, Any]:
    return {"models": [_entry(model) for model in models]}


def _entry(model: ListedModel) -> dict[str, Any]:
    return {
        "slug": model.name,
        "display_name": model.name,
        "description": "Served through seekgate",
        "priority": 1,
        "default_reasoning_level": "high",
        "supported_reasoning_levels": [{"effort": effort, "description": text} for effort, text in _EFFORTS.items()],
        "shell_type": "unified_exec",
        "visibility": "list",
        "supported_in_api": True,
        "support_verbosity": False,
        "apply_patch_tool_type": "freeform",
        "truncation_policy": {"mode": "tokens", "limit": 10000},
        "context_window": model.context_length,
        "experimental_supported_tools": [],
        "input_modalities": model.input_modalities,
        # These replace Codex's own system prompt.
        "base_instructions": _INSTRUCTIONS,
    }
