"""Writes a call's arguments as they arrive, however the model spelled them.

Each method of a writer gives the text that can now be sent, which may be none.
"""

from typing import Any

import msgspec

from seekgate_rewriters import jsontext
from seekgate_rewriters.parsing.values import (
    Schema,
    Spelling,
    as_json,
    cannot_be_json,
    is_surely_string,
    quoted,
    unescaped,
)

_WRAPPERS = ("arguments", "input")
# So many characters of a value show whether it could be anything but a string.
_BEGINNING = 16


class _HeldValue(msgspec.Struct, gc=False):
    key: str
    spelling: Spelling
    pieces: list[str] = msgspec.field(default_factory=list)
    length: int = 0

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    def add(self, text: str) -> str:
        """Gives the value's beginning if `text` has made it longer."""
        is_at_beginning = self.length < _BEGINNING
        self.pieces.append(text)
        self.length += len(text)
        return "".join(self.pieces)[:_BEGINNING] if is_at_beginning else ""


class JsonObject:
    """The arguments of a function. Strings stream; any other value waits until it is known to be JSON.

    So what has been sent can always be completed, and only `close` completes it.
    """

    opening = "{"

    def __init__(self, schema: Schema) -> None:
        self.repairs: set[str] = set()
        self._schema = schema
        self._count = 0
        self._held: _HeldValue | None = None
        self._wrapper: _HeldValue | None = None

    def begin(self, key: str, spelling: Spelling) -> str:
        written = ""
        if self._wrapper:
            written = self._member(self._wrapper.key, self._json(self._wrapper))
            self._wrapper = None
        if spelling is Spelling.STRING and not self._may_wrap(key):
            return written + self._member(key, '"')
        self._held = _HeldValue(key, spelling)
        return written

    def add(self, text: str) -> str:
        held = self._held
        if held is None:
            return quoted(text)[1:-1]
        beginning = held.add(text)
        # The schema comes second, because most strings show what they are without it being read.
        if not (beginning and (cannot_be_json(beginning) or self._is_declared_string(held))):
            return ""
        self._held = None
        return self._member(held.key, self._string(held)[:-1])

    def end(self) -> str:
        held = self._held
        self._held = None
        if held is None:
            return '"'
        if self._may_wrap(held.key):
            self._wrapper = held
            return ""
        return self._member(held.key, self._json(held))

    def close(self, junk: str) -> str:
        """`junk` may be an argument that was spelled wrongly. Sent along, it lets the tool say what to correct."""
        written = self._unwrap(self._wrapper.key, self._json(self._wrapper)) if self._wrapper else ""
        if junk.startswith('"') and not self._count and jsontext.is_json(junk):
            written += self._unwrap("arguments", junk)
        elif junk:
            written += self._member("unparsed_arguments" if self._count else "arguments", quoted(junk))
        return written + "}"

    def _is_declared_string(self, held: _HeldValue) -> bool:
        return not self._may_wrap(held.key) and is_surely_string(held.spelling, self._types(held.key, held.spelling))

    def _member(self, key: str, value: str) -> str:
        separator = ", " if self._count else ""
        self._count += 1
        return f"{separator}{quoted(key)}: {value}"

    def _types(self, key: str, spelling: Spelling) -> frozenset[str]:
        return frozenset() if spelling in (Spelling.STRING, Spelling.LITERAL) else self._schema.types(key)

    def _json(self, held: _HeldValue) -> str:
        text = held.text
        types = self._types(held.key, held.spelling)
        value = None if is_surely_string(held.spelling, types) else as_json(text, held.spelling, types)
        if value is None:
            return self._string(held)
        if held.spelling is Spelling.SAID_STRING:
            self.repairs.add("retyped_value")
        if held.spelling is Spelling.LITERAL and value != text.strip():
            self.repairs.add("invalid_json")
        return value

    def _string(self, held: _HeldValue) -> str:
        if held.spelling in (Spelling.LITERAL, Spelling.SAID_NOT_STRING):
            self.repairs.add("retyped_value")
        return quoted(held.text)

    def _may_wrap(self, key: str) -> bool:
        is_first = key in _WRAPPERS and not self._count
        return is_first and self._schema.tool is not None and key not in self._schema.properties

    def _unwrap(self, key: str, value: str) -> str:
        """A model that has seen wrapped arguments in its history copies them."""
        inner = jsontext.read_object(value)
        while inner and len(inner) == 1 and self._may_wrap(wrapper := next(iter(inner))):
            inner = jsontext.read_object(jsontext.dumps(inner[wrapper]))
        fits = inner is not None and inner.keys() <= self._schema.properties.keys()
        if inner is None or not fits or not jsontext.is_json(jsontext.dumps(inner)):
            return self._member(key, value)
        self.repairs.add("wrapped_arguments")
        return "".join(self._member(name, jsontext.dumps(member)) for name, member in inner.items())


class FreeText:
    """The input of a custom tool: the text of its `input` parameter, or else of the likeliest other."""

    opening = ""

    def __init__(self) -> None:
        self.repairs: set[str] = set()
        self._values: list[_HeldValue] = []
        self._streamed: _HeldValue | None = None

    def begin(self, key: str, spelling: Spelling) -> str:
        self._values.append(_HeldValue(key, spelling))
        if key != "input" or len(self._values) > 1:
            self.repairs.add("custom_input")
        return ""

    def add(self, text: str) -> str:
        value = self._values[-1]
        if self._streamed:
            return text if value is self._streamed else ""
        beginning = value.add(text)
        # Input that begins as JSON does may turn out to be wrapped or quoted.
        if value.key != "input" or not beginning.strip() or beginning.lstrip().startswith(("{", '"')):
            return ""
        self._streamed = value
        return value.text

    def end(self) -> str:
        return ""

    def close(self, junk: str) -> str:
        if self._streamed:
            return ""
        if not self._values:
            return junk
        value = max(self._values, key=lambda value: (value.key == "input", value.key in _WRAPPERS, value.length))
        text = value.text
        is_string = value.spelling in (Spelling.STRING, Spelling.SAID_STRING)
        unwrapped = _unwrapped_input(text if is_string else _unquoted(text))
        if unwrapped != text:
            self.repairs.add("custom_input")
        return unwrapped


Writer = JsonObject | FreeText


def writer_for(schema: Schema) -> Writer:
    return FreeText() if schema.tool and schema.tool.kind == "custom" else JsonObject(schema)


def _unquoted(text: str) -> str:
    value = as_json(text, Spelling.LITERAL, frozenset()) if text.lstrip().startswith('"') else None
    return unescaped(value[1:-1]) if value else text


def _unwrapped_input(text: str) -> str:
    value: Any = text
    while True:
        members = value
        if isinstance(value, str) and value.lstrip().startswith("{"):
            members = jsontext.read_object(as_json(value, Spelling.LITERAL, frozenset()) or "")
        if not (isinstance(members, dict) and len(members) == 1 and next(iter(members)) in _WRAPPERS):
            return value if isinstance(value, str) else text
        (value,) = members.values()
