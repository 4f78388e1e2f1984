"""What a checkpoint's files say about it. They are read as text, never run."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from seekgate_rewriters import jsontext
from seekgate_rewriters.errors import SetupError
from seekgate_rewriters.families.added_tokens import find_control_tokens, read_added_tokens
from seekgate_rewriters.families.profile import CheckpointFiles, Detection, Profile
from seekgate_rewriters.families.profiles import PROFILES, TEMPLATE, detect_revision, read_vision
from seekgate_rewriters.families.template_rules import load_template
from seekgate_rewriters.types.marker import ControlVocabulary

TOKENIZER_FILES = ("tokenizer.json", "tiktoken.model")
_ENCODER = "encoding/encoding*.py"
_TEMPLATES = ("chat_template.jinja", "chat_template.json", "additional_chat_templates/*.jinja")
# All that is ever read of a checkpoint.
FILES = (
    *TOKENIZER_FILES,
    *_TEMPLATES,
    _ENCODER,
    "config.json",
    "generation_config.json",
    "special_tokens_map.json",
    "tokenizer_config.json",
)

# The sampling fields that are taken from generation_config.json, each with the values that an engine accepts.
_SAMPLING_RANGES = {
    "temperature": (0, 2),
    "top_p": (0, 1),
    "top_k": (0, 2**31 - 1),
    "min_p": (0, 1),
    "repetition_penalty": (0, 2),
}
# These values change nothing, and some engines refuse the field itself.
_SWITCHED_OFF = {"top_k": (0, -1), "min_p": (0,), "repetition_penalty": (1,)}


class Checkpoint:
    """A folder with a model's tokenizer and, if it has them, its configs, encoder and chat template."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        present = [folder / name for name in TOKENIZER_FILES if (folder / name).is_file()]
        if not present:
            raise SetupError(f"{folder} holds no tokenizer.json or tiktoken.model; pass --tokenizer FOLDER_OR_HUB_ID")
        self.tokenizer_file = present[0]

    @property
    def context_length(self) -> int | None:
        config = self._files.config
        length = (config.get("text_config") or config).get("max_position_embeddings")
        return length if isinstance(length, int) else None

    @property
    def modified_at(self) -> int:
        """When any of its files last changed, in nanoseconds."""
        return max(path.stat().st_mtime_ns for pattern in FILES for path in self.folder.glob(pattern))

    def detect(self, model_names: Sequence[str]) -> Detection:
        """`model_names` decide where the files do not."""
        return detect_revision(self._files, model_names) or Detection(TEMPLATE, "the checkpoint's chat template")

    def profile(self, name: str, output_grammar: str = "auto") -> Profile:
        """The named profile, with what this checkpoint adds to it."""
        if name == TEMPLATE:
            renderer = load_template(self.tokenizer_file, output_grammar, self.control_vocabulary(name))
            return Profile(name=TEMPLATE, renderer=renderer, thinking="unknown", sampling=self._read_sampling())
        vision = read_vision(name, self._files.config)
        if vision and vision.marker not in self.control_vocabulary(name).tokens:
            vision = None
        return replace(PROFILES[name], vision=vision, sampling=self._read_sampling())

    def control_vocabulary(self, profile_name: str) -> ControlVocabulary:
        template = self._files.template if profile_name == TEMPLATE else None
        return find_control_tokens(read_added_tokens(self.tokenizer_file), template)

    @cached_property
    def _files(self) -> CheckpointFiles:
        template = "".join(map(self._read, _TEMPLATES))
        return CheckpointFiles(
            config=self._read_json("config.json"),
            encoder=self._read(_ENCODER),
            template=template or str(self._read_json("tokenizer_config.json").get("chat_template") or ""),
        )

    def _read_sampling(self) -> dict[str, Any]:
        config = self._read_json("generation_config.json")
        sampling = {}
        for name, (lowest, highest) in _SAMPLING_RANGES.items():
            value = config.get(name)
            if value is None or value in _SWITCHED_OFF.get(name, ()):
                continue
            if type(value) not in (int, float) or not lowest <= value <= highest:
                raise SetupError(
                    f"{self.folder / 'generation_config.json'}: {name} must be a number from {lowest} to {highest}"
                )
            sampling[name] = value
        return sampling

    def _read(self, pattern: str) -> str:
        return "".join(path.read_text("utf-8-sig", "replace") for path in sorted(self.folder.glob(pattern)))

    def _read_json(self, name: str) -> dict[str, Any]:
        return jsontext.read_object(self._read(name)) or {}
