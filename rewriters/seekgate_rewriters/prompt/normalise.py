"""Brings a client's messages into a shape that the format can render. No text is lost unless a rewrite says so.

The caller's messages stay as they are. Each step that changes something adds its kind to `rewrites`.
"""

import re
from typing import Literal

from msgspec.structs import replace

from seekgate_rewriters.families.renderer import Renderer
from seekgate_rewriters.types.conversation import PART_SEPARATOR, Attachment, Message, Tool, ToolCall

Rewrite = Literal[
    "attachment_left_out",
    "billing_line_dropped",
    "developer_as_system",
    "hosted_tool_left_out",
    "reminder_as_system",
    "results_sorted",
    "system_added",
    "system_as_user_text",
    "system_moved_to_top",
    "systems_joined",
    "tools_loaded",
]

# Claude Code starts its system prompt with a line that differs between requests, which would defeat the prefix cache.
_BILLING_LINE = re.compile(r"x-anthropic-billing-header:[^\n]*\n{0,2}")
_INSTRUCTIONS = ("system", "developer")


def normalise(messages: list[Message], format: Renderer, has_sections: bool, rewrites: set[Rewrite]) -> list[Message]:
    messages = _drop_billing_line(messages, rewrites)
    messages = _map_roles(messages, format, rewrites)
    messages = _place_systems(messages, format, rewrites)
    if has_sections and not (messages and messages[0].role in _INSTRUCTIONS):
        rewrites.add("system_added")
        messages.insert(0, Message("system"))
    _sort_results(messages, rewrites)
    return messages


def leave_out_attachments(messages: list[Message], rewrites: set[Rewrite]) -> list[Message]:
    """Refusing one would end an agent's conversation for good, since it is sent again with every turn."""
    if all(type(message.content) is str for message in messages):
        return messages
    rewrites.add("attachment_left_out")
    return [replace(message, content=PART_SEPARATOR.join(map(_as_text, message.parts))) for message in messages]


def _as_text(part: str | Attachment) -> str:
    return part if isinstance(part, str) else f"[{part.kind} left out: this model reads text only]"


def take_leading_tools(messages: list[Message]) -> tuple[list[Message], tuple[Tool, ...]]:
    """Tools that are declared among the opening instructions belong with the request's own."""
    count = next((at for at, message in enumerate(messages) if message.role not in _INSTRUCTIONS), len(messages))
    tools = tuple(dict.fromkeys(tool for message in messages[:count] for tool in message.tools))
    if not tools:
        return messages, ()
    return without_tools(messages[:count]) + messages[count:], tools


def without_tools(messages: list[Message]) -> list[Message]:
    """A message that did nothing but declare tools goes with them."""
    return [replace(m, tools=()) if m.tools else m for m in messages if m.text or m.role == "tool" or not m.tools]


def announce_tools(messages: list[Message], format: Renderer, rewrites: set[Rewrite]) -> list[Message]:
    """Defines each loaded tool where it was loaded, so that the start of the prompt stays as the engine cached it."""
    announced: list[Message] = []
    waiting: list[str] = []
    defined: set[Tool] = set()
    for message in messages:
        if waiting and message.role not in ("tool", "user"):
            announced.append(Message("system", "".join(waiting)))
            waiting.clear()
        if message.tools and (new := [tool for tool in dict.fromkeys(message.tools) if tool not in defined]):
            rewrites.add("tools_loaded")
            defined.update(new)
            schemas = "\n\n### Updated Tool Schemas\n\n" + format.define_all(new)
            if message.role == "tool" and format.late_system == "anywhere":
                waiting.append(schemas)
            else:
                message = replace(message, content=message.text + schemas)
        announced.append(replace(message, tools=()) if message.tools else message)
    return [*announced, Message("system", "".join(waiting))] if waiting else announced


def _drop_billing_line(messages: list[Message], rewrites: set[Rewrite]) -> list[Message]:
    if not (messages and messages[0].role in _INSTRUCTIONS and (line := _BILLING_LINE.match(messages[0].text))):
        return messages
    rewrites.add("billing_line_dropped")
    rest = messages[0].text[line.end() :]
    return [replace(messages[0], content=rest), *messages[1:]] if rest else messages[1:]


def _map_roles(messages: list[Message], format: Renderer, rewrites: set[Rewrite]) -> list[Message]:
    missing = {"developer": not format.has_developer_role, "latest_reminder": not format.has_reminder_role}
    lacking = {message.role for message in messages} & {role for role, lacks in missing.items() if lacks}
    if not lacking:
        return messages
    if "developer" in lacking:
        rewrites.add("developer_as_system")
    if "latest_reminder" in lacking:
        rewrites.add("reminder_as_system")
    return [replace(message, role="system") if message.role in lacking else message for message in messages]


def _place_systems(messages: list[Message], format: Renderer, rewrites: set[Rewrite]) -> list[Message]:
    if format.late_system == "anywhere":
        return list(messages)
    placed: list[Message] = []
    top: list[str] = []
    for at, message in enumerate(messages):
        if message.role != "system":
            placed.append(message)
        elif not placed:
            top.append(message.text)
        elif format.late_system == "top":
            rewrites.add("system_moved_to_top")
            top.append(message.text)
        elif format.late_system == "after_assistant" and _can_stand_bare(placed[-1], messages[at + 1 : at + 2]):
            placed.append(message)
        else:
            # Moving it to the top would rewrite the cached start of the prompt.
            rewrites.add("system_as_user_text")
            placed.append(Message("user", f"<system-reminder>\n{message.text}\n</system-reminder>"))
    if len(top) > 1:
        rewrites.add("systems_joined")
    return [Message("system", "\n\n".join(top)), *placed] if top else placed


def _can_stand_bare(previous: Message, following: list[Message]) -> bool:
    """System text has no marker here, so it needs one on both sides to stay apart from its neighbours."""
    return previous.role == "assistant" and not (following and following[0].role in ("system", "tool"))


def _sort_results(messages: list[Message], rewrites: set[Rewrite]) -> None:
    """Prompts carry no call ids: only its position pairs a result with its call."""
    calls: tuple[ToolCall, ...] = ()
    slots: list[int] = []
    for at, message in enumerate([*messages, Message("system")]):
        if message.role == "tool":
            slots.append(at)
        elif message.role != "user":
            if len(slots) > 1:
                _sort_slots(messages, slots, calls, rewrites)
            slots.clear()
            calls = message.calls or calls


def _sort_slots(messages: list[Message], slots: list[int], calls: tuple[ToolCall, ...], rewrites: set[Rewrite]) -> None:
    order = {call.id: position for position, call in enumerate(calls)}
    results = sorted([messages[slot] for slot in slots], key=lambda result: order.get(result.call_id, 0))
    for slot, result in zip(slots, results, strict=True):
        if messages[slot] is not result:
            rewrites.add("results_sorted")
            messages[slot] = result
