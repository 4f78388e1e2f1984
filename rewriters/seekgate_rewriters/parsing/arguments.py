"""Writes a call's arguments as they arrive, however the model spelled them."""

from typing import Any

import msgspec

from seekgate_rewriters import jsontext
from seekgate_rewriters.types.conversation import Tool
from seekgate_rewriters.types.events import Arguments, Event

_WRAPPERS = ("arguments", "input")
_JSON_TYPES = {"n": "null", "t": "boolean", "f": "boolean", "[": "array", "{": "object", '"': "string"}


def _quoted(text: str) -> str:
    return msgspec.json.encode(text).decode()


class FreeText:
    """The input of a custom tool: the text of its parameter."""

    def __init__(self, events: list[Event]) -> None:
        self.recovered = False
        self._events = events
        self._has_value = False
        self._skipping = False

    def begin(self, key: str, is_string: bool | None) -> None:
        self._skipping = self._has_value
        self.recovered |= self._skipping or key != "input"
        self._has_value = True

    def add(self, text: str) -> None:
        if not self._skipping:
            self._events.append(Arguments(text))

    def end(self) -> None:
        pass

    def close(self, junk: str) -> None:
        if junk and not self._has_value:
            self.add(junk)


class JsonObject:
    """Strings stream. Any other value waits until it is known to be JSON, and is otherwise sent as a string.

    So what has been sent can always be completed, and only `close` completes it.
    """

    def __init__(self, events: list[Event], tool: Tool | None) -> None:
        self.recovered = False
        self._events = events
        self._tool = tool
        self._count = 0
        self._key = ""
        self._is_string: bool | None = None
        self._held: list[str] | None = None
        self._wrapper: tuple[str, str] | None = None
        events.append(Arguments("{"))

    def begin(self, key: str, is_string: bool | None) -> None:
        """`is_string` is None when the model did not say."""
        if self._wrapper:
            self._write_member(*self._wrapper)
            self._wrapper = None
        if is_string is None:
            self.recovered = True
            is_string = self._types(key) == {"string"} or None
        self._key, self._is_string = key, is_string
        self._held = None if is_string and not self._may_wrap(key) else []
        if self._held is None:
            self._write_member(key, '"')

    def add(self, text: str) -> None:
        if self._held is None:
            self._events.append(Arguments(_quoted(text)[1:-1]))
        else:
            self._held.append(text)

    def end(self) -> None:
        if self._held is None:
            self._events.append(Arguments('"'))
        elif self._may_wrap(self._key):
            self._wrapper = self._key, self._as_json("".join(self._held))
        else:
            self._write_member(self._key, self._as_json("".join(self._held)))

    def close(self, junk: str) -> None:
        """`junk` is text of the call that is not a member."""
        if self._wrapper:
            self._unwrap(*self._wrapper)
        if junk and self._count:
            self._write_member("unparsed_arguments", _quoted(junk))
        elif junk:
            self._unwrap("arguments", _quoted(junk))
        self._events.append(Arguments("}"))

    def _write_member(self, key: str, value: str) -> None:
        self._events.append(Arguments(f"{', ' if self._count else ''}{_quoted(key)}: {value}"))
        self._count += 1

    def _as_json(self, text: str) -> str:
        value = text.strip(" \t\r\n")
        if not self._is_string and jsontext.is_json(value):
            types = self._types(self._key) if self._is_string is None else set()
            found = {_JSON_TYPES[value[0]]} if value[0] in _JSON_TYPES else {"number", "integer"}
            if "string" not in types or found & (types - {"string"}):
                return value
        self.recovered |= not self._is_string
        return _quoted(text)

    def _may_wrap(self, key: str) -> bool:
        return key in _WRAPPERS and not self._count and self._tool is not None and key not in self._properties()

    def _unwrap(self, key: str, value: str) -> None:
        """A model that has seen wrapped arguments in its history copies them."""
        inner = jsontext.read_object(value) if self._tool else None
        while inner and len(inner) == 1 and self._may_wrap(wrapper := next(iter(inner))):
            inner = jsontext.read_object(jsontext.dumps(inner[wrapper]))
        if (
            inner is None
            or not inner.keys() <= self._properties().keys()
            or not jsontext.is_json(jsontext.dumps(inner))
        ):
            self._write_member(key, value)
            return
        self.recovered = True
        for name, member in inner.items():
            self._write_member(name, jsontext.dumps(member))

    def _properties(self) -> dict[str, Any]:
        node: Any = jsontext.read_object(self._tool.definition) if self._tool else None
        for key in ("parameters", "properties"):
            node = node.get(key) if isinstance(node, dict) else None
        return node if isinstance(node, dict) else {}

    def _types(self, key: str) -> set[str]:
        return _declared_types(self._properties().get(key))


def _declared_types(schema: Any) -> set[str]:
    if isinstance(schema, str):
        return {schema}
    if isinstance(schema, dict):
        return _declared_types([schema.get("type"), schema.get("anyOf"), schema.get("oneOf")])
    return {name for item in schema for name in _declared_types(item)} if isinstance(schema, list) else set()
