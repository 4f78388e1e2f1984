"""Follows the answer's Markdown, to tell markup that the model quotes from markup that it means."""

import re
from collections.abc import Callable
from enum import Enum, auto

_CODE_START = re.compile(
    r"^[ \t>]*+(?P<fence>`{3,}+(?=[^`\n]*+$)|~{3,}+)|(?P<late_fence>`{3,}+)(?=[\w+-]*+[ \t]*+$)|(?<!\\)`++", re.M
)
# A span may close on the line after a call, so that line feed does not end it.
_SPAN_MARK = re.compile(r"(?P<reopens>(?<= )`++(?=\w))|`++|\n(?!`++(?!\w))")
_FENCE_END = re.compile(r"^[ \t>]*+(`{3,}+|~{3,}+)(?!\w)|(?<!`)(`{3,}+)[ \t\r]*+$", re.M)
_BEFORE_A_MENTION = frozenset(" \"'“‘(*")


class CodeEnding(Enum):
    """How inline code or a fence came to an end."""

    CLOSED = auto()
    LEFT_OPEN = auto()


class Prose:
    """The answer so far. It is read only when markup turns up, so an ordinary token costs one `append`."""

    def __init__(self, find_tag: Callable[[str], object], has_begun: bool) -> None:
        self._unread: list[str] = []
        self.add = self._unread.append
        self.mentions_tags = False
        """A tag has been left as text, so a later closing tag belongs to it."""
        self._find_tag = find_tag
        self._has_begun = has_begun
        self._last_character = ""
        self._span = ""
        self._fence = ""

    @property
    def is_empty(self) -> bool:
        return not (self._has_begun or self._unread or self._last_character)

    @property
    def in_code(self) -> bool:
        return bool(self._span or self._fence)

    @property
    def leads_to_mention(self) -> bool:
        """Whether a tag here would stand in a sentence as a word does."""
        return self._last_character in _BEFORE_A_MENTION

    def read_all(self) -> CodeEnding | None:
        """Reads what was added. If code ended in it, says how the first did."""
        text = "".join(self._unread)
        self._unread.clear()
        return self._read(text)

    def read_whole_lines(self) -> CodeEnding | None:
        """As `read_all`, but leaves the last line, which may go on."""
        lines, line_feed, rest = "".join(self._unread).rpartition("\n")
        self._unread[:] = [line_feed + rest]
        return self._read(lines)

    def _read(self, text: str) -> CodeEnding | None:
        self._last_character = text[-1:] or self._last_character
        self.mentions_tags = self.mentions_tags or bool(self._find_tag(text))
        if not (self.in_code or "`" in text or "~" in text):
            return None
        first_ending = None
        at = 0
        while mark := self._next_mark(text, at):
            at = mark.end()
            ending = self._follow(mark)
            first_ending = first_ending or ending
        return first_ending

    def _next_mark(self, text: str, at: int) -> re.Match[str] | None:
        if self._fence:
            return _FENCE_END.search(text, at)
        return (_SPAN_MARK if self._span else _CODE_START).search(text, at)

    def _follow(self, mark: re.Match[str]) -> CodeEnding | None:
        if self._fence:
            if (mark[1] or mark[2]).startswith(self._fence):
                self._fence = ""
                return CodeEnding.CLOSED
        elif not self._span:
            self._fence = mark["fence"] or mark["late_fence"] or ""
            self._span = "" if self._fence else mark[0]
        elif mark[0] == "\n":
            self._span = ""
            return CodeEnding.LEFT_OPEN
        elif mark[0] == self._span:
            if mark["reopens"]:
                return CodeEnding.LEFT_OPEN
            self._span = ""
            return CodeEnding.CLOSED
        return None
