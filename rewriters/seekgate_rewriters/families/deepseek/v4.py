"""V4 and V4.1: results are part of a user turn, and a prompt with tools keeps all its reasoning."""

from collections.abc import Callable
from dataclasses import dataclass

from seekgate_rewriters.errors import BadRequestError
from seekgate_rewriters.families.deepseek.dsml import DsmlRenderer, header
from seekgate_rewriters.families.deepseek.markers import BOS, IMAGE, LATEST_REMINDER, USER
from seekgate_rewriters.families.deepseek.output import V4, DsmlDialect
from seekgate_rewriters.families.renderer import LateSystem, Layout, RenderUnit, joined, render_all, unit
from seekgate_rewriters.types.conversation import PART_SEPARATOR, Conversation, Effort, Message, OutputSchema, Tool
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
_NUMBERS = {"low": 50, "high": 75, "max": 100}

_ANY_OBJECT = (
    "\n\nYou are a helpful assistant designed to output JSON.\n## Response Format:\n\nReply with JSON object ONLY."
)


def worded_effort(**paragraphs: str) -> Callable[[Effort], str]:
    """V4's effort text: a paragraph for some levels, and nothing for the others."""

    def effort_text(effort: Effort) -> str:
        if isinstance(effort, int):
            raise BadRequestError("this checkpoint takes low, high or max, not a number", "reasoning_effort")
        return paragraphs.get(_LEVELS[effort], "")

    return effort_text


def numbered_effort(effort: Effort) -> str:
    """V4.1's effort text."""
    number = effort if isinstance(effort, int) else _NUMBERS[_LEVELS[effort]]
    return f"Reasoning Effort: {number} (range 1-100, the higher the value, the more thorough the reasoning)\n\n"


@dataclass(frozen=True, eq=False, kw_only=True)
class V4Renderer(DsmlRenderer):
    """The prompts of V4 and V4.1, whose encoders differ in these fields."""

    late_system: LateSystem = "after_assistant"
    has_developer_role: bool = True
    has_reminder_role: bool = True
    dialect: DsmlDialect = V4
    preamble: str = _PREAMBLE
    effort_text: Callable[[Effort], str]
    system_marker: tuple[Marker, ...] = ()
    system_asks: bool = False
    """A system message after the first counts as a question: it ends old reasoning, and a header follows it."""
    results_end_reasoning: bool = True
    """Without tools, a turn of results alone drops the reasoning before it, as a question does."""
    any_object_section: str | None = _ANY_OBJECT
    """What asks for JSON without a schema. None: the usual section does."""

    @property
    def markers(self) -> tuple[Marker, ...]:
        return *super().markers, *self.system_marker

    def lay_out(self, conversation: Conversation) -> Layout:
        messages = conversation.messages
        thinking = bool(conversation.thinking)
        keeps_reasoning_from = 0 if conversation.tools else self._last_boundary(messages)
        leading = messages[0] if messages and messages[0].role in ("system", "developer") else None
        effort = self.effort_text(conversation.effort or "high") if thinking else None
        units = [unit(self._start, effort, leading, conversation.tools, conversation.schema)]
        user_turn: list[Message] = []
        # The encoder writes a question's header before any reminders, and the answer straight after them.
        open_turn: list[RenderUnit] = []
        for at in range(1 if leading else 0, len(messages)):
            message = messages[at]
            role = message.role
            if open_turn and role not in ("assistant", "latest_reminder"):
                units += open_turn
                open_turn = []
            if role in ("user", "tool"):
                user_turn.append(message)
                continue
            if user_turn:
                units.append(unit(_user_turn, *user_turn))
                user_turn = []
            thinks = thinking and at >= keeps_reasoning_from
            if role == "assistant" and open_turn:
                open_turn.append(unit(self.assistant_body, message, thinks))
                units.append(unit(render_all, *open_turn))
                open_turn = []
            elif role == "assistant":
                units.append(unit(self.assistant_turn, message, thinks))
            elif open_turn:
                open_turn.append(unit(self._instruction, message))
            elif role == "latest_reminder" and self._follows_question(messages, at):
                open_turn = [unit(header, thinks), unit(self._instruction, message)]
            else:
                units.append(unit(self._instruction, message))
        if user_turn:
            units.append(unit(_user_turn, *user_turn))
        opening = render_all(*open_turn) if open_turn else header(thinking)
        return Layout(units, opening, "reasoning" if thinking else "content")

    def schema_section(self, schema: OutputSchema) -> str:
        if self.any_object_section and not schema.json:
            return self.any_object_section
        return super().schema_section(schema)

    def _follows_question(self, messages: list[Message], at: int) -> bool:
        if at == 0:
            return False
        previous = messages[at - 1].role
        if previous == "system":
            return self.system_asks and at > 1
        return previous in ("user", "tool", "developer")

    def _last_boundary(self, messages: list[Message]) -> int:
        """Without tools, the reasoning before this message is dropped."""
        roles = {"user", "developer"}
        if self.system_asks:
            roles.add("system")
        if self.results_end_reasoning:
            roles.add("tool")
        return next((at for at in reversed(range(len(messages))) if messages[at].role in roles), 0)

    def _start(
        self, effort: str | None, leading: Message | None, tools: tuple[Tool, ...], schema: OutputSchema | None
    ) -> list[str]:
        pieces = [BOS, *(self.system_marker if leading or effort is not None else ()), effort or ""]
        if leading:
            pieces += [USER if leading.role == "developer" else "", leading.text, *self.sections(tools, schema)]
        return pieces

    def _instruction(self, message: Message) -> list[str]:
        markers = {"developer": (USER,), "latest_reminder": (LATEST_REMINDER,), "system": self.system_marker}
        return [*markers[message.role], message.text]


def _user_turn(*messages: Message) -> list[str]:
    return [USER, *joined("\n\n", map(_user_text_or_result, messages))]


def _user_text_or_result(message: Message) -> list[str]:
    if isinstance(message.content, str):
        pieces = [message.content]
    else:
        pieces = joined(PART_SEPARATOR, ([part if isinstance(part, str) else IMAGE] for part in message.content))
    return pieces if message.role == "user" else ["<tool_result>", *pieces, "</tool_result>"]
