"""Learns what a template needs by rendering stub conversations and looking for their texts in the result."""

from dataclasses import replace

from msgspec.structs import replace as replace_fields

from seekgate_rewriters.errors import BadRequestError
from seekgate_rewriters.families.renderer import render_all
from seekgate_rewriters.families.templated import steps
from seekgate_rewriters.families.templated.chat_template import CallShape
from seekgate_rewriters.families.templated.renderer import THINKING_SWITCHES, OwnReasoning, TemplateRenderer
from seekgate_rewriters.families.templated.rules import Step
from seekgate_rewriters.families.templated.stubs import ANSWER, CALL, QUESTION, RESULT, SYSTEM, TOOL, TOOL_CALL
from seekgate_rewriters.types.conversation import Conversation, Message, Role, ToolCall

_NEXT_QUESTION = Message("user", "Stub follow-up")
_CALL_WITH_TEXT = Message("assistant", "Stub preamble", calls=CALL.calls)
_ARGUMENT = "Stubville"


def rendering(renderer: TemplateRenderer, conversation: Conversation) -> str:
    """The prompt, or nothing if the template refuses the conversation."""
    try:
        layout = renderer.lay_out(conversation)
    except BadRequestError:
        return ""
    return "".join([*render_all(*layout.units), *layout.opening])


def lists_tools(renderer: TemplateRenderer) -> bool:
    return TOOL.name in rendering(replace(renderer, lists_tools=True), Conversation([SYSTEM, QUESTION], (TOOL,)))


def call_shape(renderer: TemplateRenderer) -> CallShape:
    if _shows(replace(renderer, call_shape="object"), [QUESTION, CALL], _ARGUMENT):
        broken = replace_fields(TOOL_CALL, arguments='{"city": "Stub')
        messages = [QUESTION, Message("assistant", calls=(broken,))]
        prints_text = _shows(replace(renderer, call_shape="object_or_text"), messages, broken.arguments)
        return "object_or_text" if prints_text else "object"
    return "text" if _shows(replace(renderer, call_shape="text"), [QUESTION, CALL], _ARGUMENT) else "content"


def fitted(renderer: TemplateRenderer) -> TemplateRenderer:
    """The renderer, with what its template needs to lose no message."""
    return replace(
        renderer,
        late_system="anywhere" if _keeps_anywhere(renderer, "system") else "nowhere",
        has_developer_role=_has_developer_role(renderer),
        steps=(*renderer.steps, *_needed_steps(renderer)),
        own_reasoning=_own_reasoning(renderer),
        cut_token=_cut_token(renderer),
        new_turn_openings=_new_turn_openings(renderer) if _ends_turn_after_results(renderer) else None,
    )


def _shows(renderer: TemplateRenderer, messages: list[Message], *texts: str) -> bool:
    """Whether the prompt holds these texts, in this order."""
    rest = rendering(renderer, Conversation(messages, (TOOL,) if renderer.lists_tools else ()))
    for text in texts:
        _, found, rest = rest.partition(text)
        if not found:
            return False
    return True


def _keeps_anywhere(renderer: TemplateRenderer, role: Role) -> bool:
    first = Message(role, "Stub first")
    second = Message(role, "Stub second")
    late = Message(role, "Stub late")
    messages = [first, second, QUESTION, ANSWER, late, _NEXT_QUESTION]
    return _shows(renderer, messages, *(message.text for message in messages))


def _has_developer_role(renderer: TemplateRenderer) -> bool:
    if not ("developer" in renderer.program.literals or renderer.rules.reads_any_role):
        return False
    # Kimi K2's first template prints the text with no header.
    has_header = _shows(renderer, [QUESTION, Message("developer", SYSTEM.text)], "developer", SYSTEM.text)
    return has_header and _keeps_anywhere(renderer, "developer")


def _needed_steps(renderer: TemplateRenderer) -> list[Step]:
    needed = []
    if renderer.call_shape == "object":
        needed.append(steps.WRAP_ARGUMENTS)

    shows_results = _shows(renderer, [QUESTION, CALL, RESULT], RESULT.text)
    if not shows_results:
        needed.append(steps.RESULTS_AS_USER_TEXT)
    elif not _shows(renderer, [QUESTION, ANSWER, RESULT], RESULT.text):
        needed.append(steps.STRAY_RESULTS_AS_USER_TEXT)

    unknown_id = replace_fields(RESULT, call_id="stubcall0")
    if shows_results and not _shows(renderer, [QUESTION, CALL, unknown_id], RESULT.text):
        needed.append(steps.MATCH_RESULT_IDS)

    conversation = [QUESTION, _CALL_WITH_TEXT, RESULT, ANSWER, _NEXT_QUESTION]
    if _shows(renderer, conversation, _CALL_WITH_TEXT.text) != _shows(renderer, conversation, _ARGUMENT):
        needed.append(steps.SET_CALL_TEXT_APART)

    second_call = ToolCall("stubcall2", TOOL.name, '{"city": "Elsewhere"}')
    if not _shows(renderer, [QUESTION, Message("assistant", calls=(TOOL_CALL, second_call))], _ARGUMENT, "Elsewhere"):
        needed.append(steps.SPLIT_CALLS)

    if not _shows(renderer, [SYSTEM], SYSTEM.text):
        needed.append(steps.ADD_USER)
    elif not rendering(renderer, Conversation([])):
        needed.append(steps.ADD_USER_IF_EMPTY)
    return needed


def _own_reasoning(renderer: TemplateRenderer) -> OwnReasoning:
    if renderer.variables.intersection(THINKING_SWITCHES):
        unsaid = rendering(renderer, Conversation([QUESTION]))
        return "off" if unsaid != rendering(renderer, Conversation([QUESTION], thinking=True)) else "on"
    knows_reasoning = any(renderer.dialect.reasoning_stop in literal for literal in renderer.program.literals)
    return "always" if knows_reasoning and renderer.rules.thinks_without_switch else "never"


def _cut_token(renderer: TemplateRenderer) -> str | None:
    after_question = rendering(renderer, Conversation([QUESTION])).partition(QUESTION.text)[2]
    token = renderer.control_tokens.first_token(after_question)
    return None if token in renderer.strip_before else token


def _ends_turn_after_results(renderer: TemplateRenderer) -> bool:
    """Gemma 4's template prints a call's text after its results, ends the turn, and opens no other."""
    prompt = rendering(renderer, Conversation([QUESTION, _CALL_WITH_TEXT, RESULT], thinking=False))
    after_result = prompt.partition(RESULT.text)[2]
    return after_result.partition(_CALL_WITH_TEXT.text)[2].strip() in renderer.dialect.end_tokens


def _new_turn_openings(renderer: TemplateRenderer) -> dict[bool | None, str]:
    """What follows the token that ends a question."""
    openings = {}
    for thinking in (None, False, True):
        after_question = rendering(renderer, Conversation([QUESTION], thinking=thinking)).partition(QUESTION.text)[2]
        end = renderer.control_tokens.first_token(after_question) or ""
        openings[thinking] = after_question.removeprefix(end).lstrip()
    return openings
