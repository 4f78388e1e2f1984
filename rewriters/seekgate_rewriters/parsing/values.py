"""Turns the text of one argument into JSON, by what the model said of it and by the tool's schema."""

import json
import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import cached_property, lru_cache
from typing import Any

import msgspec

from seekgate_rewriters import jsontext
from seekgate_rewriters.types.conversation import Tool

_TYPE_BY_FIRST_CHARACTER = {"n": "null", "t": "boolean", "f": "boolean", "[": "array", "{": "object", '"': "string"}
_TYPE_BY_CLASS = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    list: "array",
    dict: "object",
    type(None): "null",
}
_PYTHON_CONSTANTS = {"True": "true", "False": "false", "None": "null"}
_CONSTANT_BEGINNINGS = frozenset(
    word[:length] for word in (*_PYTHON_CONSTANTS, *_PYTHON_CONSTANTS.values()) for length in range(len(word) + 1)
)
_LOOSE_PART = re.compile(
    r""""(?P<double>(?:[^"\\]|\\.)*+)(?P<closed>")?|'(?P<single>(?:[^'\\]|\\.)*+)(?P<single_closed>')?"""
    r"""|(?P<word>[^\s:,{}\[\]"'][^:,{}\[\]"']*+)(?P<colon>:)?|,\s*+(?=[}\]])""",
    re.S,
)
_ESCAPE_OR_QUOTE = re.compile(r'\\.|"', re.S)
_JSON_SPELLINGS = {"\\'": "'", '"': '\\"'}


class Spelling(Enum):
    """What the markup says of a value."""

    STRING = auto()  # a string of an object
    LITERAL = auto()  # any other value of a JSON object
    SAID_STRING = auto()
    SAID_NOT_STRING = auto()
    UNSAID = auto()


class Schema:
    """What a tool declares about its parameters. The definition is read once, and only if it is needed."""

    def __init__(self, tool: Tool | None) -> None:
        self.tool = tool
        self._types: dict[str, frozenset[str]] = {}

    @cached_property
    def properties(self) -> dict[str, Any]:
        """With those behind a reference or a union at the top, where Pydantic puts a model that holds itself."""
        listed = [node.get("properties") for node in self._alternatives(self._parameters)]
        return {key: schema for each in reversed(listed) if isinstance(each, dict) for key, schema in each.items()}

    def declares(self, key: str) -> bool:
        is_custom = self.tool is not None and self.tool.kind == "custom"
        return key in self.properties or (is_custom and key == "input")

    def types(self, key: str) -> frozenset[str]:
        """The JSON types that a parameter may have. None at all means that the schema does not say."""
        if key not in self._types:
            self._types[key] = self._find_types(self.properties.get(key, self._parameters.get("additionalProperties")))
        return self._types[key]

    @cached_property
    def _parameters(self) -> dict[str, Any]:
        definition = jsontext.read_object(self.tool.definition) if self.tool else None
        found = (definition or {}).get("parameters")
        return found if isinstance(found, dict) else {}

    def _find_types(self, schema: Any) -> frozenset[str]:
        types: set[str] = set()
        for node in self._alternatives(schema):
            match node:
                case {"type": str(name)}:
                    types.add(name)
                case {"type": list(names)}:
                    types.update(name for name in names if isinstance(name, str))
                case {"const": value}:
                    types.add(_TYPE_BY_CLASS[type(value)])
                case {"enum": list(values)}:
                    types.update(_TYPE_BY_CLASS[type(value)] for value in values)
            if node.get("nullable") is True and types:
                types.add("null")
        return frozenset(types)

    def _alternatives(self, schema: Any) -> Iterator[dict[str, Any]]:
        """A schema, and all that its references and unions lead to."""
        followed: set[str] = set()
        waiting = [schema]
        while waiting:
            node = waiting.pop()
            if isinstance(node, list):
                waiting += node
            elif isinstance(node, dict):
                yield node
                waiting += [node[keyword] for keyword in ("anyOf", "oneOf", "allOf") if keyword in node]
                reference = node.get("$ref")
                if isinstance(reference, str) and reference not in followed:
                    followed.add(reference)
                    waiting.append(self._resolve(reference))

    def _resolve(self, reference: str) -> Any:
        node: Any = self._parameters
        for step in reference.split("/")[1:]:
            node = node.get(step) if isinstance(node, dict) else None
        return node


def quoted(text: str) -> str:
    return msgspec.json.encode(text).decode()


def unescaped(text: str) -> str:
    """The string that `text` spells between quotes, or `text` itself if an escape is not valid."""
    if "\\" not in text:
        return text
    escaped = _ESCAPE_OR_QUOTE.sub(lambda mark: _JSON_SPELLINGS.get(mark[0], mark[0]), text)
    try:
        value: str = json.loads(f'"{escaped}"', strict=False)
        value.encode()
    except ValueError:
        return text
    return value


@lru_cache(256)
def unescaped_character(escape: str) -> str:
    return unescaped(escape)


def is_surely_string(spelling: Spelling, types: frozenset[str]) -> bool:
    """Whether a value is a string, whatever its text."""
    if spelling is Spelling.SAID_STRING:
        return not types or "string" in types
    return spelling is Spelling.STRING or (spelling is Spelling.UNSAID and types == {"string"})


def cannot_be_json(beginning: str) -> bool:
    word = beginning.strip()
    return word not in _CONSTANT_BEGINNINGS and word[0] not in "[{\"'-0123456789"


def as_json(text: str, spelling: Spelling, types: frozenset[str]) -> str | None:
    """The value as JSON, or None if it is the string `text`. The schema wins over a type that it rules out."""
    value = text.strip()
    if not jsontext.is_json(value):
        if spelling is Spelling.UNSAID and not types:
            return None
        value = _LOOSE_PART.sub(_mend, value)
        if not jsontext.is_json(value):
            return None
    found = _TYPE_BY_FIRST_CHARACTER.get(value[0]) or ("integer" if value.lstrip("-").isdigit() else "number")
    fits = found in types or (found == "integer" and "number" in types)
    match spelling:
        case Spelling.SAID_STRING:
            is_json = fits
        case Spelling.SAID_NOT_STRING:
            # A null that was said to be one stands for no value, never for the word.
            is_json = fits or "string" not in types or found == "null"
        case Spelling.UNSAID if found == "string":
            is_json = bool(types) and "string" not in types
        case Spelling.UNSAID:
            is_json = fits or "string" not in types
        case _:
            is_json = True
    return value if is_json else None


def _mend(part: re.Match[str]) -> str:
    """Respells one part of a value as Python or JavaScript would print it. A trailing comma goes."""
    if part["closed"]:
        return quoted(unescaped(part["double"]))
    if part["single_closed"]:
        return quoted(unescaped(part["single"]))
    if part["colon"]:
        return f"{quoted(part['word'].strip())}:"
    if part["word"]:
        return _PYTHON_CONSTANTS.get(part["word"].strip(), part["word"])
    return "" if part[0].startswith(",") else part[0]
