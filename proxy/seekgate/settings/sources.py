"""Reads the settings: flags over SEEKGATE_* variables over a YAML file."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from seekgate.settings.keys import LOCKS
from seekgate.settings.names import SectionNames
from seekgate.settings.schema import ClientSettings, ModelSettings, RequestDefaults, Settings
from seekgate_rewriters.errors import SetupError

_PREFIX = "SEEKGATE_"
# Kubernetes gives every container such variables for each Service whose name starts with "seekgate".
_SERVICE_LINK = re.compile(r"\w*_SERVICE_(HOST|PORT)\w*=|\w*_PORT_\d+_\w+=|\w*_PORT=(tcp|udp)://")
# The settings that hold other settings.
_SECTIONS = ("models", "clients", "defaults")
_ALL_NAMES = [*Settings.model_fields, *RequestDefaults.model_fields, *ClientSettings.model_fields]


@dataclass(frozen=True)
class SettingsSources:
    """The flags, and the settings file as it was at one moment."""

    file: Path | None
    flags: dict[str, Any] = field(repr=False)
    """One whose value is None was not given."""
    file_values: dict[str, Any] = field(repr=False)

    @classmethod
    def read(cls, file: Path | None, flags: dict[str, Any]) -> Self:
        if file is None:
            return cls(None, flags, {})
        # Imported here, since YAML takes a megabyte that a proxy without a file can spare.
        from seekgate.settings.file import read_file

        return cls(file, flags, read_file(file))

    def load(self) -> Settings:
        """Each call reads the key files anew."""
        settings = _merge(self)
        for index, model in enumerate(settings.models):
            if not model.backend:
                place = f"models[{index}].backend" if len(settings.models) > 1 else "--backend URL"
                raise SetupError(f"the engine's address is missing; set {place}")
        return settings


def load_settings(file: Path | None, flags: dict[str, Any]) -> Settings:
    return SettingsSources.read(file, flags).load()


def load_model_settings(file: Path | None, flags: dict[str, Any], model_name: str) -> ModelSettings:
    """The model that a request for `model_name` would go to. It needs no backend."""
    settings = _merge(SettingsSources.read(file, flags))
    if len(settings.models) == 1:
        return settings.models[0]
    by_name = {name: model for model in settings.models for name in model.names}
    model = by_name.get(model_name) or by_name.get(settings.default_model or "")
    if model is None:
        raise SetupError(f"there is no model {model_name[:100]!r}; choose from: {', '.join(by_name)}")
    return model


def _merge(sources: SettingsSources) -> Settings:
    values = dict(sources.file_values)
    for name, value in [*_read_variables(), *sources.flags.items()]:
        if isinstance(value, dict) and isinstance(values.get(name), dict):
            values[name] = values[name] | value
        elif value is not None:
            values[name] = value
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise SetupError("\n".join(dict.fromkeys(map(_explain, error.errors())))) from None


def _read_variables() -> Iterator[tuple[str, Any]]:
    """The SEEKGATE_* variables, of which a misspelled one is an error."""
    seen = set()
    for variable, text in os.environ.items():
        name = variable.removeprefix(_PREFIX).lower()
        if not variable.startswith(_PREFIX) or name == "config" or _SERVICE_LINK.match(f"{variable}={text}"):
            continue
        if name not in Settings.model_fields:
            raise SetupError(f"{variable}: {_unknown(name)}")
        # Tools such as jq print null for a secret that is missing.
        if name in LOCKS and text.strip() in ("", "null"):
            raise SetupError(f"{variable} is set but empty; fill it or unset it")
        if not text:
            continue
        if name in seen:
            raise SetupError(f"{variable}: {name} is set twice")
        seen.add(name)
        yield name, _read_json(variable, text) if name in _SECTIONS else text


def _read_json(variable: str, text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_read_section)
    except (json.JSONDecodeError, RecursionError) as error:
        raise SetupError(f"{variable} must hold JSON: {error}") from None
    except ValueError as error:
        raise SetupError(f"{variable}: {error}") from None


def _read_section(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    names = SectionNames()
    return {names.take(name, is_empty=value in (None, "")): value for name, value in pairs}


def _explain(error: ErrorDetails) -> str:
    place = ""
    for step in error["loc"]:
        if isinstance(step, int):
            place += f"[{step}]"
        elif not _is_union_arm(step):
            place += f".{step}" if place else step
    if error["type"] == "extra_forbidden":
        reason = _unknown(str(error["loc"][-1]))
    else:
        reason = error["msg"].removeprefix("Value error, ")
    return f"{place}: {reason}" if place else reason


def _is_union_arm(step: str) -> bool:
    """After a field's name, pydantic's path names each type that it tried, such as `literal['low']` or `int`."""
    return "[" in step or step == "int"


def _unknown(name: str) -> str:
    if name in _ALL_NAMES:
        return "this setting does not belong at this level"
    similar = get_close_matches(name.lower(), _ALL_NAMES, n=1)
    return f"unknown setting; did you mean {similar[0]}?" if similar else "unknown setting"
