"""Reads a model's checkpoint as the settings ask. It needs no engine."""

import hashlib
import threading
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from seekgate.models.hub import choose_source, find_folder
from seekgate.settings.schema import ModelSettings
from seekgate_rewriters import Checkpoint, Defaults, Tokenizer
from seekgate_rewriters.errors import SetupError
from seekgate_rewriters.families.added_tokens import read_added_tokens
from seekgate_rewriters.families.profile import Detection, Profile
from seekgate_rewriters.families.profiles import TEMPLATE, find_name_conflict
from seekgate_rewriters.prompt.checks import check_defaults, check_encoding, check_markers

# Models load in threads. Taking turns, they share what they have in common, and their imports cannot race.
_loading = threading.Lock()
_tokenizers: dict[Hashable, Tokenizer] = {}


@dataclass(frozen=True, kw_only=True)
class LoadedCheckpoint:
    """Everything that turns a request into token ids."""

    profile: Profile
    profile_source: str
    """How the profile was found, in words."""
    tokenizer: Tokenizer
    defaults: Defaults
    context_length: int | None
    name_conflict: str | None
    """The reason to stop, unless the engine can show that its tokenizer is this one."""


@dataclass(frozen=True)
class _Model:
    profile: Profile
    tokenizer: Tokenizer


def load_checkpoint(settings: ModelSettings, engine_paths: list[str]) -> LoadedCheckpoint:
    """`engine_paths` are the folders and hub ids that the engine reports.

    The first call takes seconds, so use a thread. Later ones load only files that have changed.
    """
    with _loading:
        checkpoint = Checkpoint(find_folder(settings.tokenizer or choose_source(engine_paths), settings.revision))
        names = [settings.tokenizer, *engine_paths] if settings.tokenizer else engine_paths
        detection = Detection(settings.profile, "the settings") if settings.profile else checkpoint.detect(names)
        check_output_grammar(settings.output_grammar, detection.profile)
        model = _load_model(checkpoint.folder, checkpoint.modified_at, detection.profile, settings.output_grammar)
    defaults = settings.defaults.for_rewriters()
    check_defaults(model.profile, defaults)
    conflict = None
    if not settings.profile:
        conflict = find_name_conflict(detection.profile, model.tokenizer.control_ids, engine_paths)
    return LoadedCheckpoint(
        profile=model.profile,
        profile_source=detection.source,
        tokenizer=model.tokenizer,
        defaults=defaults,
        context_length=checkpoint.context_length,
        name_conflict=conflict,
    )


def check_output_grammar(output_grammar: str, profile_name: str) -> None:
    if profile_name != TEMPLATE and output_grammar not in ("auto", "none"):
        raise SetupError(f"output_grammar applies only to the template profile, and this is {profile_name}")


@cache
def _load_model(folder: Path, _modified_at: int, profile_name: str, output_grammar: str) -> _Model:
    checkpoint = Checkpoint(folder)
    profile = checkpoint.profile(profile_name, output_grammar)
    tokenizer = _load_tokenizer(checkpoint, profile_name)
    check_markers(profile, tokenizer)
    check_encoding(profile, tokenizer)
    profile.dialect.compile()
    return _Model(profile, tokenizer)


def _load_tokenizer(checkpoint: Checkpoint, profile_name: str) -> Tokenizer:
    """Models with the same tokenizer share it. Each takes 80 MB, and switching between two costs a request 2 ms."""
    file = checkpoint.tokenizer_file
    control = checkpoint.control_vocabulary(profile_name)
    key = (hashlib.sha256(file.read_bytes()).digest(), tuple(read_added_tokens(file)), control)
    if key not in _tokenizers:
        _tokenizers[key] = Tokenizer(file, control)
    return _tokenizers[key]
