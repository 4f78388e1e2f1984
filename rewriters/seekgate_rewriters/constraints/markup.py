"""The two ways in which models spell a call's arguments. Each family's dialect names one."""

from dataclasses import dataclass


@dataclass(frozen=True)
class JsonArguments:
    """After `open_call(name)`, the arguments are one JSON object."""


@dataclass(frozen=True, kw_only=True)
class TaggedArguments:
    """After `open_call(name)`, each argument is an opener, its value and a closer. `{key}` stands for its name."""

    string_opener: str
    """Before a string, which is written raw."""
    closer: str
    """After a string."""
    closer_start: str
    """The start of `closer` that a raw string cannot hold."""
    json_opener: str
    """Before any other value, which is written as JSON."""
    json_closer: str
    separator: str = ""
    """Between two arguments."""
