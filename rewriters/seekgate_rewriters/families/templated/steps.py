"""Changes that any template may need, because it would refuse or drop a message. Probing tells which it does."""

import msgspec
from msgspec.structs import replace

from seekgate_rewriters import jsontext
from seekgate_rewriters.families.renderer import Renderer
from seekgate_rewriters.families.templated.rules import Step
from seekgate_rewriters.types.conversation import Conversation, Message, ToolCall

_check_object = msgspec.json.Decoder(msgspec.defstruct("AnyObject", [])).decode


def _add_user(conversation: Conversation, _: Renderer) -> Conversation:
    messages = conversation.messages
    if any(message.role == "user" for message in messages):
        return conversation
    at = next((at for at, message in enumerate(messages) if message.role != "system"), len(messages))
    return replace(conversation, messages=[*messages[:at], Message("user"), *messages[at:]])


def _add_user_if_empty(conversation: Conversation, _: Renderer) -> Conversation:
    """A request may hold nothing but the start of the answer."""
    return conversation if conversation.messages else replace(conversation, messages=[Message("user")])


def _stray_results_as_user_text(conversation: Conversation, _: Renderer) -> Conversation:
    strays = set()
    follows_call = False
    for at, message in enumerate(conversation.messages):
        if message.role != "tool":
            follows_call = bool(message.calls)
        elif not follows_call:
            strays.add(at)
    return _as_user_text(conversation, strays)


def _results_as_user_text(conversation: Conversation, _: Renderer) -> Conversation:
    return _as_user_text(conversation, {at for at, m in enumerate(conversation.messages) if m.role == "tool"})


def _as_user_text(conversation: Conversation, results: set[int]) -> Conversation:
    if not results:
        return conversation
    messages = list(conversation.messages)
    for at in results:
        messages[at] = Message("user", f"<tool_result>\n{messages[at].text}\n</tool_result>")
    return replace(conversation, messages=messages)


def _match_result_ids(conversation: Conversation, _: Renderer) -> Conversation:
    """A result with an unknown id gets that of the call in its place, or of the last call."""
    messages = []
    calls: tuple[ToolCall, ...] = ()
    answered = 0
    for message in conversation.messages:
        if message.role != "tool":
            calls = message.calls
            answered = 0
        elif calls:
            in_its_place = calls[min(answered, len(calls) - 1)]
            answered += 1
            if message.call_id != in_its_place.id:
                message = replace(message, call_id=in_its_place.id)
        messages.append(message)
    return conversation if messages == conversation.messages else replace(conversation, messages=messages)


def _wrap_arguments(conversation: Conversation, _: Renderer) -> Conversation:
    if all(_is_object(call.arguments) for message in conversation.messages for call in message.calls):
        return conversation
    messages = [replace(m, calls=tuple(map(_wrapped, m.calls))) if m.calls else m for m in conversation.messages]
    return replace(conversation, messages=messages)


def _wrapped(call: ToolCall) -> ToolCall:
    if _is_object(call.arguments):
        return call
    return replace(call, arguments=jsontext.dumps({"arguments": call.arguments} if call.arguments.strip() else {}))


def _is_object(arguments: str) -> bool:
    """This runs on every call of every request, so the usual case builds no value."""
    try:
        if arguments.count("[") + arguments.count("{") <= jsontext.MAX_DEPTH:
            _check_object(arguments)
            return True
    except msgspec.DecodeError:
        pass
    return jsontext.read_object(arguments) is not None


def _split_calls(conversation: Conversation, _: Renderer) -> Conversation:
    """Gives each call a turn of its own, with its result. Results are already in the order of their calls."""
    if not any(len(message.calls) > 1 for message in conversation.messages):
        return conversation
    messages: list[Message] = []
    waiting: list[Message] = []
    for message in conversation.messages:
        if message.role != "tool":
            messages += reversed(waiting)
            waiting = [Message("assistant", calls=(call,)) for call in reversed(message.calls[1:])]
            messages.append(replace(message, calls=message.calls[:1]) if waiting else message)
        else:
            messages.append(message)
            if waiting:
                messages.append(waiting.pop())
    return replace(conversation, messages=[*messages, *reversed(waiting)])


def _set_call_text_apart(conversation: Conversation, _: Renderer) -> Conversation:
    if not any(message.calls and message.content for message in conversation.messages):
        return conversation
    messages: list[Message] = []
    for message in conversation.messages:
        messages += text_then_calls(message) if message.calls and message.content else [message]
    return replace(conversation, messages=messages)


def text_then_calls(message: Message) -> list[Message]:
    return [replace(message, calls=()), Message("assistant", calls=message.calls)]


ADD_USER = Step("user_added", _add_user)
ADD_USER_IF_EMPTY = Step("user_added", _add_user_if_empty)
STRAY_RESULTS_AS_USER_TEXT = Step("result_as_user_text", _stray_results_as_user_text)
RESULTS_AS_USER_TEXT = Step("result_as_user_text", _results_as_user_text)
MATCH_RESULT_IDS = Step("call_ids_renumbered", _match_result_ids)
WRAP_ARGUMENTS = Step("arguments_wrapped", _wrap_arguments)
SPLIT_CALLS = Step("calls_split", _split_calls)
SET_CALL_TEXT_APART = Step("call_text_moved", _set_call_text_apart)
