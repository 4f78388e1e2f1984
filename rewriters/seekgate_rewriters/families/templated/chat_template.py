"""A checkpoint's own Jinja template, for distillations and fine-tunes."""

import inspect
import re
import secrets
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from seekgate_rewriters import jsontext
from seekgate_rewriters.errors import BadRequestError, SetupError
from seekgate_rewriters.families.dialects import DIALECTS
from seekgate_rewriters.families.renderer import Block, LateSystem, Layout, Renderer
from seekgate_rewriters.families.templated.control_tokens import ControlTokens
from seekgate_rewriters.types.conversation import Conversation, Message, Tool
from seekgate_rewriters.types.marker import Marker


@dataclass(frozen=True, eq=False, kw_only=True)
class TemplateRenderer(Renderer):
    late_system: LateSystem = "nowhere"
    runs_template: bool = True
    tokenizer: Any
    control_tokens: ControlTokens
    variables: frozenset[str]
    """The names that the template mentions and a request may set."""
    takes_tools: bool
    calls_like: Renderer | None
    """The format whose call markup the model writes."""

    @classmethod
    def load(cls, folder: Path, calls_like: Renderer | None) -> "TemplateRenderer":
        from transformers import AutoTokenizer  # seconds to import, and no other profile needs it

        try:
            tokenizer: Any = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            template = tokenizer.get_chat_template()
        except (OSError, ValueError) as error:
            raise SetupError(f"cannot load a chat template from {folder}: {error}") from None
        reserved = {"messages", *inspect.signature(tokenizer.apply_chat_template).parameters}
        dialect = calls_like.dialect if calls_like else DIALECTS["none"]
        return cls(
            tokenizer=tokenizer,
            control_tokens=ControlTokens(list(tokenizer.get_added_vocab())),
            variables=frozenset(re.findall(r"\w+", template)) - reserved,
            takes_tools=bool(re.search(r"\b(if|in) tools\b", template)),
            calls_like=calls_like,
            dialect=replace(dialect, end_tokens=(tokenizer.eos_token,)) if tokenizer.eos_token else dialect,
        )

    @property
    def markers(self) -> tuple[Marker, ...]:
        return ()

    def lay_out(self, conversation: Conversation) -> Layout:
        # Digits pass through any filter that a template applies.
        tag = str(10**24 + secrets.randbelow(10**24))
        try:
            prompt = self._apply(conversation, tag, arguments_as_text=False)
        except BadRequestError:
            # transformers' convention is an object, but DeepSeek's templates join the arguments to a string.
            prompt = self._apply(conversation, tag, arguments_as_text=True)
        blocks: list[Block] = []
        marker, text = "", ""
        for piece in self.control_tokens.split(prompt, tag):
            if type(piece) is Marker:
                blocks.append((_marked_text, marker, text))
                marker, text = piece, ""
            else:
                text += piece
        opening = _marked_text(marker, text)
        return Layout(blocks, opening, "reasoning" if self.dialect.opens_reasoning("".join(opening)) else "content")

    def describe_tools(self, tools: tuple[Tool, ...]) -> list[str]:
        return [] if self.takes_tools else self._call_format().describe_tools(tools)

    def _call_format(self) -> Renderer:
        assert self.calls_like, "a request with tools is refused before this"
        return self.calls_like

    def _apply(self, conversation: Conversation, tag: str, arguments_as_text: bool) -> str:
        guard = self.control_tokens.guard
        messages = guard([self._message(message, arguments_as_text) for message in conversation.messages], tag)
        for piece in self.sections(conversation.tools, conversation.schema):
            if piece:
                messages[0]["content"] += piece if type(piece) is Marker else guard(piece, tag)
        tools = [{"type": "function", "function": jsontext.read_object(self.define(t))} for t in conversation.tools]
        settings = conversation.template_variables | {
            "thinking": conversation.thinking,
            "enable_thinking": conversation.thinking,
            "reasoning_effort": conversation.effort,
        }
        variables = {name: value for name, value in settings.items() if name in self.variables and value is not None}
        try:
            prompt: str = self.tokenizer.apply_chat_template(
                messages,
                tools=guard(tools, tag) if tools and self.takes_tools else None,
                add_generation_prompt=True,
                tokenize=False,
                **guard(variables, tag),
            )
        except Exception as error:  # a template is a program, and can raise anything
            raise BadRequestError(f"the model's chat template refused them: {error}", "messages") from None
        return prompt

    def _message(self, message: Message, arguments_as_text: bool) -> dict[str, Any]:
        entry: dict[str, Any] = {"role": message.role, "content": message.text}
        if message.reasoning:
            entry["reasoning_content"] = message.reasoning
        if message.role == "tool":
            entry["tool_call_id"] = message.call_id
        for call in message.calls:
            parsed = None if arguments_as_text else jsontext.read_object(call.arguments)
            function = {
                "name": self.qualify(call.namespace, call.name),
                "arguments": call.arguments if parsed is None else parsed,
            }
            entry.setdefault("tool_calls", []).append({"id": call.id, "type": "function", "function": function})
            # R1's template renders calls only beside a null content.
            entry["content"] = message.text or None
        return entry


def _marked_text(marker: str, text: str) -> list[str]:
    return [Marker(marker), text] if marker else [text]
