"""The kinds of value that a setting can hold, each with its check."""

import json
import os
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, FilePath, SecretStr
from yarl import URL

from seekgate.settings.keys import check_key
from seekgate.settings.validation import choose
from seekgate_rewriters.types.conversation import Effort

ANY_ORIGIN = "*"


def one_of(*choices: str) -> AfterValidator:
    return AfterValidator(lambda value: choose(choices, value))


def _parse_url(value: str) -> URL:
    try:
        return URL(value)
    except ValueError:
        # The library's message may quote a password.
        raise ValueError("this is not a valid URL") from None


def _engine_root(value: str) -> str:
    url = _parse_url(value if "://" in value else f"http://{value}")
    if url.scheme not in ("http", "https") or not url.host or url.query_string or url.fragment:
        raise ValueError("expected a URL such as http://127.0.0.1:8000")
    if url.user or url.password:
        raise ValueError("the URL holds credentials; use backend_key instead")
    return str(url).rstrip("/").removesuffix("/v1")


def _store_address(value: str) -> str:
    if value.lower() in ("memory", "none"):
        return value.lower()
    if not value.startswith(("redis://", "rediss://")) or not _parse_url(value).host:
        raise ValueError("expected memory, none, or a redis:// or rediss:// URL")
    return value


def _origin(value: str) -> str:
    """As a browser spells it: in lower case, with no default port and no closing slash."""
    if value == ANY_ORIGIN:
        return value
    url = _parse_url(value)
    if not url.scheme or not url.host or url.path_qs != "/" or "*" in url.host:
        raise ValueError("expected * or one origin, such as https://chat.example.com")
    return str(url.origin())


def _effort_in_range(effort: Effort) -> Effort:
    if isinstance(effort, int) and not 1 <= effort <= 100:
        raise ValueError("a number must be from 1 to 100")
    return effort


def _split(value: Any) -> Any:
    """A list may also be written as JSON or with commas, as in a variable."""
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith("["):
        return json.loads(value)
    return [item.strip() for item in value.split(",")]


type Listed[T] = Annotated[list[T], BeforeValidator(_split)]
Key = Annotated[SecretStr, AfterValidator(check_key)]
Name = Annotated[str, Field(min_length=1)]
# `Path.expanduser` would raise for an unknown user, where this leaves a path that is reported as missing.
File = Annotated[FilePath, BeforeValidator(lambda path: os.path.expanduser(str(path)))]  # noqa: PTH111
Port = Annotated[int, Field(ge=0, le=65535)]
Count = Annotated[int, Field(ge=1)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
EngineRoot = Annotated[str, AfterValidator(_engine_root)]
StoreAddress = Annotated[str, AfterValidator(_store_address)]
Origin = Annotated[str, AfterValidator(_origin)]
ReasoningEffort = Annotated[Effort, AfterValidator(_effort_in_range)]
