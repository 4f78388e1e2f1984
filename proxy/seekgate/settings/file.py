"""Reads the YAML settings file."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from seekgate.settings.names import SectionNames
from seekgate_rewriters.errors import SetupError


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text for pydantic to convert, so that a key such as 0123 or a name such as 4.10 survives."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """Names are checked here, where each map is seen once and before any is merged into another."""
        node = super().compose_mapping_node(anchor)
        names = SectionNames()
        for key, value in node.value:
            try:
                if isinstance(key, yaml.ScalarNode):
                    key.value = names.take(key.value, is_empty=value.value == "" or value.tag.endswith(":null"))
            except ValueError as error:
                raise yaml.MarkedYAMLError(problem=str(error), problem_mark=key.start_mark) from None
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        return {str(key): value for key, value in super().construct_mapping(node, deep).items() if value is not None}


def read_file(file: Path) -> dict[str, Any]:
    try:
        values = yaml.load(file.read_bytes(), _Loader)
    except yaml.MarkedYAMLError as error:
        raise SetupError(f"{file}, {_describe(error)}") from None
    except yaml.YAMLError as error:
        raise SetupError(f"{file} is not UTF-8 text: {str(error).splitlines()[0]}") from None
    except ValueError, KeyError:
        raise SetupError(f"{file}: a value does not fit its !! tag") from None
    except OSError as error:
        raise SetupError(f"cannot read {file}: {error.strerror}") from None
    if not isinstance(values, dict | None):
        raise SetupError(f"{file} must hold lines of the form `key: value`")
    return values or {}


def _describe(error: yaml.MarkedYAMLError) -> str:
    """The error's own text quotes the line, which may hold a key."""
    mark = error.problem_mark
    if mark is None:
        return str(error.problem)
    problem = str(error.problem)
    # YAML reads a key that starts with * or ! as an alias or a tag, and quotes it.
    if "undefined alias" in problem or "for the tag" in problem:
        problem = "a value that starts with * or ! needs quotation marks"
    if "\N{NO-BREAK SPACE}" in str(mark.buffer):
        problem += "; replace the file's no-break spaces with plain ones"
    return f"line {mark.line + 1}: {problem}"
