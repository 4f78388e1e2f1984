"""What MiniMax M2 writes, with each tag but a value's closer on a new line.

<minimax:tool_call><invoke name="NAME"><parameter name="KEY">VALUE</parameter></invoke></minimax:tool_call>
"""

from seekgate_rewriters.constraints.markup import TaggedArguments
from seekgate_rewriters.families.dialect import OutputDialect, Prefills
from seekgate_rewriters.parsing.syntax import (
    CallSyntax,
    ParameterSyntax,
    ReasoningSyntax,
    Syntax,
    attributes,
    self_closing,
)

MINIMAX_M2 = OutputDialect(
    name="minimax-m2",
    syntax=Syntax(
        reasoning=ReasoningSyntax(start=r"<think>\n?", end=r"\n?</think>", answer_start=r"\n{1,2}"),
        tag=r"</?(?:minimax:tool_call|invoke|parameter)\b",
        calls=CallSyntax(
            padding=r"\n{0,2}",
            block_start="<minimax:tool_call>",
            start=f"<invoke{attributes('name')}/?>",
            end="</invoke>",
            block_end="</minimax:tool_call>",
            parameters=ParameterSyntax(
                start=f"<parameter{attributes('key')}>", end="</parameter>", self_closing=self_closing("parameter")
            ),
            usual=r'(?:<minimax:tool_call>\s*)?<(?:invoke|parameter) name="[^"]*">|</invoke>|</parameter>',
        ),
    ),
    prefills=Prefills(
        open_reasoning="<think>\n",
        close_reasoning="\n</think>\n\n",
        open_calls="\n<minimax:tool_call>\n",
        before_name='<invoke name="',
        after_name='">\n',
        close_call="</invoke>",
        between_calls="\n",
    ),
    end_tokens=("[e~[",),
    preserved_tokens=("<think>", "</think>", "<minimax:tool_call>", "</minimax:tool_call>"),
    reasoning_stop="</think>",
    arguments=TaggedArguments(
        string_opener='<parameter name="{key}">',
        json_opener='<parameter name="{key}">',
        closer="</parameter>\n",
        json_closer="</parameter>\n",
        closer_start="</parameter>",
    ),
)
