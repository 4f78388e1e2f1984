"""Runs a template on one turn at a time, so that a turn whose ids are cached costs nothing.

A turn is an assistant message and all that follows it, up to the next. To render one, the template is given a stub
question, the turn, and stubs for what comes later. What it prints for the stubs is known, and is cut off.
That is a guess about how a template works, so `proof.py` checks it at start-up.
"""

import json
from datetime import datetime
from functools import lru_cache
from itertools import takewhile
from typing import Any, NamedTuple

import msgspec

from seekgate_rewriters import jsontext
from seekgate_rewriters.errors import BadRequestError
from seekgate_rewriters.families.renderer import RenderUnit, unit
from seekgate_rewriters.families.templated import stubs
from seekgate_rewriters.families.templated.chat_template import ChatTemplate, Inputs
from seekgate_rewriters.types.conversation import Conversation, Message, OutputSchema, Tool, ToolCall

# Variables are part of every turn's key, so large ones are cheaper with the whole template.
_MAX_VARIABLES_LENGTH = 4096
_MAX_FRAMES = 64
_BARE_CALL = Message("assistant", calls=(ToolCall(stubs.TOOL_CALL.id, stubs.TOOL.name, "{}"),))


class CutPrompt(NamedTuple):
    """A prompt in the stretches under which its ids are cached."""

    units: list[RenderUnit]
    opening: str
    """Guarded text."""


class _Settings(msgspec.Struct, frozen=True, cache_hash=True, array_like=True):
    """All that a turn's text depends on, beside the conversation."""

    variables: str
    printed_time: str


class _Later(msgspec.Struct, frozen=True, cache_hash=True, array_like=True):
    """What follows a turn. Templates drop the reasoning before a question, or before an answer without calls."""

    question: bool
    answer: bool

    def stubs(self) -> list[Message]:
        turn = stubs.ANSWER if self.answer else _BARE_CALL
        return [turn, stubs.QUESTION] if self.question else [turn]


_NOTHING_LATER = _Later(question=False, answer=False)
_ALL_LATER = [_Later(question, answer) for question in (False, True) for answer in (False, True)]


class TurnCutter:
    """Cuts a conversation into units that each run the template once."""

    def __init__(self, template: ChatTemplate) -> None:
        self._template = template
        self._frame = lru_cache(_MAX_FRAMES)(self._make_frame)

    def cut(self, conversation: Conversation, variables: dict[str, Any]) -> CutPrompt | None:
        """None for the rare conversation that needs the whole template."""
        messages = conversation.messages
        first_question = next((at for at, message in enumerate(messages) if message.role == "user"), None)
        settings = _Settings(jsontext.dumps(variables), self._template.program.printed_time(datetime.now()))
        if first_question is None or len(settings.variables) > _MAX_VARIABLES_LENGTH:
            return None
        head = tuple(messages[:first_question])
        try:
            frame = self._frame(settings)
            opening = frame.opening_after(messages[first_question:])
        except BadRequestError:
            # With these variables the template refuses the stubs, or prints them in a way that cannot be cut off.
            return None
        if opening is None or any(message.calls for message in head):
            return None
        units = self._turn_units(messages, first_question, settings, frame.runs_on)
        return CutPrompt([unit(self._head, settings, head, conversation.tools, conversation.schema), *units], opening)

    def _turn_units(self, messages: list[Message], start: int, settings: _Settings, runs_on: bool) -> list[RenderUnit]:
        """Goes backwards, since a turn's text depends on what follows it."""
        render_turn = self._turn
        units = []
        end = len(messages)
        later = _NOTHING_LATER
        after_turn = later
        for at in range(end - 1, start, -1):
            message = messages[at]
            if message.role == "assistant":
                continues = runs_on and _ends_in_models_turn(messages, at)
                # With no header, only calls are sure to begin with a token.
                if message.calls or not continues:
                    units.append(unit(render_turn, settings, after_turn, continues, tuple(messages[at:end])))
                    end = at
                if not (message.calls or later.answer):
                    later = _Later(later.question, answer=True)
                if end == at:
                    after_turn = later
            elif message.role == "user" and not later.question:
                later = _Later(question=True, answer=later.answer)
        units.append(unit(render_turn, settings, after_turn, False, tuple(messages[start:end])))
        units.reverse()
        return units

    def _make_frame(self, settings: _Settings) -> "_Frame":
        return _Frame(self._template, json.loads(settings.variables))

    def _head(
        self, settings: _Settings, head: tuple[Message, ...], tools: tuple[Tool, ...], schema: OutputSchema | None
    ) -> list[str]:
        return self._template.control_tokens.split(self._frame(settings).head(head, tools, schema))

    def _turn(self, settings: _Settings, later: _Later, continues: bool, turn: tuple[Message, ...]) -> list[str]:
        frame = self._frame(settings)
        text = frame.turn(list(turn), later)
        return self._template.control_tokens.split(text.removeprefix(frame.header) if continues else text)


class _Frame:
    """What the template prints for the stubs, under one set of variables and on one date."""

    def __init__(self, template: ChatTemplate, variables: dict[str, Any]) -> None:
        self._template = template
        self._inputs = Inputs(variables=variables, now=datetime.now())
        self._before_question = self.head((), (), None)
        unopened = Inputs(variables=variables, now=self._inputs.now, opens_turn=False)
        self._before_turn = template.render([stubs.QUESTION], unopened)
        self._after_turn = {
            later: self._render([stubs.QUESTION, *later.stubs()]).removeprefix(self._before_turn)
            for later in _ALL_LATER
        }
        self._openings: dict[tuple[Message, ...], str | None] = {}

        bare_call = self._after_turn[_NOTHING_LATER]
        self.header = common_start(bare_call, self._after_turn[_Later(question=False, answer=True)])
        # Gemma's model stays in one turn from a question to its answer, so only the first message has a header.
        self.runs_on = not self._render([stubs.QUESTION, _BARE_CALL, stubs.RESULT, _BARE_CALL]).endswith(bare_call)

    def head(self, head: tuple[Message, ...], tools: tuple[Tool, ...], schema: OutputSchema | None) -> str:
        """The prompt up to the last token before the first question."""
        inputs = Inputs(variables=self._inputs.variables, now=self._inputs.now, tools=tools, schema=schema)
        before = self._template.render([*head, stubs.QUESTION], inputs).rpartition(stubs.QUESTION.text)[0]
        return before.removesuffix(self._template.control_tokens.from_last_token(before))

    def turn(self, turn: list[Message], later: _Later) -> str:
        """The text of a turn, or of what lies between the head and the first turn."""
        after = self._after_turn[later]
        if self.runs_on and _ends_in_models_turn(turn, len(turn)):
            after = after.removeprefix(self.header)
        text = self._without_start([*turn, *later.stubs()])
        if text is None or not text.endswith(after):
            raise BadRequestError("the model's chat template cannot render them turn by turn", "messages")
        return text.removesuffix(after)

    def opening_after(self, messages: list[Message]) -> str | None:
        """What follows the last turn. None if the template prints that turn in another way for being the last."""
        outline = _outline_of_last_turn(messages)
        if outline not in self._openings:
            whole = self._without_start(list(outline)) or ""
            turn = self.turn(list(outline), _NOTHING_LATER)
            self._openings[outline] = whole.removeprefix(turn) if whole.startswith(turn) else None
        return self._openings[outline]

    def _without_start(self, messages: list[Message]) -> str | None:
        if messages[0].role == "user":
            start = self._before_question
            text = self._render(messages)
        else:
            start = self._before_turn
            text = self._render([stubs.QUESTION, *messages])
        return text.removeprefix(start) if text.startswith(start) else None

    def _render(self, messages: list[Message]) -> str:
        return self._template.render(messages, self._inputs)


def common_start(one: str, other: str) -> str:
    pairs = takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))
    return one[: len(list(pairs))]


def _ends_in_models_turn(messages: list[Message], end: int) -> bool:
    at = end - 1
    while messages[at].role == "tool":
        at -= 1
    return messages[at].role == "assistant"


def _outline_of_last_turn(messages: list[Message]) -> tuple[Message, ...]:
    """Stubs for the turn's first, second and last message. `messages` starts with a question."""
    start = len(messages) - 1
    while start and messages[start].role != "assistant":
        start -= 1
    places = sorted({start, min(start + 1, len(messages) - 1), len(messages) - 1})
    return tuple([_stub_for(messages[at]) for at in places])


def _stub_for(message: Message) -> Message:
    return Message(
        message.role,
        "Stub text" if message.text.strip() else "",
        "Stub reasoning" if message.reasoning else "",
        _BARE_CALL.calls if message.calls else (),
        stubs.TOOL_CALL.id if message.role == "tool" else "",
    )
