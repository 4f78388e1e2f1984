"""What DeepSeek's models write.

V3, R1   <｜tool▁call▁begin｜>function<｜tool▁sep｜>NAME, a fenced JSON object, <｜tool▁call▁end｜>
V3.1     <｜tool▁call▁begin｜>NAME<｜tool▁sep｜>{…}<｜tool▁call▁end｜>
DSML     <｜DSML｜invoke name="NAME">
         <｜DSML｜parameter name="KEY" string="true">VALUE</｜DSML｜parameter>
         </｜DSML｜invoke>
"""

from dataclasses import dataclass, replace

from seekgate_rewriters.constraints.markup import JsonArguments, TaggedArguments
from seekgate_rewriters.families.deepseek.markers import (
    CALL,
    CALL_SEPARATOR,
    CALLS,
    DSML,
    END_CALL,
    END_CALLS,
    END_THINK,
    EOS,
    OUTPUT_MARKERS,
    THINK,
)
from seekgate_rewriters.families.dialect import OutputDialect, Prefills
from seekgate_rewriters.parsing.syntax import (
    GAP,
    IN_BLOCK,
    KEY_LENGTH,
    PLAIN_NAME,
    QUOTE_MARK,
    CallSyntax,
    ParameterSyntax,
    ReasoningSyntax,
    Syntax,
    attributes,
    self_closing,
)

_REASONING = ReasoningSyntax(start=THINK, end=END_THINK)
_THINKING = Prefills(open_reasoning=f"{THINK}\n", close_reasoning=END_THINK)
# Some hosts double the bars, and V4.1 adds a space.
_MARK = f"｜?{DSML}｜? ?"


@dataclass(frozen=True, eq=False, kw_only=True)
class DeepSeekDialect(OutputDialect):
    """Reasoning between think tags. Alone, it suits the R1 distillations, which call no tools."""

    end_tokens: tuple[str, ...] = (str(EOS),)
    preserved_tokens: tuple[str, ...] = tuple(map(str, OUTPUT_MARKERS))
    reasoning_stop: str = str(END_THINK)


@dataclass(frozen=True, eq=False, kw_only=True)
class TokenDialect(DeepSeekDialect):
    """V3, R1 and V3.1: a marker token around every call, and JSON arguments."""

    fenced: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class DsmlDialect(DeepSeekDialect):
    """DSML, which V3.2, V4 and V4.1 share under different tag names."""

    block_tag: str
    call_tag: str
    parameter_tag: str


def _token_syntax(usual_start: str) -> Syntax:
    """Either model may write the other's shape."""
    name = rf"(?P<name>[^\s<`{{][^\n<`{{]{KEY_LENGTH}+)"
    v3_shape = f"function{CALL_SEPARATOR} ?{name}(?:{CALL_SEPARATOR})?"
    no_separator = rf"{PLAIN_NAME}(?={GAP}(?:\{{|```|{END_CALL}))"
    calls = CallSyntax(
        block_start=CALLS,
        start=rf"(?:{CALL}\s{{0,8}}+){{1,2}}(?:{v3_shape}|{name}{CALL_SEPARATOR}|{no_separator})",
        loose_start=f"{IN_BLOCK}{PLAIN_NAME}{CALL_SEPARATOR}(?={GAP}\\{{)",
        end=f"(?:```{GAP})?{END_CALL}",
        block_end=END_CALLS,
        usual=rf"(?:{CALLS}\s*)?{CALL}{usual_start}|(?:```\s*)?{END_CALL}",
    )
    return Syntax(reasoning=_REASONING, calls=calls, tag="<｜tool▁")


def _dsml_syntax(block_tag: str, call_tag: str, parameter_tag: str) -> Syntax:
    """Any version's tags are read, and the given ones are usual."""
    call = call_tag.strip()
    parameter = parameter_tag.strip()
    said = f"string ?= ?{QUOTE_MARK}?(?P<string>(?i:true|false)){QUOTE_MARK}?"
    block = rf"(?:[\w ]{{0,16}}calls?|tools?|tool_uses?|{block_tag.strip()})"
    key_with_quotes = rf' name="(?P<key>[^\n｜]{KEY_LENGTH}?)" {said}'
    # The tags are sometimes shortened, or spelled as other families spell them.
    any_parameter = f"(?:{parameter}|param|argument|arg)"
    any_call = f"(?:{call}|tool_call|call|function)"
    unlabelled_key = rf'(?:=| (?:key=)?)"?(?P<key>[\w.-]{{1,64}}+)"?(?: {said})?'
    named_key = f"{any_parameter}(?:{attributes('key', said)}|{key_with_quotes}|{unlabelled_key})"
    key_as_tag = rf"(?P<guess>)(?P<key>[\w.-]{{1,64}}+)(?: {said})?"
    closer_end = r'(?: name="[\w.-]{0,64}")? {0,8}>'
    named_call = rf'{any_call}(?:{attributes("name")}|="?{PLAIN_NAME}"?)(?:/?>|(?=<{_MARK}{parameter}))'
    name_as_tag = rf"{PLAIN_NAME}(?:/>|>(?={GAP}(?:<{_MARK}{parameter}|</{_MARK}{call})))"
    # With the tool's name as the tag: no arguments, a JSON object, or tags that are named for their keys.
    other_body = rf"(?P<whole>{GAP}</{_MARK}(?P=name)>)|(?={GAP}(?:\{{|<{_MARK}[\w.-]{{1,64}}+>[^<\n]))"
    calls = CallSyntax(
        padding=r"\n{0,2}",
        block_start=rf"<{_MARK}[\w ]{{0,24}}+>",
        start=f"<{_MARK}(?:{named_call}|{name_as_tag})",
        loose_start=f"<{_MARK}(?!{block}>){PLAIN_NAME}>(?:{other_body})",
        end=rf"\n?</{_MARK}{call} {{0,8}}>",
        block_end=rf"\n?</{_MARK}{block} {{0,8}}>",
        parameters=ParameterSyntax(
            marked_start=rf"\n?<{_MARK}(?:{named_key}|{key_as_tag})>",
            marked_end=rf"(?:</{_MARK}|<{_MARK}/)[\w.-]{{0,64}}+(?:{closer_end}|\n|(?=<)|(?!.))",
            start=rf"<(?P<guess>)(?:\|DSML\| ?)?{named_key}>",
            end=f"</{parameter}>",
            self_closing=self_closing(_MARK + any_parameter, said),
        ),
        usual=rf'(?:<{DSML}{block_tag}>\s*)?<{DSML}{call_tag} name="[^"]*"/?>|</{DSML}{call_tag}>'
        rf'|<{DSML}{parameter_tag} name=".*" string="(?:true|false)">|</{DSML}{parameter_tag}>',
    )
    return Syntax(reasoning=_REASONING, calls=calls, tag=f"</?｜?{DSML}")


def dsml_dialect(
    block_tag: str, call_tag: str = "invoke", parameter_tag: str = "parameter", name: str = "dsml"
) -> DsmlDialect:
    opener = f'<{DSML}{parameter_tag} name="{{key}}"'
    closer = f"</{DSML}{parameter_tag}>\n"
    return DsmlDialect(
        name=name,
        block_tag=block_tag,
        call_tag=call_tag,
        parameter_tag=parameter_tag,
        syntax=_dsml_syntax(block_tag, call_tag, parameter_tag),
        prefills=replace(
            _THINKING,
            open_calls=f"\n\n<{DSML}{block_tag}>\n",
            before_name=f'<{DSML}{call_tag} name="',
            after_name='">\n',
            close_call=f"</{DSML}{call_tag}>",
            between_calls="\n",
        ),
        arguments=TaggedArguments(
            string_opener=f'{opener} string="true">',
            json_opener=f'{opener} string="false">',
            closer=closer,
            json_closer=closer,
            closer_start=f"</{DSML}",
        ),
    )


NO_CALLS = DeepSeekDialect(name="none", syntax=Syntax(reasoning=_REASONING), prefills=_THINKING, arguments=None)
V3 = TokenDialect(
    name="v3",
    fenced=True,
    syntax=_token_syntax(f"function{CALL_SEPARATOR}.+"),
    prefills=replace(
        _THINKING,
        open_calls=CALLS,
        before_name=f"{CALL}function{CALL_SEPARATOR}",
        after_name="\n```json\n",
        close_call=f"\n```{END_CALL}",
        between_calls="\n",
    ),
    arguments=JsonArguments(),
)
V31 = TokenDialect(
    name="v3.1",
    fenced=False,
    syntax=_token_syntax(f".+{CALL_SEPARATOR}"),
    prefills=replace(_THINKING, open_calls=CALLS, before_name=CALL, after_name=CALL_SEPARATOR, close_call=END_CALL),
    arguments=JsonArguments(),
)
V32 = dsml_dialect("function_calls", name="v3.2")
V4 = dsml_dialect("tool_calls", name="v4")
V41 = dsml_dialect(" calls", " invoke", " parameter", name="v4.1")
