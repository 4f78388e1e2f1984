"""Tells whether a checkpoint is DeepSeek's, and which revision."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from seekgate_rewriters.errors import SetupError
from seekgate_rewriters.families.deepseek.revisions import REVISIONS, Revision
from seekgate_rewriters.families.profile import CheckpointFiles, Detection, Vision

_NAME = re.compile(r".*deepseek-?([vr]\d[^/]*)")
# A distillation is named after its teacher, but has another model's tokenizer and template.
_DISTILLATION = re.compile("distill|qwen|llama")
_MARKER_START = "<｜"


def detect_revision(files: CheckpointFiles, names: Sequence[str]) -> Detection | None:
    """None if the checkpoint is another model with a chat template. Stops if the signs leave it uncertain."""
    if files.template and not files.encoder and _MARKER_START not in files.template:
        # Other vendors use DeepSeek's architectures too.
        return None
    model_type = str(files.config.get("model_type") or "")
    of_type = [revision for revision in REVISIONS.values() if model_type in revision.model_types]
    for revision in of_type:
        if _fits_source(revision, files):
            return Detection(revision.profile.name, "the checkpoint's files")
    candidates = of_type or list(REVISIONS.values())
    for name in names:
        if named := _find_named(name, candidates):
            return Detection(named.profile.name, f"the name {name}")
    for revision in of_type:
        if revision.stands_for_type:
            return Detection(revision.profile.name, "the checkpoint's model type")
    if files.template and _is_another_model(model_type, names):
        return None
    choices = ", ".join(revision.profile.name for revision in candidates)
    raise SetupError(f"cannot tell which checkpoint this is; pass --profile with one of: {choices}, template")


def find_name_conflict(profile: str, control_tokens: Collection[str], names: Iterable[str]) -> str | None:
    """Says so if one of the names is that of a revision whose prompts this profile and tokenizer cannot give."""
    for name in names:
        named = _find_named(name, REVISIONS.values())
        if named is None or profile not in REVISIONS:
            continue
        # Revisions of one model type share their names too freely for a name to overrule the files.
        is_same_type = not set(named.model_types).isdisjoint(REVISIONS[profile].model_types)
        if not is_same_type or any(token in control_tokens for token in named.later_tokens):
            return (
                f"the engine's model is named {name}, but the tokenizer is not a {named.profile.name} checkpoint's; "
                "pass --tokenizer with the engine's checkpoint, or set --profile"
            )
    return None


def read_vision(profile: str, config: dict[str, Any]) -> Vision | None:
    read = REVISIONS[profile].read_vision
    return read(config) if read else None


def _fits_source(revision: Revision, files: CheckpointFiles) -> bool:
    if revision.needs_encoder and not files.encoder:
        return False
    source = files.encoder or files.template
    has_all = all(re.search(pattern, source) for pattern in revision.source_has)
    return has_all and not any(re.search(pattern, source) for pattern in revision.source_lacks)


def _find_named(name: str, candidates: Iterable[Revision]) -> Revision | None:
    version = _version_in(name)
    if _DISTILLATION.search(version):
        return None
    return next((revision for revision in candidates if re.match(revision.named, version)), None)


def _is_another_model(model_type: str, names: Iterable[str]) -> bool:
    if model_type:
        return not model_type.startswith("deepseek")
    return any(_DISTILLATION.search(_version_in(name)) for name in names)


def _version_in(name: str) -> str:
    """What follows "DeepSeek" in a name, in one spelling."""
    found = _NAME.search(re.sub("[._ ]", "-", name.lower()))
    return found[1] if found else ""
