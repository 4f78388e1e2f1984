"""V4 and V4.1: results are part of a user turn, and a prompt with tools keeps all its reasoning."""

from collections.abc import Callable
from dataclasses import dataclass

from seekgate_rewriters.errors import BadRequestError
from seekgate_rewriters.families.deepseek.dsml import DsmlRenderer, header
from seekgate_rewriters.families.deepseek.markers import BOS, LATEST_REMINDER, USER
from seekgate_rewriters.families.deepseek.output import V4, DsmlDialect
from seekgate_rewriters.families.renderer import Block, LateSystem, Layout, joined, render, together
from seekgate_rewriters.types.conversation import Conversation, Effort, Message, OutputSchema, Tool
from seekgate_rewriters.types.marker import Marker

_PREAMBLE = """## Tools

You have access to a set of tools to help answer the user's question. You can invoke tools by writing a \
"<{block}>" block like the following:

<{block}>
<{call} name="$TOOL_NAME">
{example}
<{call} name="$TOOL_NAME2">
...
</{call}>
</{block}>

String parameters should be specified as is and set `string="true"`. For all other types (numbers, booleans, arrays, \
objects), pass the value in JSON format and set `string="false"`.

If thinking_mode is enabled (triggered by <think>), you MUST output your complete reasoning inside <think>...</think> \
BEFORE any tool calls or final response.

Otherwise, output directly after </think> with tool calls or final response.

### Available Tool Schemas

{tools}

You MUST strictly follow the above defined tool name and parameter schemas to invoke tool calls."""

ABSOLUTE_MAXIMUM = """Reasoning Effort: Absolute maximum with no shortcuts permitted.
You MUST be very thorough in your thinking and comprehensively decompose the problem to resolve the root cause, \
rigorously stress-testing your logic against all potential paths, edge cases, and adversarial scenarios.
Explicitly write out your entire deliberation process, documenting every intermediate step, considered alternative, \
and rejected hypothesis to ensure absolutely no assumption is left unchecked.

"""

BEYOND_MAXIMUM = """Reasoning Effort: Beyond maximum — exhaustive, relentless, and uncompromising.
You MUST reason with the utmost depth and rigor, leaving absolutely nothing to chance: exhaustively decompose the \
problem into its most fundamental components, trace every causal chain to its root, and resolve the underlying cause \
rather than any surface symptom.
Do not stop reasoning until you have independently verified the solution from multiple angles and are certain that no \
assumption remains unchecked and no error remains undiscovered.

"""

# As DeepSeek's own API maps them.
_LEVELS = {"minimal": "low", "low": "low", "medium": "high", "high": "high", "xhigh": "high", "max": "max"}

_IN_USER_TURN = ("user", "tool")
_QUESTIONS = (*_IN_USER_TURN, "developer")


def worded_effort(**texts: str) -> Callable[[Effort], str]:
    def describe(effort: Effort) -> str:
        if isinstance(effort, int):
            raise BadRequestError("this checkpoint takes low, high or max, not a number", "reasoning_effort")
        return texts.get(_LEVELS[effort], "")

    return describe


def numbered_effort(effort: Effort) -> str:
    number = effort if isinstance(effort, int) else {"low": 50, "high": 75, "max": 100}[_LEVELS[effort]]
    return f"Reasoning Effort: {number} (range 1-100, the higher the value, the more thorough the reasoning)\n\n"


@dataclass(frozen=True, eq=False, kw_only=True)
class V4Renderer(DsmlRenderer):
    late_system: LateSystem = "after_assistant"
    has_developer_role: bool = True
    has_reminder_role: bool = True
    dialect: DsmlDialect = V4
    preamble: str = _PREAMBLE
    describe_effort: Callable[[Effort], str]
    system_marker: tuple[Marker, ...] = ()
    system_asks: bool = False
    """A system message after the first counts as a question: it ends old reasoning, and a header follows it."""
    results_end_reasoning: bool = True
    """Without tools, a turn of results alone drops the reasoning before it, as a question does."""
    any_object: str | None = (
        "\n\nYou are a helpful assistant designed to output JSON.\n## Response Format:\n\nReply with JSON object ONLY."
    )

    @property
    def markers(self) -> tuple[Marker, ...]:
        return *super().markers, *self.system_marker

    def lay_out(self, conversation: Conversation) -> Layout:
        messages, thinking = conversation.messages, bool(conversation.thinking)
        reasoning_from = 0 if conversation.tools else self._last_boundary(messages)
        lead = messages[0] if messages and messages[0].role in ("system", "developer") else None
        effort = self.describe_effort(conversation.effort or "high") if thinking else None
        blocks: list[Block] = [(self._start, effort, lead, conversation.tools, conversation.schema)]
        turn: list[Message] = []
        has_header = False
        for at in range(lead is not None, len(messages)):
            message = messages[at]
            if message.role in _IN_USER_TURN:
                turn.append(message)
                has_header = False
                continue
            if turn:
                blocks.append((self._user_turn, *turn))
                turn = []
            thinks = thinking and at >= reasoning_from
            if message.role == "assistant":
                block = (self.assistant, message, thinks, has_header)
                blocks.append((together, blocks.pop(), block) if has_header else block)
                has_header = False
            elif message.role == "latest_reminder" and at and self._is_question(messages[at - 1], at - 1):
                # The encoder writes the question's header before the reminder.
                blocks += [(header, thinks), (self._instruction, message)]
                has_header = True
            else:
                blocks.append((self._instruction, message))
                has_header = has_header and message.role == "latest_reminder"
        if turn:
            blocks.append((self._user_turn, *turn))
        opening = render(blocks.pop()) if has_header else header(thinking)
        return Layout(blocks, opening, "reasoning" if thinking else "content")

    def describe_schema(self, schema: OutputSchema) -> str:
        return self.any_object if self.any_object and not schema.json else super().describe_schema(schema)

    def _is_question(self, message: Message, at: int) -> bool:
        return bool(at and self.system_asks) if message.role == "system" else message.role in _QUESTIONS

    def _last_boundary(self, messages: list[Message]) -> int:
        roles = {"user", "developer"}
        roles |= {"system"} if self.system_asks else set()
        roles |= {"tool"} if self.results_end_reasoning else set()
        return next((at for at in reversed(range(len(messages))) if messages[at].role in roles), 0)

    def _start(
        self, effort: str | None, lead: Message | None, tools: tuple[Tool, ...], schema: OutputSchema | None
    ) -> list[str]:
        pieces = [BOS, *(self.system_marker if lead or effort is not None else ()), effort or ""]
        if lead:
            pieces += [USER if lead.role == "developer" else "", lead.text, *self.sections(tools, schema)]
        return pieces

    def _instruction(self, message: Message) -> list[str]:
        markers = {"developer": (USER,), "latest_reminder": (LATEST_REMINDER,), "system": self.system_marker}
        return [*markers[message.role], message.text]

    def _user_turn(self, *turn: Message) -> list[str]:
        each = ([m.text] if m.role == "user" else ["<tool_result>", m.text, "</tool_result>"] for m in turn)
        return [USER, *joined("\n\n", each)]
