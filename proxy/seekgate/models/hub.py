"""Finds a checkpoint's files, in a folder or on the Hugging Face hub."""

import re
from functools import cache
from pathlib import Path

from seekgate_rewriters import Checkpoint, Tokenizer
from seekgate_rewriters.errors import SetupError
from seekgate_rewriters.families.checkpoint import FILES

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_FIX = "pass --tokenizer with the checkpoint's folder or hub id, such as deepseek-ai/DeepSeek-V4-Flash"


def open_checkpoint(source: str) -> Checkpoint:
    path = Path(source).expanduser()
    if path.exists():
        return Checkpoint(path if path.is_dir() else path.parent)
    if not _HUB_ID.fullmatch(source):
        raise SetupError(f"there is no folder {source} on this machine; {_FIX}")
    return Checkpoint(_download(source))


def find_checkpoint(engine_paths: list[str]) -> Checkpoint:
    """The checkpoint at a path or hub id that the engine reports."""
    for source in engine_paths:
        if Path(source).is_dir() or Path(source).with_name("tokenizer.json").is_file():
            return open_checkpoint(source)
    for source in engine_paths:
        if _HUB_ID.fullmatch(source) and not source.endswith(".gguf"):
            return open_checkpoint(source)
    raise SetupError(f"the engine's tokenizer ({', '.join(engine_paths)}) is not on this machine; {_FIX}")


def load_tokenizer(checkpoint: Checkpoint) -> Tokenizer:
    """Models that share a tokenizer file share its memory."""
    file = checkpoint.tokenizer_file.resolve()
    return _load_tokenizer(file, file.stat().st_mtime_ns)


@cache
def _load_tokenizer(file: Path, _version: int) -> Tokenizer:
    return Tokenizer(file)


@cache
def _download(hub_id: str) -> Path:
    from huggingface_hub import snapshot_download  # slow to import, and not needed with a folder
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    try:
        return Path(snapshot_download(hub_id, allow_patterns=list(FILES)))
    except Exception as error:  # the hub client's network errors have no common base
        raise SetupError(
            f"{hub_id} is no folder, and the hub did not give it ({type(error).__name__}); {_FIX}"
        ) from None
