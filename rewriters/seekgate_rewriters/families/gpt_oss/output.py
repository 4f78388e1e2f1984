"""What gpt-oss writes: messages, each with a header that gives its channel and, for a call, its recipient.

<|channel|>analysis<|message|>REASONING<|end|><|start|>assistant<|channel|>final<|message|>ANSWER<|return|>
<|channel|>commentary to=functions.NAME <|constrain|>json<|message|>{…}<|call|>
"""

from seekgate_rewriters.constraints.markup import JsonArguments
from seekgate_rewriters.families.dialect import OutputDialect, Prefills
from seekgate_rewriters.parsing.syntax import NAME_LENGTH, CallSyntax, ReasoningSyntax, Syntax

_FIELD = r"<\|(?:start|channel|constrain)\|>"
_WORDS = r"[^<{\n]{0,600}+"
_NAME = rf"[\w.:/-]{NAME_LENGTH}+"
_RECIPIENT = rf"(?:to= ?(?!(?:assistant|user|all)\b)(?:functions\.)?+|(?<=\|>)functions\.)(?P<name>{_NAME})"
# The prompt ends inside the first header, so that one can begin with its recipient.
_FIRST = rf"(?= ?to=|{_FIELD})"
_HEADER = rf"{_FIRST}(?: ?to={_NAME}[\w ]{{0,16}}+)?(?:{_FIELD}{_WORDS}){{0,6}}+(?:<\|message\|>|(?=\{{))"


def _header_with(part: str) -> str:
    return rf"{_FIRST}(?=(?:[^<{{\n]|{_FIELD}){{0,600}}?{part}){_HEADER}"


GPT_OSS = OutputDialect(
    name="gpt-oss",
    syntax=Syntax(
        reasoning=ReasoningSyntax(
            start=_header_with(r"<\|channel\|>analysis"),
            end=r"<\|end\|>",
            answer_start=rf"{_HEADER}|(?:<\|start\|>assistant)?(?:<\|channel\|>final\s?|<\|message\|>)",
            message_end=rf"<\|end\|>|(?=<)(?=(?P<ahead>{_HEADER}))",
        ),
        tag=_FIELD,
        calls=CallSyntax(
            start=r"(?:<\|end\|>)?" + _header_with(_RECIPIENT),
            end=r"<\|(?:call|end|return)\|>",
            ends_with_turn=True,
            usual=r"(?:<\|end\|>)?(?:<\|start\|>assistant)? ?(?:to=functions\.\S+<\|channel\|>commentary"
            r"|<\|channel\|>commentary to=functions\.[^\s<]+)(?: ?(?:<\|constrain\|>)?json)?<\|message\|>|<\|call\|>",
        ),
    ),
    prefills=Prefills(
        open_reasoning="<|channel|>analysis<|message|>",
        close_reasoning="<|end|><|start|>assistant",
        open_answer="<|channel|>final<|message|>",
        close_answer="<|end|><|start|>assistant",
        open_calls="<|channel|>commentary to=functions",
        before_name=".",
        after_name=" <|constrain|>json<|message|>",
    ),
    end_tokens=("<|call|>", "<|return|>"),
    preserved_tokens=("<|start|>", "<|channel|>", "<|constrain|>", "<|message|>", "<|end|>"),
    reasoning_stop="<|end|>",
    arguments=JsonArguments(),
    has_parallel_calls=False,
)
