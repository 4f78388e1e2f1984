"""V4 and V4.1: results are part of a user turn, and a prompt with tools keeps all its reasoning."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from seekgate_rewriters.errors import BadRequestError
from seekgate_rewriters.families.deepseek.dsml import DsmlRenderer, header
from seekgate_rewriters.families.deepseek.markers import BOS, IMAGE, LATEST_REMINDER, USER
from seekgate_rewriters.families.deepseek.output import V4, DsmlDialect
from seekgate_rewriters.families.renderer import LateSystem, Layout, RenderUnit, joined, unit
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

_IN_USER_TURN = ("user", "tool")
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
        messages = tuple(conversation.messages)
        thinking = bool(conversation.thinking)
        keeps_reasoning_from = 0 if conversation.tools else self._last_boundary(messages)
        leading = messages[0] if messages and messages[0].role in ("system", "developer") else None
        effort = self.effort_text(conversation.effort or "high") if thinking else None
        units = [unit(self._start, effort, leading, conversation.tools, conversation.schema)]
        headers = self._header_places(messages)
        before_first_header = messages[1 if leading else 0 : headers[0]]
        # Further system messages are cached apart from the question, since many conversations share them.
        for _, run in groupby(before_first_header, lambda message: message.role in _IN_USER_TURN):
            units.append(unit(self._messages, tuple(run), thinking))
        turn = self._turn
        for start, end in pairwise(headers):
            units.append(RenderUnit(turn, (messages[start:end], thinking and start >= keeps_reasoning_from)))
        opening = turn(messages[headers[-1] :], thinking)
        return Layout(units, opening, "reasoning" if thinking else "content")

    def schema_section(self, schema: OutputSchema) -> str:
        if self.any_object_section and not schema.json:
            return self.any_object_section
        return super().schema_section(schema)

    def _header_places(self, messages: Sequence[Message]) -> list[int]:
        """The positions before which an assistant's turn opens. The last is that of the new turn."""
        places = []
        is_turn_open = False
        for at, message in enumerate(messages):
            if message.role == "assistant" and not is_turn_open:
                places.append(at)
            elif message.role != "latest_reminder":
                is_turn_open = False
            elif self._follows_question(messages, at):
                # The encoder writes a question's header before any reminders, and the answer straight after them.
                places.append(at)
                is_turn_open = True
        return places if is_turn_open else [*places, len(messages)]

    def _follows_question(self, messages: Sequence[Message], at: int) -> bool:
        if at == 0:
            return False
        previous = messages[at - 1].role
        if previous == "system":
            return self.system_asks and at > 1
        return previous in ("user", "tool", "developer")

    def _last_boundary(self, messages: Sequence[Message]) -> int:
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

    def _turn(self, messages: tuple[Message, ...], thinks: bool) -> list[str]:
        """From one header up to the next: an answer, and the results or question that follow it."""
        return header(thinks) + self._messages(messages, thinks)

    def _messages(self, messages: tuple[Message, ...], thinks: bool) -> list[str]:
        pieces: list[str] = []
        is_in_user_turn = False
        for message in messages:
            if message.role == "assistant":
                pieces += self.assistant_body(message, thinks)
            elif message.role in _IN_USER_TURN:
                pieces.append("\n\n" if is_in_user_turn else USER)
                pieces += _user_text_or_result(message)
            else:
                markers = {"developer": (USER,), "latest_reminder": (LATEST_REMINDER,), "system": self.system_marker}
                pieces += [*markers[message.role], message.text]
            is_in_user_turn = message.role in _IN_USER_TURN
        return pieces


def _user_text_or_result(message: Message) -> list[str]:
    if isinstance(message.content, str):
        pieces = [message.content]
    else:
        pieces = joined(PART_SEPARATOR, ([part if isinstance(part, str) else IMAGE] for part in message.content))
    return pieces if message.role == "user" else ["<tool_result>", *pieces, "</tool_result>"]
