"""What Kimi K2 writes, between <|tool_calls_section_begin|> and <|tool_calls_section_end|>.

<|tool_call_begin|>functions.NAME:NUMBER<|tool_call_argument_begin|>{…}<|tool_call_end|>
"""

from seekgate_rewriters.constraints.markup import JsonArguments
from seekgate_rewriters.families.dialect import OutputDialect, Prefills
from seekgate_rewriters.parsing.syntax import GAP, IN_BLOCK, NAME_LENGTH, CallSyntax, ReasoningSyntax, Syntax

_NAME = rf"(?P<name>[^\s<{{]{NAME_LENGTH}?)"
# The model copies the ids of its history, however a gateway has rewritten them.
_OPAQUE_ID = r"(?:\d|call|toolu|chatcmpl)[\w-]{0,64}"
_ID = rf"(?P<call_id>(?:functions\.)?{_NAME}: ?\d{{1,9}}|functions[._-]?{_NAME}|{_OPAQUE_ID}|{_NAME})"

KIMI_K2 = OutputDialect(
    name="kimi-k2",
    syntax=Syntax(
        reasoning=ReasoningSyntax(start="<think>", end="</think>"),
        tag=r"<\|tool_call",
        calls=CallSyntax(
            block_start=r"<\|tool_calls?_section_begin\|>",
            start=rf"<\|tool_call_begin\|>{GAP}(?:{_ID}){GAP}(?:<\|tool_call_argument_begin\|>|(?=\{{))",
            loose_start=rf"{IN_BLOCK}functions\.{_NAME}:\d{{1,9}}<\|tool_call_argument_begin\|>",
            end=r"<\|tool_call_end\|>",
            block_end=r"<\|tool_calls?_section_end\|>",
            usual=r"(?:<\|tool_calls_section_begin\|>\s*)?<\|tool_call_begin\|>functions\.\S+:\d+"
            r"<\|tool_call_argument_begin\|>|<\|tool_call_end\|>",
        ),
    ),
    prefills=Prefills(
        open_reasoning="<think>",
        close_reasoning="</think>",
        open_calls="<|tool_calls_section_begin|>",
        before_name="<|tool_call_begin|>functions.",
        after_name=":{number}<|tool_call_argument_begin|>",
        close_call="<|tool_call_end|>",
    ),
    end_tokens=("<|im_end|>",),
    preserved_tokens=(
        "<think>",
        "</think>",
        "<|tool_calls_section_begin|>",
        "<|tool_calls_section_end|>",
        "<|tool_call_begin|>",
        "<|tool_call_argument_begin|>",
        "<|tool_call_end|>",
    ),
    reasoning_stop="</think>",
    arguments=JsonArguments(),
)
