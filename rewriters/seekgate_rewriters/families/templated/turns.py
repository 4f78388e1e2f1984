"""Runs a template on one turn at a time, so that a turn whose ids are cached costs nothing.

A turn is an assistant message and all that follows it, up to the next. To render one, the template is given a stub
question, the turn, and stubs for what comes later. What it prints for the stubs is known, and is cut off.
That is a guess about how a template works, so `proof.py` checks it at start-up.
"""

import json
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple, cast

import msgspec

from seekgate_rewriters import jsontext
from seekgate_rewriters.errors import BadRequestError
from seekgate_rewriters.families.renderer import RenderUnit, unit
from seekgate_rewriters.families.templated.chat_template import ChatTemplate, refuse_past
from seekgate_rewriters.families.templated.frame import Frame, Later, ends_in_models_turn
from seekgate_rewriters.types.conversation import Conversation, Message, OutputSchema, Tool

# Variables are part of every turn's key, so large ones are cheaper with the whole template.
_MAX_VARIABLES_LENGTH = 4096
_MAX_FRAMES = 64
_MAX_TURN_LENGTH = 1000
# Running a template once takes about as long as tokenizing this many bytes.
_TEMPLATE_RUN_BYTES = 2048
# Some templates go through a turn's calls and messages again for each of them, as Gemma's does to name a result.
_BYTES_FOR_A_PAIR = 4


class CutPrompt(NamedTuple):
    """A prompt in the stretches under which its ids are cached."""

    units: list[RenderUnit]
    opening: str
    """Guarded text."""


class _Settings(msgspec.Struct, frozen=True, cache_hash=True, array_like=True):
    """All that a turn's text depends on, beside the conversation."""

    variables: str
    printed_time: str
    cues: str
    """Those that the system message holds."""


class TurnCutter:
    """Cuts a conversation into units that each run the template once."""

    def __init__(self, template: ChatTemplate, cues: Sequence[str]) -> None:
        """`cues` are texts that change later turns if the system message holds them, as `/no_think` does SmolLM3's."""
        self._cues = cues
        self._template = template
        self._frame = lru_cache(_MAX_FRAMES)(self._make_frame)

    def cut(self, conversation: Conversation, variables: dict[str, Any]) -> CutPrompt | None:
        """None for the rare conversation that needs the whole template."""
        messages = conversation.messages
        first_question = find_first_question(messages)
        settings = _Settings(
            variables=jsontext.dumps(variables),
            printed_time=self._template.program.printed_time(datetime.now()),
            cues=" ".join([cue for cue in self._cues if _system_text_holds(messages, cue)]),
        )
        if first_question is None or len(settings.variables) > _MAX_VARIABLES_LENGTH:
            return None
        head = tuple(messages[:first_question])
        try:
            frame = self._frame(settings)
            opening = frame.opening_after(messages[first_question:])
        except BadRequestError:
            # With these variables the template refuses the stubs, or prints them in a way that cannot be cut off.
            return None
        if opening is None:
            return None
        units = self._turn_units(messages[first_question:], settings, frame.runs_on)
        return CutPrompt([unit(self._head, settings, head, conversation.tools, conversation.schema), *units], opening)

    def work_of(self, stretch: RenderUnit) -> int:
        """For `Renderer.work_of`."""
        if stretch.function != self._turn:
            return _TEMPLATE_RUN_BYTES
        turn = cast(tuple[Message, ...], stretch.arguments[-1])
        length = len(turn) + sum([len(message.calls) for message in turn])
        return _TEMPLATE_RUN_BYTES + _BYTES_FOR_A_PAIR * length * length

    def _turn_units(self, messages: list[Message], settings: _Settings, runs_on: bool) -> list[RenderUnit]:
        """`messages` starts with a question."""
        starts = [0]
        without_header = set()
        last_question = 0
        last_answer = 0
        for at, message in enumerate(messages):
            if message.role == "user":
                last_question = at
            elif message.role == "assistant":
                if not message.calls:
                    last_answer = at
                if not (runs_on and ends_in_models_turn(messages, at)):
                    starts.append(at)
                # With no header, only a message with calls is sure to begin with a token.
                elif message.calls:
                    starts.append(at)
                    without_header.add(at)

        units = []
        for start, end in pairwise([*starts, len(messages)]):
            later = Later(question=last_question >= end, answer=last_answer >= end)
            units.append(unit(self._turn, settings, later, start in without_header, tuple(messages[start:end])))
        return units

    def _make_frame(self, settings: _Settings) -> Frame:
        return Frame(self._template, json.loads(settings.variables), settings.cues)

    def _head(
        self, settings: _Settings, head: tuple[Message, ...], tools: tuple[Tool, ...], schema: OutputSchema | None
    ) -> list[str]:
        refuse_past(_MAX_TURN_LENGTH, head, "before the first question")
        return self._template.control_tokens.split(self._frame(settings).head(head, tools, schema))

    def _turn(self, settings: _Settings, later: Later, without_header: bool, turn: tuple[Message, ...]) -> list[str]:
        refuse_past(_MAX_TURN_LENGTH, turn, "in one turn")
        frame = self._frame(settings)
        text = frame.turn(list(turn), later)
        return self._template.control_tokens.split(text.removeprefix(frame.header) if without_header else text)


def _system_text_holds(messages: list[Message], cue: str) -> bool:
    return bool(messages) and messages[0].role == "system" and cue in messages[0].text


def find_first_question(messages: list[Message]) -> int | None:
    """None also if calls come before it, since their text may depend on what follows."""
    for at, message in enumerate(messages):
        if message.calls:
            break
        if message.role == "user":
            return at
    return None
