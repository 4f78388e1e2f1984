"""DeepSeek's control tokens."""

import re

from seekgate_rewriters.types.marker import Marker, split_markers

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
IMAGE = Marker("<｜deepseek_image｜>")
FIM_BEGIN = Marker("<｜fim▁begin｜>")
FIM_HOLE = Marker("<｜fim▁hole｜>")
FIM_END = Marker("<｜fim▁end｜>")

OUTPUT_MARKERS = THINK, END_THINK, DSML, CALLS, END_CALLS, CALL, END_CALL, CALL_SEPARATOR

_IN_FORMAT_TEXT = re.compile(f"({THINK}|{END_THINK}|{DSML}|<｜[^｜]+｜>)")


def markup(text: str) -> list[str]:
    """The pieces of a format's own text. Never pass it text from a request."""
    return split_markers(_IN_FORMAT_TEXT, text)
