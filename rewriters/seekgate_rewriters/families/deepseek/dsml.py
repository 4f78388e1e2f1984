"""DSML, the call markup that V3.2, V4 and V4.1 share under different tag names."""

from dataclasses import dataclass

from seekgate_rewriters import jsontext
from seekgate_rewriters.families.deepseek.markers import ASSISTANT, BOS, DSML, END_THINK, EOS, THINK, USER, markup
from seekgate_rewriters.families.deepseek.output import DsmlDialect
from seekgate_rewriters.families.deepseek.shared import DeepSeekRenderer
from seekgate_rewriters.types.conversation import Message, Tool, ToolCall
from seekgate_rewriters.types.marker import Marker


@dataclass(frozen=True, eq=False, kw_only=True)
class DsmlRenderer(DeepSeekRenderer):
    """The tools section and the assistant's turn of every DSML format."""

    dialect: DsmlDialect
    preamble: str
    """Has `{block}`, `{call}`, `{example}` and `{tools}` to fill in."""

    @property
    def markers(self) -> tuple[Marker, ...]:
        return BOS, EOS, USER, ASSISTANT, THINK, END_THINK, DSML

    def tools_section(self, tools: tuple[Tool, ...]) -> list[str]:
        call = DSML + self.dialect.call_tag
        parameter = DSML + self.dialect.parameter_tag
        example = (
            f'<{parameter} name="$PARAMETER_NAME" string="true|false">$PARAMETER_VALUE</{parameter}>\n...\n</{call}>'
        )
        before, after = self.preamble.split("{tools}")
        before = before.format(block=DSML + self.dialect.block_tag, call=call, example=example)
        return ["\n\n", *markup(before), self.define_all(tools), after, "\n"]

    def assistant_body(self, message: Message, thinks: bool) -> list[str]:
        """What follows the header."""
        pieces = [message.reasoning, END_THINK, message.text] if thinks else [message.text]
        if message.calls:
            block_tag = self.dialect.block_tag
            pieces += ("\n\n<", DSML, f"{block_tag}>\n")
            for call in message.calls:
                pieces += self._call(call)
            pieces += ("</", DSML, f"{block_tag}>")
        pieces.append(EOS)
        return pieces

    def _call(self, call: ToolCall) -> list[str]:
        arguments = jsontext.read_object(call.arguments)
        if arguments is None:
            arguments = {"arguments": call.arguments}
        call_tag = self.dialect.call_tag
        parameter_tag = self.dialect.parameter_tag
        pieces = ["<", DSML, f'{call_tag} name="{self.qualify(call.namespace, call.name)}">\n']
        for key, value in arguments.items():
            is_string = "true" if isinstance(value, str) else "false"
            text = value if isinstance(value, str) else jsontext.dumps(value)
            attributes = f'name="{key}" string="{is_string}"'
            pieces += ("<", DSML, f"{parameter_tag} {attributes}>{text}</", DSML, f"{parameter_tag}>\n")
        if not arguments:
            # The encoders leave a blank line.
            pieces.append("\n")
        pieces += ("</", DSML, f"{call_tag}>\n")
        return pieces


def header(thinks: bool) -> list[str]:
    """What opens an assistant's turn."""
    return [ASSISTANT, THINK if thinks else END_THINK]
