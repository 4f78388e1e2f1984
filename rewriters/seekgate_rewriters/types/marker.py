"""Control tokens. A prompt is a list of pieces, and only a piece of type `Marker` can become one."""

import re


class Marker(str):
    """A control token, as opposed to text that spells one."""

    __slots__ = ()


BOS = Marker("<｜begin▁of▁sentence｜>")
EOS = Marker("<｜end▁of▁sentence｜>")
USER = Marker("<｜User｜>")
ASSISTANT = Marker("<｜Assistant｜>")
SYSTEM = Marker("<｜System｜>")
LATEST_REMINDER = Marker("<｜latest_reminder｜>")
THINK = Marker("<think>")
END_THINK = Marker("</think>")
DSML = Marker("｜DSML｜")
CALLS = Marker("<｜tool▁calls▁begin｜>")
END_CALLS = Marker("<｜tool▁calls▁end｜>")
CALL = Marker("<｜tool▁call▁begin｜>")
END_CALL = Marker("<｜tool▁call▁end｜>")
CALL_SEPARATOR = Marker("<｜tool▁sep｜>")
OUTPUTS = Marker("<｜tool▁outputs▁begin｜>")
END_OUTPUTS = Marker("<｜tool▁outputs▁end｜>")
OUTPUT = Marker("<｜tool▁output▁begin｜>")
END_OUTPUT = Marker("<｜tool▁output▁end｜>")

OUTPUT_MARKERS = THINK, END_THINK, DSML, CALLS, END_CALLS, CALL, END_CALL, CALL_SEPARATOR

_IN_FORMAT_TEXT = re.compile(f"({THINK}|{END_THINK}|{DSML}|<｜[^｜]+｜>)")


def markup(text: str) -> list[str]:
    """The pieces of a format's own text. Never pass it text from a request."""
    return split_markers(_IN_FORMAT_TEXT, text)


def split_markers(markers: re.Pattern[str], text: str) -> list[str]:
    """Splits `text` at the matches of a pattern that is one group; those become markers."""
    return [Marker(piece) if index % 2 else piece for index, piece in enumerate(markers.split(text)) if piece]
