"""A tokenizer's added tokens, and which of them are control tokens."""

import codecs
from collections.abc import Iterable
from pathlib import Path

import msgspec

from seekgate_rewriters.errors import SetupError
from seekgate_rewriters.families.dialects import DIALECTS
from seekgate_rewriters.types.marker import ControlVocabulary


class AddedToken(msgspec.Struct, frozen=True):
    """A token that is found in the text before the rest is split, with the flags that transformers gives it."""

    content: str
    id: int = 0
    special: bool = False
    lstrip: bool = False
    rstrip: bool = False
    normalized: bool = False
    single_word: bool = False


class _TokenizerFile(msgspec.Struct):
    added_tokens: list[AddedToken] = []


class _TokenizerConfig(msgspec.Struct):
    added_tokens_decoder: dict[int, AddedToken] = {}


def read_added_tokens(tokenizer_file: Path) -> list[AddedToken]:
    """In the order of their ids. As in transformers, tokenizer_config.json adds tokens and overrides flags."""
    in_file = _read(tokenizer_file, _TokenizerFile).added_tokens if tokenizer_file.suffix == ".json" else []
    by_id = {token.id: token for token in in_file}
    config = tokenizer_file.with_name("tokenizer_config.json")
    if config.is_file():
        for id, token in _read(config, _TokenizerConfig).added_tokens_decoder.items():
            if by_id.get(id, token).content == token.content:
                by_id[id] = msgspec.structs.replace(token, id=id)
    return [by_id[id] for id in sorted(by_id)]


def find_control_tokens(added: Iterable[AddedToken], template: str | None = None) -> ControlVocabulary:
    """Without a chat template, all but whitespace are control tokens.

    Gemma adds HTML tags as tokens too, and is trained to get them from text. So with a template, a token must be
    flagged special, have the bars of a marker, or be one that the template or any family's model writes.
    """
    written = {marker for dialect in DIALECTS.values() for marker in dialect.preserved_tokens}

    def is_control(token: AddedToken) -> bool:
        if token.content.isspace():
            return False
        if template is None or token.special:
            return True
        has_bars = "|" in token.content or "\N{FULLWIDTH VERTICAL LINE}" in token.content
        return has_bars or token.content in template or token.content in written

    control = list(filter(is_control, added))
    return ControlVocabulary(
        tokens=frozenset(token.content for token in control),
        strip_before=frozenset(token.content for token in control if token.lstrip),
        strip_after=frozenset(token.content for token in control if token.rstrip),
    )


def _read[T](file: Path, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(file.read_bytes().removeprefix(codecs.BOM_UTF8), type=shape)
    except (OSError, msgspec.DecodeError) as error:
        raise SetupError(f"cannot read the tokenizer {file}: {error}") from None
