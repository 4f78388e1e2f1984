"""The markup that models write, misspellings included, as one table of patterns for each parser state."""

import re
from dataclasses import dataclass
from functools import cache

import regex

THINK, END_THINK, DSML = "<think>", "</think>", "｜DSML｜"

MAX_NAME_LENGTH = 256

GAP = r"\s{0,64}"
NAME_LENGTH = f"{{1,{2 * MAX_NAME_LENGTH + 2}}}"  # a namespace, its separator and a name
DSML_TAG = f"{DSML} ?"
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
            rf'\n?<{DSML_TAG}{syntax.parameter}(?:{string_attribute})?\s{{1,8}}name="(?P<key>[^\n｜]{{0,512}}?)"'
            rf"(?:{string_attribute})?\s{{0,8}}>"
        )
        parameter_end = rf"</{DSML_TAG}(?:(?P<proper>{syntax.parameter}>)|\w{{0,24}}(?: {{0,8}}>|\n|(?=<)))"
        self.opening = state("{", parameter=parameter, parameter_end=parameter_end, json=r"(?=\{)")
        self.parameters = state("", parameter=parameter, parameter_end=parameter_end)
        self.members = state('"', member=rf'"(?P<key>{_JSON_KEY})"{GAP}:{GAP}(?:(?P<quote>")|(?=[^\s"]))')
        self.json_value = state('"\\{}[],', punctuation=r'\\["\\]|["{}\[\],]')
        self.json_string = state(
            '"\\',
            # Models forget to escape quotes, so a quote ends the string only where JSON could go on from it.
            string_end=rf'"(?={GAP}(?:,?{GAP}(?:\}}|"{_JSON_KEY}"{GAP}:|(?:```{GAP})?</?｜)|,?\s{{64}}))',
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
