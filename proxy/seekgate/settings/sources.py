"""Reads the settings: flags over SEEKGATE_* variables over a YAML file."""

import os
import re
from collections.abc import Hashable
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from seekgate.settings.schema import RequestDefaults, Settings
from seekgate_rewriters.errors import SetupError

_PREFIX = "SEEKGATE_"
# Kubernetes gives every container such variables for each Service whose name starts with "seekgate".
_SERVICE_LINK = re.compile(r"\w*_SERVICE_(HOST|PORT)\w*=|\w*_PORT_\d+_\w+=|\w*_PORT=(tcp|udp)://")


class _Variables(Settings, BaseSettings):
    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True)


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text for pydantic to convert, so that a key such as 0123 or a name such as 4.10 survives."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [resolver for resolver in resolvers if resolver[0].endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is set twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return {key: value for key, value in super().construct_mapping(node, deep).items() if value is not None}


def load_settings(file: Path | None, flags: dict[str, Any]) -> Settings:
    values = _read_file(file) if file else {}
    values |= _read_variables() | {name: value for name, value in flags.items() if value is not None}
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise SetupError("\n".join(dict.fromkeys(map(_explain, error.errors())))) from None


def _read_file(file: Path) -> dict[str, Any]:
    try:
        values = yaml.load(file.read_bytes(), _Loader)
    except yaml.MarkedYAMLError as error:
        # The error's own text quotes the line, which may hold a key.
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        pasted = error.problem_mark and "\N{NO-BREAK SPACE}" in str(error.problem_mark.buffer)
        hint = "; replace the file's no-break spaces with plain ones" if pasted else ""
        raise SetupError(f"{file}, line {line}: {error.problem}{hint}") from None
    except yaml.YAMLError as error:
        raise SetupError(f"{file} is not UTF-8 text: {str(error).splitlines()[0]}") from None
    except (ValueError, KeyError):
        raise SetupError(f"{file}: a value does not fit its !! tag") from None
    except OSError as error:
        raise SetupError(f"cannot read {file}: {error.strerror}") from None
    if not isinstance(values, dict | None):
        raise SetupError(f"{file} must hold lines of the form `key: value`")
    return values or {}


def _read_variables() -> dict[str, Any]:
    names = {
        name.removeprefix(_PREFIX).lower()
        for name, value in os.environ.items()
        if name.startswith(_PREFIX) and not _SERVICE_LINK.match(f"{name}={value}")
    } - {"config"}
    if unknown := names - Settings.model_fields.keys():
        raise SetupError(f"{_PREFIX}{min(unknown).upper()}: {_unknown(min(unknown))}")
    try:
        return {name: value for name, value in EnvSettingsSource(_Variables)().items() if name in names}
    except SettingsError as error:
        raise SetupError(f"{error}: the variable must hold JSON") from None


def _explain(error: Any) -> str:
    # Past the field's own name, pydantic's path names the arms of a union.
    path = [step for step in error["loc"] if isinstance(step, int) or not re.search(r"\[|-int", step)]
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")
    reason = _unknown(str(error["loc"][-1])) if error["type"] == "extra_forbidden" else error["msg"]
    return f"{place}: " * bool(place) + reason.removeprefix("Value error, ")


def _unknown(name: str) -> str:
    similar = get_close_matches(name.lower(), [*Settings.model_fields, *RequestDefaults.model_fields], n=1)
    if similar and similar[0] == name:
        return "this setting does not belong at this level"
    return f"unknown setting; did you mean {similar[0]}?" if similar else "unknown setting"
