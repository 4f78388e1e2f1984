"""Reads the inside of one call: DSML parameters, or a JSON object."""

import json
import re

import regex

from seekgate_rewriters.parsing.arguments import FreeText, JsonObject
from seekgate_rewriters.parsing.patterns import END_THINK, InCall
from seekgate_rewriters.types.events import CallOutcome

_FENCE = re.compile(r"\A\s*```(?:json)?|```\Z")
_PUNCTUATION = " \t\r\n{},"


class CallReader:
    def __init__(self, states: InCall, tagged: bool, arguments: FreeText | JsonObject, recovered: bool) -> None:
        self.state = states.opening if tagged else states.members
        self.in_value = self._has_members = False
        self._states = states
        self._arguments = arguments
        self._recovered = recovered
        self._stray: list[str] = []
        self._depth = 0
        self._in_quotes = False

    def on_text(self, text: str) -> None:
        if self.in_value:
            self._arguments.add(text)
        else:
            self._stray.append(text)

    def on_match(self, match: regex.Match[str]) -> None:
        states = self._states
        match match.lastgroup:
            case "parameter":
                self._recovered |= self.in_value
                self._begin(match["key"], match["string"] == "true" if match["string"] else None)
                self.state = states.parameters
            case "parameter_end":
                self._recovered |= not (self.in_value and match["proper"])
                self._end_value()
            case "json":
                self._recovered = True
                self.state = states.members
            case "member":
                self._begin(_unescape(match["key"]), bool(match["quote"]))
                self.state = states.json_string if match["quote"] else states.json_value
            case "escape":
                self._arguments.add(_unescape(match[0]))
            case "string_end":
                self._end_value()
                self.state = states.members
            case "punctuation":
                self._follow_nesting(match[0])

    @property
    def could_be_whole(self) -> bool:
        """Whether the output may end here, with no closing markup, and still be all that the model meant."""
        stray = self._stray_text()
        if self.state is self._states.members:
            return stray.endswith("}")
        return self._has_members and not self.in_value and "<" not in stray

    def close(self, properly: bool) -> tuple[CallOutcome, str]:
        """The outcome, and any prose that the model wrote inside the call, which is content."""
        recovered = self._recovered or self.in_value or not properly
        self._end_value()
        junk, prose = self._stray_text(), ""
        is_json = self.state not in (self._states.opening, self._states.parameters)
        if self._has_members and is_json and "}" in junk:
            junk, _, prose = junk.rpartition("}")
        elif self._has_members and not is_json and "<" not in junk:
            junk, prose = "", junk
        else:
            recovered |= is_json and not junk.endswith("}")
        # Junk may be an argument that was spelled wrongly. Sent along, the tool's complaint lets the model try again.
        if not junk.strip(_PUNCTUATION):
            junk = ""
        self._arguments.close(junk.strip(_PUNCTUATION) if self._has_members else junk)
        prose = prose.strip().removeprefix("```")
        return "recovered" if recovered or junk or prose or self._arguments.recovered else "clean", prose

    def _stray_text(self) -> str:
        # A call that began in the reasoning may have the reasoning's end inside it.
        return _FENCE.sub("", "".join(self._stray).replace(END_THINK, "").rstrip()).strip()

    def _begin(self, key: str, is_string: bool | None) -> None:
        self._end_value()
        self._arguments.begin(key, is_string)
        self.in_value = self._has_members = True

    def _end_value(self) -> None:
        if self.in_value:
            self._arguments.end()
            self.in_value = False

    def _follow_nesting(self, mark: str) -> None:
        """Finds where a JSON value other than a string ends."""
        if mark == '"':
            self._in_quotes = not self._in_quotes
        elif self._in_quotes:
            pass
        elif mark in "{[":
            self._depth += 1
        elif mark in "}]" and self._depth:
            self._depth -= 1
        elif mark in "}," and not self._depth:
            self._end_value()
            self.state = self._states.members
        self.on_text(mark)


def _unescape(text: str) -> str:
    try:
        value: str = json.loads(f'"{text}"', strict=False)
        value.encode()
    except ValueError:
        return text
    return value
