"""What a checkpoint's files say about it. They are read as text, never run."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from seekgate_rewriters import jsontext
from seekgate_rewriters.errors import SetupError
from seekgate_rewriters.families.profiles import OUTPUT_GRAMMARS, PROFILES, TEMPLATE, Profile
from seekgate_rewriters.families.templated.chat_template import TemplateRenderer

_ENCODER, _TEMPLATE = "encoding/encoding*.py", "chat_template.jinja"
FILES = "tokenizer.json", "tokenizer_config.json", "config.json", _TEMPLATE, _ENCODER

_DEEPSEEK_NAME = re.compile(r".*deepseek-?([vr]\d[^/]*)")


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
        return Profile(TEMPLATE, TemplateRenderer.load(self.folder, OUTPUT_GRAMMARS[output_grammar]), "unknown")

    def detect(self, model_names: Iterable[str]) -> tuple[str, str]:
        """The profile's name, and how it was found."""
        of_type = [p for p in PROFILES.values() if self._config.get("model_type") in p.model_types]
        rules = self._read_rules()
        for profile in of_type:
            if re.search(profile.fingerprint, rules):
                return profile.name, "the checkpoint's files"
        candidates = of_type or PROFILES.values()
        for name in model_names:
            model = _DEEPSEEK_NAME.search(re.sub("[._ ]", "-", name.lower()))
            # A distillation is named after its teacher, but has another model's tokenizer and template.
            if model and not re.search("distill|qwen|llama", model[1]):
                for profile in candidates:
                    if re.match(profile.named, model[1]):
                        return profile.name, f"the name {name}"
        for profile in of_type:
            if profile.stands_for_type:
                return profile.name, "the checkpoint's model type"
        choices = ", ".join([*(profile.name for profile in candidates), TEMPLATE])
        raise SetupError(f"cannot tell which checkpoint this is; pass --profile with one of: {choices}")

    def _read_rules(self) -> str:
        """The encoder, or else the template."""
        for pattern in (_ENCODER, _TEMPLATE):
            if text := self._read(pattern):
                return f"{pattern}\n{text}"
        return str(self._read_json("tokenizer_config.json").get("chat_template") or "")

    def _read(self, pattern: str) -> str:
        return "".join(path.read_text("utf-8-sig", "replace") for path in sorted(self.folder.glob(pattern)))

    def _read_json(self, name: str) -> dict[str, Any]:
        return jsontext.read_object(self._read(name)) or {}
