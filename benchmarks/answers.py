"""What the scripted engine writes, and what a client must make of it."""

import json
from dataclasses import dataclass, field
from functools import cache
from random import Random
from typing import Any

from benchmarks.models import MARKUPS, tokenizer_of
from benchmarks.texts import Text, code


class WrongAnswerError(Exception):
    pass


def check(got: object, expected: object) -> None:
    if got != expected:
        raise WrongAnswerError(f"got {str(got)[:2000]}, expected {str(expected)[:2000]}")


def require(condition: bool, problem: str) -> None:
    if not condition:
        raise WrongAnswerError(problem)


@dataclass(frozen=True)
class Answer:
    """A reply as a client sees it, on any API."""

    reasoning: str
    text: str
    tool: str
    arguments: Any
    finished: bool
    call_id: str = field(default="", compare=False)
    response_id: str = field(default="", compare=False)


@dataclass(frozen=True, kw_only=True)
class Script:
    """An answer for the engine to write: reasoning, text and one tool argument, each of about that many characters."""

    reasoning: int = 0
    text: int = 0
    argument: int = 0
    source: Text = code
    tokens_per_event: int = 1
    interval: float = 0.02
    """Seconds between events, as from a batching engine."""

    @property
    def max_tokens(self) -> int:
        """A request picks its script by this field, which every front end passes on."""
        return 1000 + self.reasoning + 2 * self.text + self.argument + self.tokens_per_event

    def answer(self, model: str) -> Answer:
        return _answer(self, model)

    def ids(self, model: str) -> list[int]:
        answer = self.answer(model)
        fields = vars(answer) | {"json": json.dumps(answer.arguments), "argument": answer.arguments["p0"]}
        return tokenizer_of(model).encode(MARKUPS[model].format(**fields)).ids


@cache
def _answer(script: Script, model: str) -> Answer:
    rng = Random(script.argument)
    sizes = (script.reasoning, script.text, script.argument)
    reasoning, text, argument = (f"Note {script.source(rng, size)} end." for size in sizes)
    return Answer(reasoning if "{reasoning}" in MARKUPS[model] else "", text, "tool_0", {"p0": argument}, True)


SHORT = Script(reasoning=20, text=20, argument=20, tokens_per_event=1000, interval=0)
