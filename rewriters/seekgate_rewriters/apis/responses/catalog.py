"""Codex's model catalog. Codex offers its apply_patch tool only for a model that has an entry."""

from importlib.resources import files
from typing import Any

_INSTRUCTIONS = (files(__package__) / "codex_instructions.md").read_text("utf-8")
_EFFORTS = {
    "none": "Answer without thinking",
    "low": "Think briefly",
    "high": "Think",
    "max": "Think as long as it takes",
}


def describe_for_codex(name: str, context_length: int | None, takes_images: bool = False) -> dict[str, Any]:
    return {
        "slug": name,
        "display_name": name,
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
        "context_window": context_length,
        "experimental_supported_tools": [],
        "input_modalities": ["text", "image"] if takes_images else ["text"],
        # These replace Codex's own system prompt.
        "base_instructions": _INSTRUCTIONS,
    }
