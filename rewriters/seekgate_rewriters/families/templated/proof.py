"""Checks at start-up that a template gives the same prompt turn by turn as it does whole."""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise

from msgspec.structs import replace

from seekgate_rewriters.errors import BadRequestError
from seekgate_rewriters.families.renderer import RenderUnit
from seekgate_rewriters.families.templated import stubs
from seekgate_rewriters.families.templated.renderer import TemplateRenderer
from seekgate_rewriters.types.conversation import Conversation, Message, Role, ToolCall
from seekgate_rewriters.types.marker import ControlVocabulary, Marker


def turns_match_whole(by_turns: TemplateRenderer, whole: TemplateRenderer, vocabulary: ControlVocabulary) -> bool:
    render = cache(RenderUnit.render)
    try:
        for conversation in _conversations(whole):
            layout = by_turns.lay_out(conversation)
            stretches = list(filter(None, [*map(render, layout.units), layout.opening]))
            expected = whole.lay_out(conversation)
            expected_stretches = [*map(render, expected.units), expected.opening]
            was_not_cut = layout.units == expected.units
            if was_not_cut or _text(stretches) != _text(expected_stretches) or layout.start != expected.start:
                return False
            if not all(_meet_at_token(before, after, vocabulary) for before, after in pairwise(stretches)):
                return False
    except BadRequestError:
        return False
    return True


def _text(stretches: list[list[str]]) -> str:
    return "".join(map("".join, stretches))


def _meet_at_token(before: list[str], after: list[str], vocabulary: ControlVocabulary) -> bool:
    """Only there does the tokenizer give the same ids for two stretches as for their text joined."""
    if type(after[0]) is Marker:
        return after[0] not in vocabulary.strip_before
    return type(before[-1]) is Marker and before[-1] not in vocabulary.strip_after


def _conversations(renderer: TemplateRenderer) -> Iterator[Conversation]:
    """An agent's conversation as it grows. Its texts hold all that the template searches for, or nothing of it."""
    tools = (stubs.TOOL,) if renderer.dialect.has_calls else ()
    searched = " ".join(renderer.program.searched_texts)
    plain = _agent_messages("", renderer)
    for end, message in enumerate(plain, start=1):
        if message.role in ("user", "tool"):
            yield Conversation(plain[:end], tools, thinking=True)
            yield Conversation(plain[1:end], thinking=False)
    # Some templates put the tools or the system text into the first question.
    yield Conversation(plain[1:], tools, effort="low")
    yield Conversation(plain)
    for thinking in (True, False):
        with_searched = _agent_messages(searched, renderer)
        yield Conversation(with_searched, tools, thinking=thinking)
        yield Conversation(with_searched[1:], tools, thinking=thinking)


def _agent_messages(extra: str, renderer: TemplateRenderer) -> list[Message]:
    first = stubs.TOOL_CALL
    second = ToolCall("stubcall2", stubs.TOOL.name, '{"city": "Elsewhere"}')
    late_role: Role = "system" if renderer.late_system == "anywhere" else "user"
    calling = [
        Message("assistant", reasoning="Reasoning", calls=(first, second)),
        stubs.RESULT,
        replace(stubs.RESULT, call_id=second.id),
        Message("assistant", "Text", "Reasoning", (first,)),
        stubs.RESULT,
    ]
    messages = [
        stubs.SYSTEM,
        stubs.QUESTION,
        *calling,
        Message("assistant", "Answer", "Reasoning"),
        stubs.QUESTION,
        stubs.ANSWER,
        stubs.QUESTION,
        *calling,
        Message(late_role, "Reminder"),
        *calling,
        stubs.QUESTION,
    ]
    return [replace(m, content=f"{m.text} {at}{extra}") if m.text else m for at, m in enumerate(messages)]
