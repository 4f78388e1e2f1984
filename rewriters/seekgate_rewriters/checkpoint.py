"""What a checkpoint's files say about it. They are read as text, never run."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from seekgate_rewriters import jsontext
from seekgate_rewriters.errors import SetupError
from seekgate_rewriters.formats.template import TemplateFormat
from seekgate_rewriters.profiles import OUTPUT_GRAMMARS, PROFILES, TEMPLATE, Profile

FILES = ("tokenizer.json", "tokenizer_config.json", "config.json", "chat_template.jinja", "encoding/encoding*.py")

_DEEPSEEK_NAME = re.compile(r".*deepseek[-_ ]?([vr]\d[^/]*)")


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.tokenizer_file = folder / "tokenizer.json"
        if not self.tokenizer_file.is_file():
            raise SetupError(f"{folder} holds no tokenizer.json; pass --tokenizer FOLDER_OR_HUB_ID")
        self._config = self._read_json("config.json")

    @property
    def context_length(self) -> int | None:
        length = self._config.get("text_config", self._config).get("max_position_embeddings")
        return length if isinstance(length, int) else None

    def profile(self, name: str, output_grammar: str = "none") -> Profile:
        if name != TEMPLATE:
            return PROFILES[name]
        return Profile(TEMPLATE, TemplateFormat.load(self.folder, OUTPUT_GRAMMARS[output_grammar]), "unknown")

    def detect(self, model_names: Iterable[str]) -> tuple[str, str]:
        """The profile's name, and how it was found."""
        model_type = str(self._config.get("model_type", ""))
        candidates = _profiles_of_type(model_type) or list(PROFILES.values())
        if model_type.startswith("deepseek"):
            rules = self._read("encoding/encoding*.py") or self._read("chat_template.jinja")
            rules = rules or str(self._read_json("tokenizer_config.json").get("chat_template") or "")
            for profile in candidates:
                if profile.model_type and re.search(profile.fingerprint, rules):
                    return profile.name, "the checkpoint's files"
        for name in model_names:
            model = _DEEPSEEK_NAME.search(name.lower())
            # A distillation is named after its teacher, but has another model's tokenizer and template.
            if model and not re.search("distill|qwen|llama", model[1]):
                for profile in candidates:
                    if re.match(profile.named, model[1]):
                        return profile.name, f"the name {name}"
        choices = ", ".join([*(profile.name for profile in candidates), TEMPLATE])
        raise SetupError(f"cannot tell which checkpoint this is; pass --profile with one of: {choices}")

    def _read(self, pattern: str) -> str:
        return "".join(path.read_text("utf-8-sig", "replace") for path in sorted(self.folder.glob(pattern)))

    def _read_json(self, name: str) -> dict[str, Any]:
        return jsontext.read_object(self._read(name)) or {}


def _profiles_of_type(model_type: str) -> list[Profile]:
    types = [profile.model_type for profile in PROFILES.values() if model_type.startswith(profile.model_type)]
    family = max(types, key=len, default=None)
    # V3.2-Exp has V3.2's model type and V3.1's template.
    also = "v3.1" if family == "deepseek_v32" else None
    return [profile for profile in PROFILES.values() if profile.model_type == family or profile.name == also]
