"""What DeepSeek's models write."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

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
from seekgate_rewriters.families.dialect import JsonArguments, OutputDialect, TaggedArguments
from seekgate_rewriters.parsing.parser import Parser, Start
from seekgate_rewriters.parsing.patterns import DSML_TAG, GAP, NAME_LENGTH, CallSyntax, compile_states
from seekgate_rewriters.types.conversation import Tool


@cache
def dsml_syntax(block_tag: str, call_tag: str, parameter_tag: str) -> CallSyntax:
    block, call = block_tag.strip(), call_tag.strip()
    return CallSyntax(
        opener=rf"\n{{0,2}}(?P<block><{DSML_TAG}[\w ]{{0,24}}>{GAP})?"
        rf'<{DSML_TAG}{call}\s{{1,8}}name="(?P<name>[^"<>\n]{NAME_LENGTH})"\s{{0,8}}/?>',
        usual_opener=re.compile(rf"\A\s*(?:<{DSML}{block_tag}>\s*)?<{DSML}{call_tag} "),
        call_end=rf"\n?</{DSML_TAG}{call} {{0,8}}>",
        block_end=rf"\n?</{DSML_TAG}(?:[\w ]{{0,16}}calls?|tools?|{block}) {{0,8}}>",
        sign=DSML,
        parameter=parameter_tag.strip(),
    )


@cache
def token_syntax(fenced: bool) -> CallSyntax:
    name = rf"(?P<name>[^\n<`{{]{NAME_LENGTH})"
    typed = f"function{CALL_SEPARATOR}"
    return CallSyntax(
        opener=rf"(?P<block>{CALLS}{GAP})?{CALL}\s{{0,8}}(?:{typed}{name}(?=[\n<`{{])"
        rf"|(?P<name>function){CALL_SEPARATOR}(?=\{{)|(?!\s|function<){name}{CALL_SEPARATOR})",
        usual_opener=re.compile(rf"{typed}." if fenced else rf"{CALL_SEPARATOR}\Z"),
        call_end=END_CALL,
        block_end=END_CALLS,
        sign="<｜tool▁",
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class ThinkingDialect(OutputDialect):
    """Reasoning between think tags. Alone, it suits the R1 distillations, which call no tools."""

    end_tokens: tuple[str, ...] = (str(EOS),)
    preserved_tokens: tuple[str, ...] = tuple(map(str, OUTPUT_MARKERS))
    reasoning_stop: str = str(END_THINK)
    syntax: CallSyntax | None = None

    def parser(self, tools: Mapping[str, Tool], start: Start) -> Parser:
        return Parser(self.syntax, self.end_tokens[0], tools, start)

    def compile(self) -> None:
        compile_states(self.syntax, self.end_tokens[0])

    def opens_reasoning(self, prompt_end: str) -> bool:
        return prompt_end.rstrip().endswith(THINK)

    def open_reasoning(self) -> list[str]:
        return [THINK, "\n"]

    def close_reasoning(self) -> list[str]:
        return [END_THINK]

    def open_calls(self) -> list[str]:
        return []

    def open_call(self, name: str | None, number: int = 0) -> list[str]:
        return []

    def close_call(self) -> list[str]:
        return []

    def between_calls(self) -> list[str]:
        return []


@dataclass(frozen=True, eq=False, kw_only=True)
class TokenDialect(ThinkingDialect):
    """V3, R1 and V3.1: a marker token around every call, and JSON arguments."""

    fenced: bool

    def open_calls(self) -> list[str]:
        return [CALLS]

    def open_call(self, name: str | None, number: int = 0) -> list[str]:
        if self.fenced:
            return [CALL, "function", CALL_SEPARATOR, *([] if name is None else [name, "\n```json\n"])]
        return [CALL] if name is None else [CALL, name, CALL_SEPARATOR]

    def close_call(self) -> list[str]:
        return ["\n```", END_CALL] if self.fenced else [END_CALL]

    def between_calls(self) -> list[str]:
        return ["\n"] if self.fenced else []


@dataclass(frozen=True, eq=False, kw_only=True)
class DsmlDialect(ThinkingDialect):
    """DSML, which V3.2, V4 and V4.1 share under different tag names."""

    block_tag: str
    call_tag: str
    parameter_tag: str

    def open_calls(self) -> list[str]:
        return ["\n\n<", DSML, f"{self.block_tag}>\n"]

    def open_call(self, name: str | None, number: int = 0) -> list[str]:
        return ["<", DSML, f'{self.call_tag} name="' + ("" if name is None else f'{name}">\n')]

    def close_call(self) -> list[str]:
        return ["</", DSML, f"{self.call_tag}>"]

    def between_calls(self) -> list[str]:
        return ["\n"]


def dsml_dialect(block_tag: str, call_tag: str = "invoke", parameter_tag: str = "parameter") -> DsmlDialect:
    opener = f'<{DSML}{parameter_tag} name="{{key}}"'
    return DsmlDialect(
        block_tag=block_tag,
        call_tag=call_tag,
        parameter_tag=parameter_tag,
        syntax=dsml_syntax(block_tag, call_tag, parameter_tag),
        arguments=TaggedArguments(
            string_opener=f'{opener} string="true">',
            json_opener=f'{opener} string="false">',
            closer=f"</{DSML}{parameter_tag}>\n",
            closer_start=f"</{DSML}",
        ),
    )


NO_CALLS = ThinkingDialect(arguments=None, has_calls=False)
V3 = TokenDialect(fenced=True, syntax=token_syntax(True), arguments=JsonArguments())
V31 = TokenDialect(fenced=False, syntax=token_syntax(False), arguments=JsonArguments())
V32 = dsml_dialect("function_calls")
V4 = dsml_dialect("tool_calls")
V41 = dsml_dialect(" calls", " invoke", " parameter")
