"""What Qwen's models write between <tool_call> and </tool_call>.

Qwen2.5, Qwen3, Granite 4    {"name": "NAME", "arguments": {…}}
Qwen3.5, Coder, Nemotron 3   <function=NAME><parameter=KEY>VALUE</parameter></function>, each part on its own line
"""

from dataclasses import replace

from seekgate_rewriters.constraints.markup import JsonArguments, TaggedArguments
from seekgate_rewriters.families.dialect import OutputDialect, Prefills
from seekgate_rewriters.parsing.syntax import (
    GAP,
    IN_BLOCK,
    NAME_LENGTH,
    PLAIN_NAME,
    CallSyntax,
    ParameterSyntax,
    ReasoningSyntax,
    Syntax,
    attributes,
)

_REASONING = ReasoningSyntax(start=r"<think>\n?", end=r"\n?</think>", answer_start=r"\n{1,2}")
_NAME_FIRST = rf'\{{{GAP}"name"{GAP}:{GAP}"(?P<name>[^"\\\n]{NAME_LENGTH})"{GAP},{GAP}"arguments"{GAP}:{GAP}(?=\{{)'
_ENVELOPE = rf"""(?=\{{{GAP}["'](?:name|arguments|parameters|function|type|id)["']{GAP}:)"""


def _labelled(tag: str, group: str) -> str:
    return rf"""<{tag}(?: ?[=:] ?["']?(?P<{group}>[^\n<>"']{NAME_LENGTH}+)["']?|{attributes(group)})>"""


QWEN_3 = OutputDialect(
    name="qwen3",
    syntax=Syntax(
        reasoning=_REASONING,
        tag="</?tool_call",
        calls=CallSyntax(
            padding=r"\n{0,2}",
            block_start="<tool_call>",
            block_may_be_missing=False,
            # Qwen2.5's template shows the call in doubled braces.
            start=rf"(?:```(?:json)?{GAP})?(?:\[{GAP})?(?:\{{?{_NAME_FIRST}|{_ENVELOPE})",
            bare_start=_NAME_FIRST,
            end="</tool_call>",
            filler=rf',{GAP}"(?:id|type)"{GAP}:{GAP}"[\w-]{{0,64}}"(?={GAP}\}})|\](?={GAP}</tool_call>)'
            rf"|<tool_call>(?={GAP}(?!.))",
            usual=r'<tool_call>\s*\{\s*"name".*|</tool_call>',
        ),
    ),
    prefills=Prefills(
        open_reasoning="<think>\n",
        close_reasoning="\n</think>\n\n",
        close_answer="\n",
        open_calls="<tool_call>\n",
        before_name='{"name": "',
        # With a space or a brace after the colon, Granite writes an empty value.
        after_name='", "arguments":',
        close_call="}\n</tool_call>",
        between_calls="\n<tool_call>\n",
    ),
    end_tokens=("<|im_end|>", "<|endoftext|>", "<|end_of_text|>"),
    preserved_tokens=("<think>", "</think>", "<tool_call>", "</tool_call>"),
    reasoning_stop="</think>",
    arguments=JsonArguments(),
)

QWEN_35 = replace(
    QWEN_3,
    name="qwen3.5",
    syntax=Syntax(
        reasoning=_REASONING,
        tag=r"</?(?:tool_call|function|parameter)\b",
        calls=CallSyntax(
            padding=r"\n{0,2}",
            block_start="<tool_call>",
            start=_labelled("function", "name"),
            # In its block, a call may be spelled as Qwen3 spells it, or have a damaged function tag.
            loose_start=rf"{IN_BLOCK}(?:{_NAME_FIRST}|<?(?:function=)?{PLAIN_NAME}>?(?={GAP}<parameter=))",
            end="</function>",
            block_end="</tool_call>",
            parameters=ParameterSyntax(
                start=_labelled("parameter", "key") + r"\n?",
                end=r"\n?</parameter>",
                padding=r"\n?",
                self_closing=rf"<parameter=(?P<key>[\w.-]{NAME_LENGTH}+) ?/>",
            ),
            usual=r"(?:<tool_call>\s*<function|<parameter)=[^\"']+>|</function>|</parameter>",
        ),
    ),
    prefills=replace(
        QWEN_3.prefills,
        close_answer="\n\n",
        before_name="<function=",
        after_name=">\n",
        close_call="</function>\n</tool_call>",
    ),
    arguments=TaggedArguments(
        string_opener="<parameter={key}>\n",
        json_opener="<parameter={key}>\n",
        closer="\n</parameter>\n",
        json_closer="\n</parameter>\n",
        closer_start="\n</parameter>",
    ),
)
