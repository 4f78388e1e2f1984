"""V3, R1 and V3.1: all system text first, and a marker token around every call and result."""

import json
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import Literal

from seekgate_rewriters import jsontext
from seekgate_rewriters.families.deepseek.markers import (
    ASSISTANT,
    BOS,
    CALL,
    CALL_SEPARATOR,
    CALLS,
    END_CALL,
    END_CALLS,
    END_OUTPUT,
    END_OUTPUTS,
    END_THINK,
    EOS,
    OUTPUT,
    OUTPUTS,
    THINK,
    USER,
    markup,
)
from seekgate_rewriters.families.deepseek.output import V3, TokenDialect
from seekgate_rewriters.families.deepseek.shared import DeepSeekRenderer
from seekgate_rewriters.families.renderer import LateSystem, Layout, joined, unit
from seekgate_rewriters.types.conversation import Conversation, Message, OutputSchema, Role, Tool
from seekgate_rewriters.types.marker import Marker

# From V3.1's model card, doubled braces included. V3 and R1 publish no section, so they get this with their own call.
_TOOLS_RULES = """IMPORTANT: ALWAYS adhere to this exact format for tool use:
<｜tool▁calls▁begin｜>{call}{{{{additional_tool_calls}}}}<｜tool▁calls▁end｜>

Where:
- `tool_call_name` must be an exact match to one of the available tools
- `tool_call_arguments` must be valid JSON that strictly follows the tool's Parameters Schema
- For multiple tool calls, {chaining}"""


@dataclass(frozen=True, eq=False, kw_only=True)
class V3Renderer(DeepSeekRenderer):
    """The prompts of V3, R1 and V3.1, whose templates differ in these fields."""

    late_system: LateSystem = "top"
    dialect: TokenDialect = V3
    header: tuple[str, ...] = (ASSISTANT,)
    """Opens an assistant turn that does not follow results."""
    header_ends_user: bool = False
    """The header follows every user message, whatever comes next."""
    thinking_header: tuple[str, ...] | None = None
    """Opens the new turn in thinking mode."""
    opens_thinking_itself: bool = False
    cuts_old_answers: Literal["never", "through_first_tag", "through_last_tag"] = "never"
    """How much of an old answer that spells `</think>` is taken for reasoning, and left out."""
    cuts_answers_around_tools: bool = False
    """Whether an answer that makes calls or follows results is cut too."""
    results_separator: str | None = "\n"
    """None: results stand bare, with no markers around the run."""

    @property
    def markers(self) -> tuple[Marker, ...]:
        thinking = () if self.cuts_old_answers == "never" else (THINK, END_THINK)
        return BOS, EOS, USER, ASSISTANT, CALLS, END_CALLS, CALL, END_CALL, CALL_SEPARATOR, OUTPUT, *thinking

    def lay_out(self, conversation: Conversation) -> Layout:
        messages = conversation.messages
        system = messages[0].text if messages and messages[0].role == "system" else ""
        units = [unit(self._system, system, conversation.tools, conversation.schema)]
        previous: Role = "system"
        for role, run in groupby(messages, attrgetter("role")):
            if role == "tool":
                units.append(unit(self._results, tuple(run)))
            elif role == "user":
                units += [unit(self._user, message.text) for message in run]
            elif role == "assistant":
                for message in run:
                    units.append(unit(self._assistant, message, previous))
                    previous = role
            previous = role
        if conversation.thinking and self.thinking_header and previous != "tool":
            return Layout(units, list(self.thinking_header), "reasoning")
        return Layout(units, self._header_after(previous), "undecided" if self.opens_thinking_itself else "content")

    def tools_section(self, tools: tuple[Tool, ...]) -> list[str]:
        listing = "".join(
            f"### {function['name']}\nDescription: {function.get('description') or ''}\n\n"
            f"Parameters: {jsontext.dumps(function.get('parameters') or {})}\n\n"
            for function in (json.loads(self.define(tool)) for tool in tools)
        )
        rules = _TOOLS_RULES.format(
            call="".join(self._call("tool_call_name", "tool_call_arguments")),
            chaining="put each on a new line"
            if self.dialect.fenced
            else "chain them directly without separators or spaces",
        )
        return ["\n\n## Tools\nYou have access to the following tools:\n\n", listing, *markup(rules)]

    def _header_after(self, previous: Role) -> list[str]:
        return [] if previous == "tool" or (previous == "user" and self.header_ends_user) else list(self.header)

    def _system(self, text: str, tools: tuple[Tool, ...], schema: OutputSchema | None) -> list[str]:
        return [BOS, text, *self.sections(tools, schema)]

    def _user(self, text: str) -> list[str]:
        return [USER, text, *(self.header if self.header_ends_user else ())]

    def _assistant(self, message: Message, previous: Role) -> list[str]:
        is_around_tools = bool(message.calls) or previous == "tool"
        text = message.text
        if self.cuts_answers_around_tools or not is_around_tools:
            text = self._cut_reasoning(text)
        pieces = [*self._header_after(previous), text]
        if message.calls:
            calls = (self._call(self.qualify(call.namespace, call.name), call.arguments) for call in message.calls)
            pieces += [CALLS, *joined("\n" if self.dialect.fenced else "", calls), END_CALLS]
        return [*pieces, EOS]

    def _cut_reasoning(self, text: str) -> str:
        if self.cuts_old_answers == "never" or END_THINK not in text:
            return text
        split = text.partition if self.cuts_old_answers == "through_first_tag" else text.rpartition
        _, _, answer = split(END_THINK)
        return answer

    def _call(self, name: str, arguments: str) -> list[str]:
        return [*self.dialect.open_call(name), arguments, *self.dialect.close_call()]

    def _results(self, results: tuple[Message, ...]) -> list[str]:
        run = joined(self.results_separator or "", ([OUTPUT, result.text, END_OUTPUT] for result in results))
        return run if self.results_separator is None else [OUTPUTS, *run, END_OUTPUTS]
