"""Control tokens. A prompt is a list of pieces, and only a piece of type `Marker` can become one."""

import re
from dataclasses import dataclass


class Marker(str):
    """A control token, as opposed to text that spells one."""

    __slots__ = ()


@dataclass(frozen=True, kw_only=True)
class ControlVocabulary:
    """A tokenizer's control tokens. Its other added tokens are ordinary text."""

    tokens: frozenset[str]
    strip_before: frozenset[str] = frozenset()
    """Those that swallow the whitespace before them."""
    strip_after: frozenset[str] = frozenset()
    """Those that swallow the whitespace after them."""


def split_markers(markers: re.Pattern[str], text: str) -> list[str]:
    """Splits `text` at the matches of a pattern that is one group; those become markers."""
    return [Marker(piece) if index % 2 else piece for index, piece in enumerate(markers.split(text)) if piece]
