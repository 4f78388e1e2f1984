"""What GLM writes. 4.5 puts a line feed between the parts.

<tool_call>NAME<arg_key>KEY</arg_key><arg_value>VALUE</arg_value></tool_call>
"""

from seekgate_rewriters.constraints.markup import TaggedArguments
from seekgate_rewriters.families.dialect import OutputDialect, Prefills
from seekgate_rewriters.parsing.syntax import GAP, NAME_LENGTH, CallSyntax, ParameterSyntax, ReasoningSyntax, Syntax

_NAME = rf"(?=\w)[\w.:/-]{NAME_LENGTH}+"
# The key's opener is sometimes doubled, replaced by the call's, or missing.
_KEY = rf"(?:(?:<arg_key>|<tool_call>){{1,2}}(?P<key>[^<>\n]{NAME_LENGTH}+)|(?P<key>[\w.:-]{NAME_LENGTH}+))"
# Before the value's opener, the key's closer may be the value's, or missing.
_KEY_END = f"(?:</arg_key>|(?:</arg_value>)?(?={GAP}<arg_value>))"

GLM_47 = OutputDialect(
    name="glm-4.7",
    syntax=Syntax(
        reasoning=ReasoningSyntax(start="<think>", end="</think>", answer_start=r"\n"),
        tag="</?(?:tool_call|arg_key|arg_value)",
        calls=CallSyntax(
            padding=r"\n?",
            block_start="<tool_call>",
            block_may_be_missing=False,
            start=rf'(?P<name>{_NAME})(?={GAP}(?:<arg_key>|</tool_call>|{_KEY}</arg_key>|\{{{GAP}"))',
            loose_start=f"(?=(?P<name_and_key>{_NAME})</arg_key>)",
            end="</tool_call>",
            parameters=ParameterSyntax(
                # The whole key, its closer and each of the value's tags are sometimes written twice.
                start=f"(?P<tag>{_KEY}{_KEY_END})(?:{GAP}(?P=tag)|</arg_key>)?(?:{GAP}<arg_value>){{0,2}}",
                end="(?:</arg_value>){1,2}",
                on_own_line=False,
            ),
            usual=r"<tool_call>\s*[^<]+|<arg_key>[^<]+</arg_key>\s*<arg_value>|</arg_value>|</tool_call>",
        ),
    ),
    prefills=Prefills(
        open_reasoning="<think>",
        close_reasoning="</think>",
        open_calls="<tool_call>",
        close_call="</tool_call>",
        between_calls="<tool_call>",
    ),
    end_tokens=("<|user|>", "<|observation|>", "<|endoftext|>"),
    preserved_tokens=(
        "<think>",
        "</think>",
        "<tool_call>",
        "</tool_call>",
        "<arg_key>",
        "</arg_key>",
        "<arg_value>",
        "</arg_value>",
    ),
    reasoning_stop="</think>",
    arguments=TaggedArguments(
        string_opener="<arg_key>{key}</arg_key><arg_value>",
        json_opener="<arg_key>{key}</arg_key><arg_value>",
        closer="</arg_value>",
        json_closer="</arg_value>",
        closer_start="</arg_value>",
    ),
)
