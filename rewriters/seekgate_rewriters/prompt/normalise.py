"""Brings a client's messages into a shape that the renderer can lay out. No text is lost unless a rewrite says so."""

import re
from itertools import takewhile

from msgspec.structs import replace

from seekgate_rewriters.errors import BadRequestError
from seekgate_rewriters.families.profile import Profile
from seekgate_rewriters.prompt.attachments import can_show, take_images, with_placeholders
from seekgate_rewriters.prompt.results import MISSING_RESULT, are_paired, pair_results
from seekgate_rewriters.prompt.tools import Toolset, choose_tools
from seekgate_rewriters.types.conversation import PART_SEPARATOR, Image, Message, Role, Tool
from seekgate_rewriters.types.request import Request
from seekgate_rewriters.types.rewrite import Rewrite

# Claude Code starts its system prompt with a line that differs between requests, which would defeat the prefix cache.
_BILLING_LINE = re.compile(r"x-anthropic-billing-header:[^\n]*\n{0,2}")
_INSTRUCTIONS = ("system", "developer")
# Those that are system text, or may be turned into it.
_ROLES_TO_PLACE = (*_INSTRUCTIONS, "latest_reminder")


class NormalisedRequest:
    """A request's messages and tools, rewritten for one profile. The request itself stays as it is.

    Each step replaces `messages` with a new list, and notes in `rewrites` what it changed.
    """

    def __init__(self, request: Request, profile: Profile) -> None:
        self._renderer = profile.renderer
        self._vision = profile.vision
        self.messages = request.messages
        self.rewrites: set[Rewrite] = set()
        self.images: tuple[Image, ...] = ()
        # Few conversations have either, and the others are spared the steps for them.
        has_attachments = False
        has_tools = False
        for message in self.messages:
            if message.tools:
                has_tools = True
            if type(message.content) is not str:
                has_attachments = True
        if has_attachments:
            self._leave_out_attachments()
        self.prefix = self._take_prefix(request) if request.continues else None
        """The start of the answer, if the client gave one."""
        self.toolset = self._settle_tools(request, in_messages=has_tools)
        self._drop_billing_line()
        self._pair_results()
        self._place_instructions()
        if request.schema or (self.toolset.listed and not self._renderer.lists_tools):
            self._ensure_leading_instruction()
        if has_attachments:
            self._take_images()

    def _leave_out_attachments(self) -> None:
        """Those in messages that can hold images wait until the order of the messages is settled."""
        messages = []
        for message in self.messages:
            if not (isinstance(message.content, str) or can_show(message, self._vision)):
                self.rewrites.add("attachment_left_out")
                message = with_placeholders(message, self._vision)
            messages.append(message)
        self.messages = messages

    def _take_images(self) -> None:
        if self._vision:
            taken = take_images(self.messages, self._vision)
            self.messages = taken.messages
            self.images = taken.images
            if taken.left_some_out:
                self.rewrites.add("attachment_left_out")

    def _take_prefix(self, request: Request) -> Message:
        prefix = self.messages[-1]
        if prefix.role != "assistant" or prefix.calls:
            raise BadRequestError("only a last assistant message without tool calls can be continued", "messages")
        if (request.schema or request.constraint) and prefix.text:
            raise BadRequestError("an output format cannot be enforced on an answer that is already begun", "messages")
        self.messages = self.messages[:-1]
        return prefix

    def _settle_tools(self, request: Request, in_messages: bool) -> Toolset:
        declared = request.tools
        loaded: list[Tool] = []
        if in_messages:
            declared += self._take_leading_tools()
            loaded = [tool for message in self.messages for tool in message.tools]
        toolset = choose_tools(declared, loaded, request.tool_choice, self._renderer)
        if request.left_out_tools:
            # Beside other tools, a hosted one is left out. Alone, it is the point of the request.
            if not toolset.callable and request.tool_choice.mode != "none":
                raise BadRequestError(
                    "tools that run on the provider's servers, such as web search, are not available", "tools"
                )
            self.rewrites.add("hosted_tool_left_out")
        if loaded and set(toolset.listed) >= set(toolset.callable.values()):
            # The start of the prompt already lists all that may be called.
            self.messages = _without_tools(self.messages)
        elif loaded:
            self._define_loaded_tools()
        return toolset

    def _take_leading_tools(self) -> tuple[Tool, ...]:
        """Tools that are declared among the opening instructions belong with the request's own."""
        leading = list(takewhile(lambda message: message.role in _INSTRUCTIONS, self.messages))
        self.messages = _without_tools(leading) + self.messages[len(leading) :]
        return tuple(dict.fromkeys(tool for message in leading for tool in message.tools))

    def _define_loaded_tools(self) -> None:
        """Each is defined where it was loaded, so that the start of the prompt stays as the engine cached it."""
        messages: list[Message] = []
        waiting_sections = ""
        defined: set[Tool] = set()
        for message in self.messages:
            if waiting_sections and message.role not in ("tool", "user"):
                messages.append(Message("system", waiting_sections))
                waiting_sections = ""
            if new := [tool for tool in dict.fromkeys(message.tools) if tool not in defined]:
                self.rewrites.add("tools_loaded")
                defined.update(new)
                section = self._renderer.loaded_tools_section(new)
                if message.role == "tool" and self._renderer.late_system == "anywhere":
                    waiting_sections += section
                else:
                    message = _with_section(message, section)
            messages.append(replace(message, tools=()) if message.tools else message)
        if waiting_sections:
            messages.append(Message("system", waiting_sections))
        self.messages = messages

    def _drop_billing_line(self) -> None:
        if not self._starts_with_instruction():
            return
        first = self.messages[0]
        if line := _BILLING_LINE.match(first.text):
            self.rewrites.add("billing_line_dropped")
            rest = first.text[line.end() :]
            self.messages = [replace(first, content=rest), *self.messages[1:]] if rest else self.messages[1:]

    def _pair_results(self) -> None:
        if are_paired(self.messages):
            return
        paired = pair_results(self.messages)
        if len(paired) > len(self.messages):
            self.rewrites.add("missing_result_noted")
        if [message for message in paired if message.content is not MISSING_RESULT] != self.messages:
            self.rewrites.add("results_sorted")
        self.messages = paired

    def _place_instructions(self) -> None:
        # A system message at the start has its place already.
        start = 1 if self.messages and self.messages[0].role == "system" else 0
        roles = {message.role for message in self.messages[start:]}
        if "developer" in roles and not self._renderer.has_developer_role:
            self._turn_into_system("developer", "developer_as_system")
        if "latest_reminder" in roles and not self._renderer.has_reminder_role:
            self._turn_into_system("latest_reminder", "reminder_as_system")
        if self._renderer.late_system != "anywhere" and not roles.isdisjoint(_ROLES_TO_PLACE):
            self._place_systems()

    def _turn_into_system(self, role: Role, rewrite: Rewrite) -> None:
        self.rewrites.add(rewrite)
        self.messages = [replace(each, role="system") if each.role == role else each for each in self.messages]

    def _place_systems(self) -> None:
        late_system = self._renderer.late_system
        placed: list[Message] = []
        top: list[str] = []
        for at, message in enumerate(self.messages):
            if message.role != "system":
                placed.append(message)
            elif not placed:
                top.append(message.text)
            elif late_system == "top":
                self.rewrites.add("system_moved_to_top")
                top.append(message.text)
            elif late_system == "after_assistant" and _can_stand_bare(placed[-1], self.messages[at + 1 : at + 2]):
                placed.append(message)
            else:
                # Moving it to the top would rewrite the cached start of the prompt.
                self.rewrites.add("system_as_user_text")
                placed.append(Message("user", f"<system-reminder>\n{message.text}\n</system-reminder>"))
        if len(top) > 1:
            self.rewrites.add("systems_joined")
        self.messages = [Message("system", PART_SEPARATOR.join(top)), *placed] if top else placed

    def _ensure_leading_instruction(self) -> None:
        """The sections for tools and the output schema follow its text."""
        if not self._starts_with_instruction():
            self.rewrites.add("system_added")
            self.messages = [Message("system"), *self.messages]

    def _starts_with_instruction(self) -> bool:
        return bool(self.messages) and self.messages[0].role in _INSTRUCTIONS


def _without_tools(messages: list[Message]) -> list[Message]:
    """A message that did nothing but declare tools goes with them."""
    kept = [message for message in messages if message.content or message.role == "tool" or not message.tools]
    return [replace(message, tools=()) if message.tools else message for message in kept]


def _with_section(message: Message, section: str) -> Message:
    if isinstance(message.content, str):
        return replace(message, content=message.content + section)
    return replace(message, content=(*message.content, section.removeprefix(PART_SEPARATOR)))


def _can_stand_bare(previous: Message, following: list[Message]) -> bool:
    """System text has no marker here, so it needs one on both sides to stay apart from its neighbours."""
    return previous.role == "assistant" and not (following and following[0].role in ("system", "tool"))
