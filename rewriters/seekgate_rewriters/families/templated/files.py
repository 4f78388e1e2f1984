"""What a checkpoint's files say about its chat template. They are read as text, never run."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seekgate_rewriters import jsontext
from seekgate_rewriters.errors import SetupError


@dataclass(frozen=True, kw_only=True)
class TemplateFiles:
    """A checkpoint's template, and the tokens that its configuration names."""

    source: str
    named_tokens: frozenset[tuple[str, str]]
    """Names such as `bos_token`, which are variables in the template, each with its token."""
    end_tokens: tuple[str, ...]


def read_files(folder: Path, tokens_by_id: Mapping[int, str]) -> TemplateFiles:
    config = _read_json(folder / "tokenizer_config.json")
    named_tokens = _named_tokens(_read_json(folder / "special_tokens_map.json")) | _named_tokens(config)
    end_ids = _read_json(folder / "generation_config.json").get("eos_token_id", [])
    end_ids = end_ids if isinstance(end_ids, list) else [end_ids]
    end_tokens = [named_tokens.get("eos_token"), *map(tokens_by_id.get, end_ids)]
    return TemplateFiles(
        source=_read_source(folder, config),
        named_tokens=frozenset(named_tokens.items()),
        end_tokens=tuple(dict.fromkeys(token for token in end_tokens if token)),
    )


def _read_source(folder: Path, config: dict[str, Any]) -> str:
    """Files win over the configuration, as they do in transformers."""
    paths = {"default": folder / "chat_template.jinja", "tool_use": folder / "additional_chat_templates/tool_use.jinja"}
    sources = {name: path.read_text("utf-8", "replace") for name, path in paths.items() if path.is_file()}
    if not sources:
        configured = config.get("chat_template") or _read_json(folder / "chat_template.json").get("chat_template")
        named: Any = configured if isinstance(configured, list) else [{"name": "default", "template": configured}]
        sources = {entry.get("name"): entry.get("template") for entry in named}
    if not sources.get("default"):
        raise SetupError(f"{folder} holds no chat template")
    if "tool_use" not in sources:
        return sources["default"]
    # Jinja drops a template's last line feed, and the one after a tag.
    with_tools = sources["tool_use"].removesuffix("\n")
    without_tools = sources["default"].removesuffix("\n")
    return "{% if tools %}\n" + with_tools + "{%+ else %}\n" + without_tools + "{%+ endif %}"


def _named_tokens(config: dict[str, Any]) -> dict[str, str]:
    extra = config.get("extra_special_tokens")
    named = {name: value for name, value in config.items() if name.endswith("_token")}
    named |= extra if isinstance(extra, dict) else {}
    tokens = {name: value.get("content") if isinstance(value, dict) else value for name, value in named.items()}
    return {name: token for name, token in tokens.items() if isinstance(token, str)}


def _read_json(path: Path) -> dict[str, Any]:
    text = path.read_text("utf-8-sig", "replace") if path.is_file() else ""
    return jsontext.read_object(text) or {}
