"""The markup that models write, misspellings included, as one table of patterns for each parser state."""

import re
from dataclasses import dataclass
from functools import cache

import regex

from seekgate_rewriters.types.marker import CALL, CALL_SEPARATOR, CALLS, DSML, END_CALL, END_CALLS, END_THINK, THINK

MAX_NAME_LENGTH = 256

_GAP = r"\s{0,64}"
_NAME_LENGTH = f"{{1,{2 * MAX_NAME_LENGTH + 2}}}"  # a namespace, its separator and a name
_DSML = f"{DSML} ?"
_HEX = "[0-9a-fA-F]"
_JSON_KEY = r'(?:[^"\\\n]|\\.){0,512}'

LEADING_THINK_TAG = regex.compile(rf"\s{{0,4}}(?:(?P<opens>{THINK})|{END_THINK})")


@dataclass(frozen=True, eq=False)
class CallSyntax:
    opener: str
    """From before a block, or before a call without one, to the arguments. Groups: `block` and `name`."""
    usual_opener: re.Pattern[str]
    """Found in an opener that is spelled as this checkpoint was trained to."""
    call_end: str
    block_end: str
    sign: str
    """Text that holds this was on its way to a call."""
    parameter: str = ""
    """The name of the tag around each argument. Without one, the arguments are JSON."""

    @property
    def tagged(self) -> bool:
        """With tags, a call without a block counts only at the start of a line."""
        return bool(self.parameter)


@cache
def dsml_syntax(block_tag: str, call_tag: str, parameter_tag: str) -> CallSyntax:
    block, call = block_tag.strip(), call_tag.strip()
    return CallSyntax(
        opener=rf"\n{{0,2}}(?P<block><{_DSML}[\w ]{{0,24}}>{_GAP})?"
        rf'<{_DSML}{call}\s{{1,8}}name="(?P<name>[^"<>\n]{_NAME_LENGTH})"\s{{0,8}}/?>',
        usual_opener=re.compile(rf"\A\s*(?:<{DSML}{block_tag}>\s*)?<{DSML}{call_tag} "),
        call_end=rf"\n?</{_DSML}{call} {{0,8}}>",
        block_end=rf"\n?</{_DSML}(?:[\w ]{{0,16}}calls?|tools?|{block}) {{0,8}}>",
        sign=DSML,
        parameter=parameter_tag.strip(),
    )


@cache
def token_syntax(fenced: bool) -> CallSyntax:
    name = rf"(?P<name>[^\n<`{{]{_NAME_LENGTH})"
    typed = f"function{CALL_SEPARATOR}"
    return CallSyntax(
        opener=rf"(?P<block>{CALLS}{_GAP})?{CALL}\s{{0,8}}(?:{typed}{name}(?=[\n<`{{])"
        rf"|(?P<name>function){CALL_SEPARATOR}(?=\{{)|(?!\s|function<){name}{CALL_SEPARATOR})",
        usual_opener=re.compile(rf"{typed}." if fenced else rf"{CALL_SEPARATOR}\Z"),
        call_end=END_CALL,
        block_end=END_CALLS,
        sign="<｜tool▁",
    )


class State:
    """Named rules, and the characters that one of them can start with."""

    def __init__(self, starts: str, end_of_turn: str, **rules: str) -> None:
        # Some engines leave the end token in the text. It is held back, and is text only if more follows.
        rules["text"] = f"{re.escape(end_of_turn)}(?=.)"
        self.find_start = re.compile(f"[{re.escape(starts + end_of_turn[0])}]").search
        self.match = regex.compile("|".join(f"(?P<{name}>{rule})" for name, rule in rules.items()), regex.DOTALL).match


class Prose:
    """The states outside a call."""

    def __init__(self, syntax: CallSyntax | None, end_of_turn: str) -> None:
        opener = {"opener": syntax.opener} if syntax else {}
        block_end = {"block_end": syntax.block_end} if syntax else {}
        starts = "<\n" if syntax and syntax.tagged else "<"
        self.reasoning = State(starts, end_of_turn, end_think=END_THINK, **opener)
        self.content = State(starts, end_of_turn, **opener)
        self.after_call = State(starts, end_of_turn, end_think=END_THINK, **opener, **block_end)


class InCall:
    """The states between a call's opener and its end."""

    def __init__(self, syntax: CallSyntax, end_of_turn: str) -> None:
        def state(starts: str, **rules: str) -> State:
            beyond = f"(?={syntax.block_end}|{syntax.opener})"
            return State(f"<\n{starts}", end_of_turn, call_end=syntax.call_end, beyond=beyond, **rules)

        string_attribute = r'\s{1,8}string="?(?P<string>true|false)"?'
        parameter = (
            rf'\n?<{_DSML}{syntax.parameter}(?:{string_attribute})?\s{{1,8}}name="(?P<key>[^\n｜]{{0,512}}?)"'
            rf"(?:{string_attribute})?\s{{0,8}}>"
        )
        parameter_end = rf"</{_DSML}(?:(?P<proper>{syntax.parameter}>)|\w{{0,24}}(?: {{0,8}}>|\n|(?=<)))"
        self.opening = state("{", parameter=parameter, parameter_end=parameter_end, json=r"(?=\{)")
        self.parameters = state("", parameter=parameter, parameter_end=parameter_end)
        self.members = state('"', member=rf'"(?P<key>{_JSON_KEY})"{_GAP}:{_GAP}(?:(?P<quote>")|(?=[^\s"]))')
        self.json_value = state('"\\{}[],', punctuation=r'\\["\\]|["{}\[\],]')
        self.json_string = state(
            '"\\',
            # Models forget to escape quotes, so a quote ends the string only where JSON could go on from it.
            string_end=rf'"(?={_GAP}(?:,?{_GAP}(?:\}}|"{_JSON_KEY}"{_GAP}:|(?:```{_GAP})?</?｜)|,?\s{{64}}))',
            escape=rf'\\["\\/bfnrt]|\\u[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}}|\\u(?![dD][89a-fA-F]){_HEX}{{4}}',
        )


prose_states = cache(Prose)
call_states = cache(InCall)


def compile_states(syntax: CallSyntax | None, end_of_turn: str) -> None:
    """Otherwise the first call would pause every stream while its patterns compile."""
    prose_states(None, end_of_turn)
    if syntax:
        prose_states(syntax, end_of_turn)
        call_states(syntax, end_of_turn)
