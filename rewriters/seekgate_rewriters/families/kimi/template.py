"""What Kimi's chat templates need."""

from collections.abc import Iterator

from msgspec.structs import replace

from seekgate_rewriters.families.renderer import Renderer
from seekgate_rewriters.families.templated.rules import Step, TemplateRules
from seekgate_rewriters.types.conversation import Conversation, ToolCall


def _number_calls(conversation: Conversation, renderer: Renderer) -> Conversation:
    """Only its id names a call's tool, and the model copies the form of the ids in its history."""
    messages = []
    count = 0
    unanswered: Iterator[ToolCall] = iter(())
    for message in conversation.messages:
        if message.calls:
            calls = []
            for call in message.calls:
                calls.append(replace(call, id=f"functions.{renderer.qualify(call.namespace, call.name)}:{count}"))
                count += 1
            # Results are already in the order of their calls.
            unanswered = iter(calls)
            message = replace(message, calls=tuple(calls))
        elif message.role == "tool" and (answered := next(unanswered, None)):
            message = replace(message, call_id=answered.id)
        messages.append(message)
    return conversation if messages == conversation.messages else replace(conversation, messages=messages)


RULES = TemplateRules(
    steps=(Step("call_ids_renumbered", _number_calls),), thinks_without_switch=True, reads_any_role=True
)
