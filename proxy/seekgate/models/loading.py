"""Reads a model's checkpoint as the settings ask. It needs no engine."""

import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from seekgate.models.hub import choose_source, find_folder
from seekgate.settings.schema import ModelSettings
from seekgate_rewriters import Checkpoint, Defaults, Tokenizer
from seekgate_rewriters.errors import SetupError
from seekgate_rewriters.families.profile import Detection, Profile
from seekgate_rewriters.families.profiles import TEMPLATE, find_name_conflict
from seekgate_rewriters.prompt.checks import check_defaults, check_encoding, check_markers
from seekgate_rewriters.types.marker import ControlVocabulary

# Models load in threads. Taking turns, they share what they have in common, and their imports cannot race.
_loading = threading.Lock()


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


def load_checkpoint(settings: ModelSettings, engine_paths: list[str]) -> LoadedCheckpoint:
    """`engine_paths` are the folders and hub ids that the engine reports.

    The first call takes seconds, so use a thread. Later ones load only files that have changed.
    """
    with _loading:
        checkpoint = Checkpoint(find_folder(settings.tokenizer or choose_source(engine_paths), settings.revision))
        names = [settings.tokenizer, *engine_paths] if settings.tokenizer else engine_paths
        detection = Detection(settings.profile, "the settings") if settings.profile else checkpoint.detect(names)
        if detection.profile != TEMPLATE and settings.output_grammar not in ("auto", "none"):
            raise SetupError(f"output_grammar applies only to the template profile, and this is {detection.profile}")
        file = checkpoint.tokenizer_file
        tokenizer = _load_tokenizer(file, file.stat().st_mtime_ns, checkpoint.control_vocabulary(detection.profile))
        profile = _load_profile(
            checkpoint.folder, checkpoint.modified_at, detection.profile, settings.output_grammar, tokenizer
        )
    defaults = settings.defaults.for_rewriters()
    check_defaults(profile, defaults)
    conflict = None if settings.profile else find_name_conflict(profile.name, tokenizer.control_ids, engine_paths)
    return LoadedCheckpoint(
        profile=profile,
        profile_source=detection.source,
        tokenizer=tokenizer,
        defaults=defaults,
        context_length=checkpoint.context_length,
        name_conflict=conflict and f"{conflict}; pass --tokenizer with the engine's checkpoint, or set --profile",
    )


@cache
def _load_tokenizer(file: Path, _modified_at: int, control: ControlVocabulary) -> Tokenizer:
    return Tokenizer(file, control)


@cache
def _load_profile(folder: Path, _modified_at: int, name: str, output_grammar: str, tokenizer: Tokenizer) -> Profile:
    profile = Checkpoint(folder).profile(name, output_grammar)
    check_markers(profile, tokenizer)
    check_encoding(profile, tokenizer)
    profile.dialect.compile()
    return profile
