"""What a family's models write: their reasoning markers, end tokens and call markup."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

from seekgate_rewriters.parsing.parser import Parser, Start
from seekgate_rewriters.types.conversation import Tool


@dataclass(frozen=True)
class JsonArguments:
    """After `open_call(name)`, the arguments are one JSON object."""


@dataclass(frozen=True, kw_only=True)
class TaggedArguments:
    """After `open_call(name)`, each argument is an opener, its value and a closer. `{key}` stands for its name."""

    string_opener: str
    """Before a string, which is written raw."""
    json_opener: str
    """Before any other value, which is written as JSON."""
    closer: str
    closer_start: str
    """The start of `closer` that a raw string cannot hold."""


@dataclass(frozen=True, eq=False, kw_only=True)
class OutputDialect(ABC):
    """One family's output markup. Every method that gives pieces gives the spelling that the model was trained on."""

    end_tokens: tuple[str, ...]
    """The tokens that end a turn."""
    preserved_tokens: tuple[str, ...]
    """The markers that an engine must leave in the text, where the tokenizer has them."""
    reasoning_stop: str
    """The marker that ends the reasoning."""
    arguments: JsonArguments | TaggedArguments | None
    """How a call's arguments are spelled. None: no grammar can hold them to a schema."""
    has_calls: bool = True

    @abstractmethod
    def parser(self, tools: Mapping[str, Tool], start: Start) -> Parser:
        """`tools` is keyed by the names that the model writes. With none, nothing is a call."""

    @abstractmethod
    def compile(self) -> None:
        """Does at start-up what would otherwise pause every stream at the first call."""

    @abstractmethod
    def opens_reasoning(self, prompt_end: str) -> bool:
        """Whether a prompt that ends in this text leaves the model inside its reasoning."""

    @abstractmethod
    def open_reasoning(self) -> list[str]:
        """What a model that starts its own reasoning writes first."""

    @abstractmethod
    def close_reasoning(self) -> list[str]:
        """What follows the reasoning, up to where `open_answer` or `open_calls` can follow."""

    def open_answer(self) -> list[str]:
        """What comes before the answer's text."""
        return []

    def close_answer(self) -> list[str]:
        """What comes between the answer's text and `open_calls`."""
        return []

    @abstractmethod
    def open_calls(self) -> list[str]:
        """A prefill after which only a call can follow."""

    @abstractmethod
    def open_call(self, name: str | None, number: int = 0) -> list[str]:
        """What follows `open_calls` or `between_calls`: up to the arguments of the named tool, or up to a name.

        `number` counts the calls that the conversation already holds.
        """

    @abstractmethod
    def close_call(self) -> list[str]:
        """What follows the JSON object, or the last argument's closer."""

    @abstractmethod
    def between_calls(self) -> list[str]:
        """What comes between one call's `close_call` and the next one's `open_call`."""
