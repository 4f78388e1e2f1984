"""Respells a schema as JSON Schema 2020-12. SDKs mix in older drafts, OpenAPI and their own language's patterns."""

import re
from collections.abc import Iterator
from typing import Any

from seekgate_rewriters.constraints.schema import Schema

_HOLD_SCHEMAS_BY_NAME = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_HOLD_SCHEMAS = (
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
    *("anyOf", "oneOf", "allOf", "not", "if", "then", "else"),
)
# These say nothing of which values fit, so a flaw in one is no reason to refuse the tool.
_ANNOTATIONS = ("$schema", "$comment", "title", "description", "examples")
_EXCLUSIVE_BOUNDS = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}
_TUPLE_MEMBER = re.compile(r"(?<!/properties)/items(?=/\d)")

# The longer parts are matched so that nothing inside them is respelled.
_PATTERN_PART = re.compile(r"\\[pPux]\{|\\[wds]-|\\.|\{\d+,?\d*\}|\{|\(\?P<", re.S)
_PATTERN_SPELLINGS = {
    # Python's.
    "(?P<": "(?<",
    r"\A": "^",
    r"\Z": "$",
    # Python and JavaScript take these as plain characters.
    "{": r"\{",
    r"\w-": r"\w\-",
    r"\d-": r"\d\-",
    r"\s-": r"\s\-",
}


def modernise(schema: Schema) -> None:
    """Rewrites the schema in place."""
    for node in _subschemas(schema):
        _drop_what_says_nothing(node)
        _respell_keywords(node)
        _respell_required(node)
        _respell_nullable(node)


def _subschemas(schema: Schema) -> Iterator[Schema]:
    """The schema and every schema inside it, each before its own."""
    unread: list[Any] = [schema]
    while unread:
        node = unread.pop()
        if isinstance(node, list):
            unread += node
        elif isinstance(node, dict):
            yield node
            unread += [node[keyword] for keyword in _HOLD_SCHEMAS if keyword in node]
            for keyword in _HOLD_SCHEMAS_BY_NAME:
                if isinstance(node.get(keyword), dict):
                    unread += node[keyword].values()


def _drop_what_says_nothing(node: Schema) -> None:
    for keyword, value in list(node.items()):
        # Serializers write null for a field that is not set, and PHP writes an empty object as a list.
        is_unset = (value is None and keyword != "const") or (keyword == "properties" and value == [])
        if is_unset or keyword in _ANNOTATIONS:
            del node[keyword]


def _respell_keywords(node: Schema) -> None:
    if isinstance(node.get("items"), list):
        node["prefixItems"] = node.pop("items")
        if "additionalItems" in node:
            node["items"] = node.pop("additionalItems")
    if isinstance(node.get("$ref"), str):
        node["$ref"] = _TUPLE_MEMBER.sub("/prefixItems", node["$ref"])
    for exclusive, inclusive in _EXCLUSIVE_BOUNDS.items():
        if isinstance(node.get(exclusive), bool):
            is_exclusive = node.pop(exclusive)
            if is_exclusive and inclusive in node:
                node[exclusive] = node.pop(inclusive)
    if isinstance(node.get("pattern"), str):
        node["pattern"] = _PATTERN_PART.sub(lambda part: _PATTERN_SPELLINGS.get(part[0], part[0]), node["pattern"])


def _respell_required(node: Schema) -> None:
    required = node.get("required")
    if isinstance(required, bool):
        del node["required"]
    elif isinstance(required, list) and all(isinstance(key, str) for key in required):
        node["required"] = list(dict.fromkeys(required))


def _respell_nullable(node: Schema) -> None:
    if node.get("nullable") is True and isinstance(node.get("type"), str) and node["type"] != "null":
        node["type"] = [node["type"], "null"]
    # Clients make an enum optional by adding null to its type alone.
    match node:
        case {"type": list(types), "enum": list(values)} if "null" in types and None not in values:
            values.append(None)
