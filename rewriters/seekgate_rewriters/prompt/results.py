"""Pairs tool results with their calls. Most prompts carry no call ids, so only its position tells a result's call."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from seekgate_rewriters.types.conversation import Message, ToolCall

MISSING_RESULT = "[No result: this call was not answered]"


@dataclass
class _Round:
    """An assistant message with calls, and all that follows it up to the next such message."""

    calls: tuple[ToolCall, ...] = ()
    messages: list[Message] = field(default_factory=list)
    answers: dict[int, Message] = field(default_factory=dict)
    """By the position of the call that each answers."""
    unmatched: list[Message] = field(default_factory=list)
    """Results with an id that no waiting call has. A gateway may have changed or dropped it."""
    repeated: list[Message] = field(default_factory=list)
    """Further results for a call that has one already."""


def are_paired(messages: list[Message]) -> bool:
    """Whether each result answers the next call, as it does in nearly every conversation."""
    calls: tuple[ToolCall, ...] = ()
    answered = 0
    for message in messages:
        if message.role == "tool":
            if answered == len(calls) or calls[answered].id != message.call_id:
                return False
            answered += 1
        elif message.calls:
            calls = message.calls
            answered = 0
    return True


def pair_results(messages: list[Message]) -> list[Message]:
    """Puts results in the order of their calls, with a note for an unanswered call that comes before an answered one.

    Results change places only with each other, unless one comes so late that other calls stand before it.
    """
    return [message for round in _split_rounds(messages) for message in _with_results_in_order(round)]


def _split_rounds(messages: list[Message]) -> list[_Round]:
    rounds = [_Round()]
    latest_round_of: dict[str, _Round] = {}
    waiting_positions: dict[str, deque[int]] = {}
    for message in messages:
        if message.calls:
            rounds.append(_Round(message.calls))
            positions: dict[str, deque[int]] = defaultdict(deque)
            for position, call in enumerate(message.calls):
                positions[call.id].append(position)
                latest_round_of[call.id] = rounds[-1]
            waiting_positions |= positions
        current = rounds[-1]
        if message.role == "tool":
            if waiting_positions.get(message.call_id):
                own_round = latest_round_of[message.call_id]
                own_round.answers[waiting_positions[message.call_id].popleft()] = message
                if own_round is not current:
                    continue
            elif message.call_id in latest_round_of:
                current.repeated.append(message)
            else:
                current.unmatched.append(message)
        current.messages.append(message)
    return rounds


def _ordered_results(round: _Round) -> Iterator[Message]:
    unmatched = iter(round.unmatched)
    for position, call in enumerate(round.calls[: max(round.answers, default=-1) + 1]):
        yield round.answers.get(position) or next(unmatched, None) or Message("tool", MISSING_RESULT, call_id=call.id)
    yield from unmatched
    yield from round.repeated


def _with_results_in_order(round: _Round) -> list[Message]:
    results = list(_ordered_results(round))
    places = [at for at, message in enumerate(round.messages) if message.role == "tool"]
    # Notes and late results have no place of their own. The run of results grows at its start to hold them.
    without_place = len(results) - len(places)
    messages = list(round.messages)
    for place, result in zip(places, results[without_place:], strict=True):
        messages[place] = result
    start = places[0] if places else 1
    return [*messages[:start], *results[:without_place], *messages[start:]]
