"""V3.2: results stand outside any turn, and only the reasoning since the last question is kept."""

from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter

from seekgate_rewriters.families.deepseek.dsml import DsmlRenderer, header
from seekgate_rewriters.families.deepseek.markers import BOS, END_THINK, THINK, USER
from seekgate_rewriters.families.deepseek.output import V32, DsmlDialect
from seekgate_rewriters.families.renderer import LateSystem, Layout, render_all, unit
from seekgate_rewriters.types.conversation import Conversation, Message, OutputSchema, Tool

_PREAMBLE = """## Tools

You have access to a set of tools you can use to answer the user's question.
You can invoke functions by writing a "<{block}>" block like the following as part of your reply to the user:
<{block}>
<{call} name="$FUNCTION_NAME">
{example}
<{call} name="$FUNCTION_NAME2">
...
</{call}>
</{block}>

String and scalar parameters should be specified as is without any escaping or quotes, while lists and objects \
should use JSON format. The "string" attribute should be set to "true" for string type parameters and "false" for \
other types (numbers, booleans, arrays, objects).

If the thinking_mode is enabled, then after function results you should strongly consider outputting a thinking \
block. Here is an example:

<{block}>
...
</{block}>

<function_results>
...
</function_results>

<think>...thinking about results</think>

Here are the functions available in JSONSchema format:
<functions>
{tools}
</functions>"""

_QUESTIONS = ("user", "developer")


@dataclass(frozen=True, eq=False, kw_only=True)
class V32Renderer(DsmlRenderer):
    """The prompt of V3.2. A question or a run of results ends with the opening of the turn that answers it."""

    late_system: LateSystem = "after_assistant"
    has_developer_role: bool = True
    dialect: DsmlDialect = V32
    preamble: str = _PREAMBLE

    def lay_out(self, conversation: Conversation) -> Layout:
        messages = conversation.messages
        thinking = bool(conversation.thinking)
        last_question = next((at for at in reversed(range(len(messages))) if messages[at].role in _QUESTIONS), 0)
        units = [unit(_start)]
        is_turn_open = False
        at = 0
        for role, run in groupby(messages, attrgetter("role")):
            if role == "tool":
                results = tuple(run)
                units.append(unit(self._results, results))
                if at == 1 and messages[0].role == "system":
                    # No marker stands between the system text and these results.
                    units = [unit(render_all, *units)]
                units.append(unit(_thinking_switch, thinking and at >= last_question))
                is_turn_open = True
                at += len(results)
                continue
            for message in run:
                thinks = thinking and at >= last_question
                if role == "assistant":
                    units.append(unit(self.assistant_body if is_turn_open else self._assistant_turn, message, thinks))
                elif at == 0:
                    units.append(unit(self._instruction, message, conversation.tools, conversation.schema))
                else:
                    units.append(unit(self._instruction, message, (), None))
                is_turn_open = role in _QUESTIONS
                if is_turn_open:
                    # A unit of its own, since it changes at the next question and the text before it does not.
                    units.append(unit(header, thinks))
                at += 1
        return Layout(units, [] if is_turn_open else header(thinking), "reasoning" if thinking else "content")

    def _assistant_turn(self, message: Message, thinks: bool) -> list[str]:
        return header(thinks) + self.assistant_body(message, thinks)

    def _instruction(self, message: Message, tools: tuple[Tool, ...], schema: OutputSchema | None) -> list[str]:
        sections = self.sections(tools, schema)
        if message.role == "system":
            return [message.text, *sections]
        introduction = "\n\n# The user's message is: " if message.role == "developer" else ""
        return [USER, *sections, introduction, message.text]

    def _results(self, results: tuple[Message, ...]) -> list[str]:
        each = (f"\n<result>{result.text}</result>" for result in results)
        return ["\n\n<function_results>", *each, "\n</function_results>\n\n"]


def _start() -> list[str]:
    return [BOS]


def _thinking_switch(thinks: bool) -> list[str]:
    return [THINK if thinks else END_THINK]
