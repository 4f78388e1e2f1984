"""Runs a checkpoint's template on messages and tools, given in the shape that transformers documents."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from seekgate_rewriters import jsontext
from seekgate_rewriters.constraints.markup import JsonArguments
from seekgate_rewriters.errors import TooLargeError
from seekgate_rewriters.families.renderer import Renderer
from seekgate_rewriters.families.templated.control_tokens import ControlTokens, find_tracers, tracer
from seekgate_rewriters.families.templated.rules import TemplateRules
from seekgate_rewriters.families.templated.sandbox import Program
from seekgate_rewriters.types.conversation import Message, OutputSchema, Tool, ToolCall
from seekgate_rewriters.types.marker import Marker

# How a template wants earlier calls.
# "object": with their arguments as an object, as transformers documents it.
# "object_or_text": the same, and it prints arguments that are a string as they are.
# "text": with their arguments as a string and, as R1's wants it, null for no content.
# "content": it leaves calls out, so they are written into the message's text.
CallShape = Literal["object", "object_or_text", "text", "content"]


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """What a template is given beside the messages."""

    variables: dict[str, Any]
    """Guarded already."""
    now: datetime
    tools: tuple[Tool, ...] = ()
    schema: OutputSchema | None = None
    opens_turn: bool = True
    """The template's `add_generation_prompt`."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ChatTemplate(Renderer):
    """A template as a function of a conversation. What it returns is guarded text, for `ControlTokens.split`."""

    program: Program
    control_tokens: ControlTokens
    named_tokens: dict[str, str]
    rules: TemplateRules
    call_shape: CallShape = "object"

    @property
    def markers(self) -> tuple[Marker, ...]:
        return ()

    def tools_section(self, tools: tuple[Tool, ...]) -> list[str]:
        writer = self.rules.tools_section_from
        return writer.tools_section(tools) if writer and not self.lists_tools else []

    def render(self, messages: Sequence[Message], inputs: Inputs) -> str:
        variables = self.named_tokens | inputs.variables
        variables["tools"] = self._listed(inputs.tools)
        variables["documents"] = None
        variables["add_generation_prompt"] = inputs.opens_turn
        texts = [self.control_tokens.guard(message.text) for message in messages]
        if sections := self.sections(inputs.tools, inputs.schema):
            texts[0] += self.control_tokens.guard_pieces(sections)

        # Many templates cut reasoning out of an answer's text, so they are shown its tags. Where one prints such a
        # text instead, the tags must not be tokens, and it runs again with them guarded.
        shown = self._with_reasoning_tags(messages)
        while True:
            variables["messages"] = [self._entry(m, shown.get(at, texts[at])) for at, m in enumerate(messages)]
            rendered = self.program.run(variables, inputs.now)
            printed = find_tracers(rendered) & shown.keys() if shown else None
            if not printed:
                return rendered
            shown = {at: text for at, text in shown.items() if at not in printed}

    def _listed(self, tools: tuple[Tool, ...]) -> list[dict[str, Any]] | None:
        if not (tools and self.lists_tools):
            return None
        functions = [jsontext.read_object(self.define(tool)) for tool in tools]
        return [{"type": "function", "function": self.control_tokens.guard_json(function)} for function in functions]

    def _entry(self, message: Message, guarded_text: str) -> dict[str, Any]:
        guard = self.control_tokens.guard
        entry: dict[str, Any] = {"role": message.role, "content": guarded_text}
        if message.reasoning:
            reasoning = guard(message.reasoning)
            entry |= {"reasoning_content": reasoning, "thinking": reasoning}
        if message.role == "tool":
            entry["tool_call_id"] = guard(message.call_id)
        if message.calls and self.call_shape == "content":
            entry["content"] += self.control_tokens.guard_pieces(self._calls_as_text(message))
        elif message.calls:
            entry["tool_calls"] = [self._call(call) for call in message.calls]
            if self.call_shape == "text" and not message.text:
                entry["content"] = None
        return entry

    def _call(self, call: ToolCall) -> dict[str, Any]:
        arguments = None if self.call_shape == "text" else jsontext.read_object(call.arguments)
        if arguments is None and self.call_shape == "object":
            # Valid JSON that Python still refuses, such as a number of thousands of digits.
            arguments = {"arguments": call.arguments}
        function = {
            "name": self.control_tokens.guard(self.qualify(call.namespace, call.name)),
            "arguments": self.control_tokens.guard_json(call.arguments if arguments is None else arguments),
        }
        return {"id": self.control_tokens.guard(call.id), "type": "function", "function": function}

    def _calls_as_text(self, message: Message) -> list[str]:
        dialect = self.dialect
        pieces = ["\n"] if message.text else []
        for at, call in enumerate(message.calls):
            name = self.qualify(call.namespace, call.name)
            if isinstance(dialect.arguments, JsonArguments):
                pieces += dialect.between_calls() if at else dialect.open_calls()
                pieces += dialect.open_call(name)
                # A prefill ends at the colon, so that the model writes the space together with the brace.
                pieces += [" " if pieces[-1].endswith(":") else "", call.arguments, *dialect.close_call()]
            else:
                pieces += ["\n" if at else "", f"{name}({call.arguments})"]
        return pieces

    def _with_reasoning_tags(self, messages: Sequence[Message]) -> dict[int, str]:
        """By position, the text of each answer that holds its reasoning, guarded except for that pair of tags."""
        stop = self.dialect.reasoning_stop
        guard = self.control_tokens.guard
        contents = {}
        for at, message in enumerate(messages):
            if message.role != "assistant" or stop not in message.text:
                continue
            opener = self.dialect.open_reasoning()[0]
            reasoning, _, answer = message.text.partition(stop)
            is_in_code = reasoning.count("`") % 2 == 1
            only_mentions_tag = is_in_code or bool(message.reasoning)
            if reasoning.lstrip().startswith(opener) or not only_mentions_tag:
                contents[at] = tracer(at) + opener + guard(reasoning.rpartition(opener)[2]) + stop + guard(answer)
        return contents


def refuse_past(limit: int, messages: Sequence[Message], where: str) -> None:
    """Some templates, Gemma's and gpt-oss's among them, take time by the square of what they are given at once."""
    if len(messages) + sum([len(message.calls) for message in messages]) > limit:
        raise TooLargeError(f"the model's chat template takes at most {limit} messages and calls {where}")
