"""DSML, the call markup that V3.2, V4 and V4.1 share under different tag names."""

from dataclasses import dataclass
from typing import Any

from seekgate_rewriters import jsontext
from seekgate_rewriters.families.deepseek.markers import ASSISTANT, BOS, DSML, END_THINK, EOS, THINK, USER, markup
from seekgate_rewriters.families.deepseek.output import DsmlDialect
from seekgate_rewriters.families.renderer import Renderer, joined
from seekgate_rewriters.types.conversation import Message, Tool, ToolCall
from seekgate_rewriters.types.marker import Marker


@dataclass(frozen=True, eq=False, kw_only=True)
class DsmlRenderer(Renderer):
    dialect: DsmlDialect
    preamble: str
    """Has `{block}`, `{call}`, `{example}` and `{tools}` to fill in."""

    @property
    def markers(self) -> tuple[Marker, ...]:
        return BOS, EOS, USER, ASSISTANT, THINK, END_THINK, DSML

    def describe_tools(self, tools: tuple[Tool, ...]) -> list[str]:
        block, call, parameter = (
            DSML + tag for tag in (self.dialect.block_tag, self.dialect.call_tag, self.dialect.parameter_tag)
        )
        example = (
            f'<{parameter} name="$PARAMETER_NAME" string="true|false">$PARAMETER_VALUE</{parameter}>\n...\n</{call}>'
        )
        before, after = self.preamble.format(block=block, call=call, example=example, tools="\0").split("\0")
        return ["\n\n", *markup(before), self.define_all(tools), after, "\n"]

    def assistant(self, message: Message, thinks: bool, has_header: bool = False) -> list[str]:
        pieces = [] if has_header else header(thinks)
        pieces += [message.reasoning, END_THINK, message.text] if thinks else [message.text]
        if message.calls:
            calls = joined("\n", map(self._call, message.calls))
            pieces += [*self.dialect.open_calls(), *calls, "\n</", DSML, f"{self.dialect.block_tag}>"]
        return [*pieces, EOS]

    def _call(self, call: ToolCall) -> list[str]:
        arguments = jsontext.read_object(call.arguments)
        if arguments is None:
            arguments = {"arguments": call.arguments}
        parameters = joined("\n", (self._parameter(key, value) for key, value in arguments.items()))
        return [
            *self.dialect.open_call(self.qualify(call.namespace, call.name)),
            *parameters,
            "\n",
            *self.dialect.close_call(),
        ]

    def _parameter(self, key: str, value: Any) -> list[str]:
        is_string, text = ("true", value) if isinstance(value, str) else ("false", jsontext.dumps(value))
        tag = self.dialect.parameter_tag
        return ["<", DSML, f'{tag} name="{key}" string="{is_string}">', text, "</", DSML, f"{tag}>"]


def header(thinks: bool) -> list[str]:
    return [ASSISTANT, THINK if thinks else END_THINK]
