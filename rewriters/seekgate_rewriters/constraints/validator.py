"""Checks a value against a client's JSON schema. The only module that knows the library."""

import re
from collections.abc import Iterator
from typing import Any

from seekgate_rewriters.constraints.schema import Schema

# Compiling holds the interpreter's lock, so these limits bound how long one schema can pause the proxy.
MAX_PATTERNS = 100
MAX_PATTERN_BYTES = 1 << 18
# A pattern that needs more steps than this for one string counts as not matching.
_MAX_BACKTRACKING = 100_000
_LOOKAROUND = re.compile(r"\(\?<?[=!]")


class Validator:
    """A compiled schema. It never follows a reference out of the schema. A bad schema raises `ValueError`."""

    def __init__(self, schema: Schema) -> None:
        # The library takes 30 ms and several megabytes to load, and many deployments never see a strict tool.
        import jsonschema_rs

        # Each lookaround is compiled as a pattern of its own.
        self.pattern_count = sum(1 + len(_LOOKAROUND.findall(pattern)) for pattern in _patterns_in(schema))
        if self.pattern_count > MAX_PATTERNS:
            raise ValueError(f"it has over {MAX_PATTERNS} patterns and lookarounds")
        pattern_options = jsonschema_rs.FancyRegexOptions(
            backtrack_limit=_MAX_BACKTRACKING, size_limit=MAX_PATTERN_BYTES, dfa_size_limit=MAX_PATTERN_BYTES
        )
        try:
            self._compiled = jsonschema_rs.validator_for(
                schema, offline=True, validate_formats=False, pattern_options=pattern_options
            )
        except jsonschema_rs.ReferencingError as error:
            raise ValueError(str(error)) from None

    def accepts(self, value: Any) -> bool:
        return self._compiled.is_valid(value)


def _patterns_in(schema: Schema) -> Iterator[str]:
    unread: list[Any] = [schema]
    while unread:
        node = unread.pop()
        if isinstance(node, list):
            unread += node
        elif isinstance(node, dict):
            unread += node.values()
            if isinstance(node.get("pattern"), str):
                yield node["pattern"]
            if isinstance(node.get("patternProperties"), dict):
                yield from node["patternProperties"]
