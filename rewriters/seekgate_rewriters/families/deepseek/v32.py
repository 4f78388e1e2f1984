"""V3.2: results stand outside any turn, and only the reasoning since the last question is kept."""

from dataclasses import dataclass
from itertools import groupby

from seekgate_rewriters.families.deepseek.dsml import DsmlRenderer, header
from seekgate_rewriters.families.deepseek.markers import BOS, END_THINK, THINK, USER
from seekgate_rewriters.families.deepseek.output import V32, DsmlDialect
from seekgate_rewriters.families.renderer import Block, LateSystem, Layout, together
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
    late_system: LateSystem = "after_assistant"
    has_developer_role: bool = True
    dialect: DsmlDialect = V32
    preamble: str = _PREAMBLE

    def lay_out(self, conversation: Conversation) -> Layout:
        messages, thinking = conversation.messages, bool(conversation.thinking)
        last_question = max((at for at, message in enumerate(messages) if message.role in _QUESTIONS), default=-1)
        blocks: list[Block] = [(_start,)]
        has_header = False
        for role, group in groupby(enumerate(messages), lambda entry: entry[1].role):
            run = list(group)
            if role == "tool":
                blocks.append((self._results, thinking and run[0][0] > last_question, *(entry[1] for entry in run)))
                if run[0][0] == 1 and messages[0].role == "system":
                    blocks[-2:] = [(together, *blocks[-2:])]
                has_header = True
                continue
            for at, message in run:
                thinks = thinking and at >= last_question
                if role == "assistant":
                    blocks.append((self.assistant, message, thinks, has_header))
                else:
                    sections = (conversation.tools, conversation.schema) if at == 0 else ((), None)
                    blocks.append((self._instruction, message, thinks, *sections))
                has_header = role in _QUESTIONS
        return Layout(blocks, [] if has_header else header(thinking), "reasoning" if thinking else "content")

    def _instruction(
        self, message: Message, thinks: bool, tools: tuple[Tool, ...], schema: OutputSchema | None
    ) -> list[str]:
        sections = self.sections(tools, schema)
        if message.role == "system":
            return [message.text, *sections]
        lead = "\n\n# The user's message is: " if message.role == "developer" else ""
        return [USER, *sections, lead, message.text, *header(thinks)]

    def _results(self, thinks: bool, *results: Message) -> list[str]:
        each = (f"\n<result>{result.text}</result>" for result in results)
        return ["\n\n<function_results>", *each, "\n</function_results>\n\n", THINK if thinks else END_THINK]


def _start() -> list[str]:
    return [BOS]
