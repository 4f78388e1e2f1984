"""Reads a JSON schema as the kinds of value that it allows, which is all that the grammars need of it.

A grammar may allow more than the schema does, because the arguments are checked afterwards.
"""

from typing import Any
from urllib.parse import unquote

import msgspec

ALL_TYPES = ("string", "number", "boolean", "null", "array", "object")
MAX_DEPTH = 64
# Work is counted in characters of schema that are copied, and looking at one node counts as this many.
_WORK_OF_VISIT = 100

Schema = dict[str, Any]


class NoGrammarError(Exception):
    """No grammar of ours allows every value that the schema does, or it would be too large."""


class Form(msgspec.Struct, frozen=True):
    """One kind of value that a schema allows."""

    type: str
    schema: Schema
    """The part of the schema that describes it, with no reference or union at its top."""
    values: list[Any] | None = None
    """The only values, if the schema lists them."""


class Property(msgspec.Struct, frozen=True):
    """One member of an object."""

    key: str
    schema: Any
    is_required: bool


class SchemaReader:
    """Follows references and unions inside one valid schema.

    A few references can spell an exponential number of alternatives, so it gives up after `max_work`.
    """

    def __init__(self, root: Schema, max_work: int) -> None:
        self._root = root
        self._work_left = max_work

    def resolve(self, reference: str) -> Any:
        if reference != "#" and not reference.startswith("#/"):
            raise NoGrammarError
        node: Any = self._root
        try:
            for part in unquote(reference).split("/")[1:]:
                key = part.replace("~1", "/").replace("~0", "~")
                node = node[int(key)] if isinstance(node, list) else node[key]
        except LookupError, TypeError, ValueError:
            raise NoGrammarError from None
        self._work_left -= len(msgspec.json.encode(node))
        return node

    def visit(self, depth: int) -> None:
        """Counts a step of work."""
        self._work_left -= _WORK_OF_VISIT
        if self._work_left < 0 or depth > MAX_DEPTH:
            raise NoGrammarError

    def forms(self, schema: Any, depth: int = 0) -> list[Form]:
        self.visit(depth)
        if not isinstance(schema, dict):
            return self.forms({}, depth) if schema else []
        if "$ref" in schema:
            return self.forms(self.resolve(schema["$ref"]), depth + 1)
        if "const" in schema or "enum" in schema:
            return _listed_forms(schema)
        if "type" not in schema:
            if branches := schema.get("anyOf") or schema.get("oneOf"):
                return [form for branch in branches for form in self.forms(branch, depth + 1)]
            if len(schema.get("allOf", ())) == 1 and "properties" not in schema:
                return self.forms(schema["allOf"][0], depth + 1)
        types = schema.get("type", ("object",) if "properties" in schema else ALL_TYPES)
        if isinstance(types, str):
            return [Form(types, schema)]
        self._work_left -= _WORK_OF_VISIT * len(types)
        return [Form(name, schema) for name in types]


def _listed_forms(schema: Schema) -> list[Form]:
    values = [schema["const"]] if "const" in schema else schema["enum"]
    strings = [value for value in values if isinstance(value, str)]
    others = [value for value in values if not isinstance(value, str)]
    return [Form(name, schema, listed) for name, listed in (("string", strings), ("other", others)) if listed]


def properties_of(schema: Schema) -> list[Property] | None:
    """An object's members in the schema's order. None if it is meant to have others than those that it lists."""
    listed = schema.get("properties", {})
    required = set(schema.get("required", ()))
    others = schema.get("additionalProperties", not listed)
    is_composed = any(keyword in schema for keyword in ("patternProperties", "allOf", "anyOf", "oneOf", "if"))
    if others is not False or is_composed or not required <= listed.keys():
        return None
    return [Property(key, member, key in required) for key, member in listed.items() if member is not False]
