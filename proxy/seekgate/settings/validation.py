"""The checks that `render` shares with the settings. They are apart so that it need not import pydantic."""

from collections.abc import Collection

from seekgate_rewriters.families.profiles import TEMPLATE


def choose(choices: Collection[str], value: str) -> str:
    if value.lower() not in choices:
        raise ValueError(f"{value!r} is not one of: {', '.join(choices)}")
    return value.lower()


def check_output_grammar(output_grammar: str, profile: str | None) -> None:
    if output_grammar not in ("auto", "none") and profile not in (None, TEMPLATE):
        raise ValueError("output_grammar applies only to the template profile")
