"""What Gemma 4 writes: an object with bare keys, whose strings are raw at any depth.

<|tool_call>call:NAME{KEY:<|"|>VALUE<|"|>,KEY:5}<tool_call|>
"""

from seekgate_rewriters.constraints.markup import TaggedArguments
from seekgate_rewriters.families.dialect import OutputDialect, Prefills
from seekgate_rewriters.parsing.syntax import NAME_LENGTH, CallSyntax, ReasoningSyntax, Syntax

_QUOTE = '<|"|>'
_THOUGHT = r"<\|channel>(?:thought)?"

GEMMA_4 = OutputDialect(
    name="gemma-4",
    syntax=Syntax(
        # The model also writes empty thoughts after its answer or a call. Each is read as a second closing tag.
        reasoning=ReasoningSyntax(start=rf"{_THOUGHT}\n?", end=rf"(?:{_THOUGHT})?\n?<channel\|>"),
        tag=r"<\|tool_call>|<tool_call\|>",
        calls=CallSyntax(
            padding=r"\n?",
            block_start=r"<\|?tool_call>|<\|tool>",
            start=rf"(?:(?:<\|?(?:tool_)?)?call: ?|(?<=<\|tool_call>):?)(?P<name>[\w.:/-]{NAME_LENGTH}+) ?(?=\{{)",
            plain_start=r"call:|c(?:al{0,2})?\Z",
            end=r"<tool_call\|>",
            raw_quote=_QUOTE,
            usual=r"<\|tool_call>call:\S+|<tool_call\|>",
        ),
    ),
    prefills=Prefills(
        open_reasoning="<|channel>thought\n",
        close_reasoning="\n<channel|>",
        open_calls="<|tool_call>",
        before_name="call:",
        after_name="{",
        close_call="}<tool_call|>",
        between_calls="<|tool_call>",
    ),
    end_tokens=("<turn|>", "<|tool_response>", "<eos>"),
    preserved_tokens=("<|channel>", "<channel|>", "<|tool_call>", "<tool_call|>", _QUOTE),
    reasoning_stop="<channel|>",
    arguments=TaggedArguments(
        string_opener="{key}:" + _QUOTE,
        json_opener="{key}:",
        closer=_QUOTE,
        json_closer="",
        closer_start=_QUOTE,
        separator=",",
    ),
)
