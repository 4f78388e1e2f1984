"""What the scripted model writes, and what a client must make of it."""

import json
from dataclasses import dataclass
from random import Random
from typing import Any

from benchmarks.texts import code
from tests.support.checkpoints import reference_tokenizer

_TOOL = "tool_0"
_FENCED = "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>{tool}\n```json\n{json}\n```"
_BARE = "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>{tool}<｜tool▁sep｜>{json}"
_END_CALLS = "<｜tool▁call▁end｜><｜tool▁calls▁end｜>"


def _dsml(block: str, gap: str = "") -> str:
    return (
        f'\n\n<｜DSML｜{block}>\n<｜DSML｜{gap}invoke name="{{tool}}">\n'
        f'<｜DSML｜{gap}parameter name="p0" string="true">{{argument}}</｜DSML｜{gap}parameter>\n'
        f"</｜DSML｜{gap}invoke>\n</｜DSML｜{block}>"
    )


_THOUGHT = "{reasoning}</think>{text}"
# A turn in each profile's markup. Each reads the same after a question and after a tool result, where R1's prompt
# does not open the reasoning and V3.1 does not reason.
TURNS = {
    "v3": "{text}" + _FENCED + _END_CALLS,
    "r1": "<think>" + _THOUGHT + _FENCED + _END_CALLS,
    "r1-0528": "<think>" + _THOUGHT + _FENCED + _END_CALLS,
    "v3.1": "</think>{text}" + _BARE + _END_CALLS,
    "v3.2": _THOUGHT + _dsml("function_calls"),
    "v4-preview": _THOUGHT + _dsml("tool_calls"),
    "v4-0731": _THOUGHT + _dsml("tool_calls"),
    "v4.1": _THOUGHT + _dsml(" calls", " "),
    "v4.1-1017": _THOUGHT + _dsml(" calls", " "),
}


class WrongAnswerError(Exception):
    pass


def check(got: object, expected: object) -> None:
    if got != expected:
        raise WrongAnswerError(f"got {str(got)[:2000]}, expected {str(expected)[:2000]}")


@dataclass(frozen=True)
class Answer:
    """A reply as a client sees it, on any API."""

    reasoning: str
    text: str
    tool: str
    arguments: Any
    finished: bool


@dataclass(frozen=True)
class Recital:
    """Reasoning, text and one tool argument, each of about that many characters."""

    reasoning: int
    text: int
    argument: int
    tokens_per_event: int = 1
    interval: float = 0.02
    """Seconds between events, as from a batching engine."""

    @property
    def max_tokens(self) -> int:
        """A request picks its recital by this field, which every front end passes on."""
        return 1000 + self.reasoning + 2 * self.text + self.argument + self.tokens_per_event

    def answer(self, profile: str) -> Answer:
        rng = Random(self.argument)
        reasoning, text, argument = (f"Note {code(rng, n)} end." for n in (self.reasoning, self.text, self.argument))
        return Answer(reasoning if "{reasoning}" in TURNS[profile] else "", text, _TOOL, {"p0": argument}, True)

    def ids(self, profile: str) -> list[int]:
        answer = self.answer(profile)
        fields = vars(answer) | {"json": json.dumps(answer.arguments), "argument": answer.arguments["p0"]}
        ids: list[int] = reference_tokenizer(profile).encode(TURNS[profile].format(**fields)).ids
        return ids


SHORT = Recital(20, 20, 20, tokens_per_event=1000, interval=0)
