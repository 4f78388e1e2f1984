"""The check that `render` shares with the settings. It is apart so that it need not import pydantic."""

from collections.abc import Collection


def choose(choices: Collection[str], value: str) -> str:
    if value.lower() not in choices:
        raise ValueError(f"{value!r} is not one of: {', '.join(choices)}")
    return value.lower()
