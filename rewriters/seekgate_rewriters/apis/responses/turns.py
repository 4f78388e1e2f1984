"""One assistant turn arrives as several items: its reasoning, its text and each call."""

from collections.abc import Iterable

from seekgate_rewriters.types.conversation import Message, Part, ToolCall, as_content


def merge_turns(messages: Iterable[Message]) -> list[Message]:
    """`messages` has one message for each item."""
    merged: list[Message] = []
    turn: _Turn | None = None
    for message in messages:
        is_assistant = message.role == "assistant"
        if turn and not (is_assistant and turn.takes(message)):
            merged.append(turn.as_message())
            turn = None
        if not is_assistant:
            merged.append(message)
        elif turn:
            turn.add(message)
        else:
            turn = _Turn(message)
    if turn:
        merged.append(turn.as_message())
    return merged


class _Turn:
    """The assistant's items so far."""

    __slots__ = ("_calls", "_parts", "_reasoning")

    def __init__(self, first: Message) -> None:
        self._reasoning = first.reasoning
        self._parts: list[Part] = list(first.parts)
        self._calls: list[ToolCall] = list(first.calls)

    def takes(self, item: Message) -> bool:
        """Text after calls belongs to their turn. New reasoning, or a second answer, starts another."""
        if item.reasoning:
            return not (self._reasoning or self._parts or self._calls)
        is_second_answer = item.content and self._parts and not self._calls
        return not is_second_answer

    def add(self, item: Message) -> None:
        self._reasoning = self._reasoning or item.reasoning
        self._calls += item.calls
        if item.content:
            self._parts += item.parts

    def as_message(self) -> Message:
        content = as_content(self._parts) if self._parts else ""
        return Message("assistant", content, self._reasoning, tuple(self._calls))
