"""Reads a model's checkpoint as the settings ask. It needs no engine."""

from dataclasses import dataclass

from seekgate.models.hub import find_checkpoint, load_tokenizer, open_checkpoint
from seekgate.settings.schema import ModelSettings
from seekgate_rewriters import Defaults, Tokenizer
from seekgate_rewriters.families.profiles import Profile
from seekgate_rewriters.prompt.checks import check_defaults, check_markers


@dataclass(frozen=True, kw_only=True)
class LoadedCheckpoint:
    """Everything that turns a request into token ids."""

    profile: Profile
    profile_source: str
    """How the profile was found, in words."""
    tokenizer: Tokenizer
    defaults: Defaults
    context_length: int | None


def load_checkpoint(settings: ModelSettings, engine_paths: list[str]) -> LoadedCheckpoint:
    """`engine_paths` are the folders and hub ids that the engine reports. This takes seconds, so use a thread."""
    checkpoint = open_checkpoint(settings.tokenizer) if settings.tokenizer else find_checkpoint(engine_paths)
    names = [settings.tokenizer, *engine_paths] if settings.tokenizer else engine_paths
    name, source = (settings.profile, "the settings") if settings.profile else checkpoint.detect(names)
    profile = checkpoint.profile(name, settings.output_grammar)
    tokenizer = load_tokenizer(checkpoint)
    defaults = settings.defaults.for_rewriters()
    check_markers(profile, tokenizer)
    check_defaults(profile, defaults)
    profile.dialect.compile()
    return LoadedCheckpoint(
        profile=profile,
        profile_source=source,
        tokenizer=tokenizer,
        defaults=defaults,
        context_length=checkpoint.context_length,
    )
