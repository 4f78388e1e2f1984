"""Finds a checkpoint's files, in a folder or on the Hugging Face hub."""

import re
from functools import cache
from pathlib import Path

from seekgate_rewriters.errors import SetupError
from seekgate_rewriters.families.checkpoint import FILES, TOKENIZER_FILES

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_FIX = "pass --tokenizer with the checkpoint's folder or hub id, such as deepseek-ai/DeepSeek-V4-Flash"


def find_folder(source: str, revision: str | None) -> Path:
    """`source` is a folder, a file in it, or a hub id. `revision` applies to a hub id."""
    path = Path(source).expanduser()
    if path.exists():
        return (path if path.is_dir() else path.parent).resolve()
    if not _HUB_ID.fullmatch(source):
        raise SetupError(f"there is no folder {source} on this machine; {_FIX}")
    return _download(source, revision)


def choose_source(engine_paths: list[str]) -> str:
    """Of the paths and hub ids that the engine reports, the one that leads to its checkpoint."""
    for source in engine_paths:
        if Path(source).is_dir() or any(Path(source).with_name(name).is_file() for name in TOKENIZER_FILES):
            return source
    for source in engine_paths:
        if _HUB_ID.fullmatch(source) and not source.endswith(".gguf"):
            return source
    raise SetupError(f"the engine's tokenizer ({', '.join(engine_paths)}) is not on this machine; {_FIX}")


@cache
def _download(hub_id: str, revision: str | None) -> Path:
    # These are slow to import, and not needed with a folder.
    from huggingface_hub import snapshot_download, try_to_load_from_cache
    from huggingface_hub.errors import LocalEntryNotFoundError
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    try:
        return Path(snapshot_download(hub_id, revision=revision, allow_patterns=list(FILES)))
    except Exception as error:  # the hub client's network errors have no common base
        if isinstance(error, LocalEntryNotFoundError):
            # The hub is out of reach, and an engine's own download lacks the files that the engine has no use for.
            for name in TOKENIZER_FILES:
                cached = try_to_load_from_cache(hub_id, name, revision=revision)
                if isinstance(cached, str):
                    return Path(cached).parent
        wanted = f"its revision {revision}" if revision else "it"
        raise SetupError(
            f"{hub_id} is no folder, and the hub did not give {wanted} ({type(error).__name__}); {_FIX}"
        ) from None
