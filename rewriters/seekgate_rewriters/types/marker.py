"""Control tokens. A prompt is a list of pieces, and only a piece of type `Marker` can become one."""

import re


class Marker(str):
    """A control token, as opposed to text that spells one."""

    __slots__ = ()


def split_markers(markers: re.Pattern[str], text: str) -> list[str]:
    """Splits `text` at the matches of a pattern that is one group; those become markers."""
    return [Marker(piece) if index % 2 else piece for index, piece in enumerate(markers.split(text)) if piece]
