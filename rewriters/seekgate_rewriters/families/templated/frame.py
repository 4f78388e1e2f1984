"""Cuts one turn's text out of a rendering in which stubs stand for the rest of the conversation."""

from datetime import datetime
from itertools import takewhile
from typing import Any

import msgspec

from seekgate_rewriters.errors import BadRequestError
from seekgate_rewriters.families.templated import stubs
from seekgate_rewriters.families.templated.chat_template import ChatTemplate, Inputs
from seekgate_rewriters.types.conversation import Message, OutputSchema, Tool, ToolCall

_BARE_CALL = Message("assistant", calls=(ToolCall(stubs.TOOL_CALL.id, stubs.TOOL.name, "{}"),))


class Later(msgspec.Struct, frozen=True, gc=False, array_like=True):
    """What follows a turn. Templates drop the reasoning before a question, or before an answer without calls."""

    question: bool
    answer: bool

    def stubs(self) -> list[Message]:
        turn = stubs.ANSWER if self.answer else _BARE_CALL
        return [turn, stubs.QUESTION] if self.question else [turn]


_NOTHING_LATER = Later(question=False, answer=False)
_ALL_LATER = [Later(question, answer) for question in (False, True) for answer in (False, True)]


class Frame:
    """What the template prints for the stubs, under one set of variables and on one date."""

    def __init__(self, template: ChatTemplate, variables: dict[str, Any], system_text: str) -> None:
        self._template = template
        self._inputs = Inputs(variables=variables, now=datetime.now())
        self._head = (Message("system", system_text),) if system_text else ()
        self._before_question = self.head(self._head, (), None)
        unopened = Inputs(variables=variables, now=self._inputs.now, opens_turn=False)
        self._before_turn = template.render([*self._head, stubs.QUESTION], unopened)
        self._after_turn = {
            later: self._render([stubs.QUESTION, *later.stubs()]).removeprefix(self._before_turn)
            for later in _ALL_LATER
        }
        self._openings: dict[tuple[Message, ...], str | None] = {}

        bare_call = self._after_turn[_NOTHING_LATER]
        self.header = common_start(bare_call, self._after_turn[Later(question=False, answer=True)])
        # Gemma's model stays in one turn from a question to its answer, so only the first message has a header.
        self.runs_on = not self._render([stubs.QUESTION, _BARE_CALL, stubs.RESULT, _BARE_CALL]).endswith(bare_call)

    def head(self, head: tuple[Message, ...], tools: tuple[Tool, ...], schema: OutputSchema | None) -> str:
        """The prompt up to the last token before the first question."""
        inputs = Inputs(variables=self._inputs.variables, now=self._inputs.now, tools=tools, schema=schema)
        before = self._template.render([*head, stubs.QUESTION], inputs).rpartition(stubs.QUESTION.text)[0]
        return before.removesuffix(self._template.control_tokens.from_last_token(before))

    def turn(self, turn: list[Message], later: Later) -> str:
        """The text of a turn, or of what lies between the head and the first turn."""
        after = self._after_turn[later]
        if self.runs_on and ends_in_models_turn(turn, len(turn)):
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
        return self._template.render([*self._head, *messages], self._inputs)


def common_start(one: str, other: str) -> str:
    pairs = takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))
    return one[: len(list(pairs))]


def ends_in_models_turn(messages: list[Message], end: int) -> bool:
    """Whether only results lie between an assistant message and `end`."""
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
