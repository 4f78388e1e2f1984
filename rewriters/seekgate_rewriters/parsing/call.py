"""Reads the inside of one call: parameters in tags, or an object."""

from typing import NamedTuple

from seekgate_rewriters.parsing.arguments import writer_for
from seekgate_rewriters.parsing.grammar import Grammar
from seekgate_rewriters.parsing.scanner import Match
from seekgate_rewriters.parsing.states import LITERALS, PARAMETER_VALUES, TRANSITIONS, VALUES, State, Token
from seekgate_rewriters.parsing.syntax import CallSyntax
from seekgate_rewriters.parsing.values import Schema, Spelling, quoted, unescaped

_PUNCTUATION = " \t\r\n{},"
_RAW_STRING_IN_LITERAL = State.RAW_STRING_IN_LITERAL
_SAID = {"true": Spelling.SAID_STRING, "false": Spelling.SAID_NOT_STRING}

# The repair that a token always is, and the one that it is when the family does not usually spell it so.
_REPAIRS: dict[Token, str] = {
    Token.FOREIGN_CLOSER: "foreign_closer",
    Token.STRAY_CLOSER: "stray_closer",
    Token.MISSING_CLOSER: "unclosed_value",
    Token.NEXT_PLAIN: "unclosed_value",
    Token.NEXT_CALL: "unclosed_call",
    Token.END_OF_BLOCK: "unclosed_call",
    Token.REOPEN_OBJECT: "invalid_json",
}
_REPAIRS_IF_UNUSUAL: dict[Token, str] = {
    Token.OPEN_MARKED: "variant_parameter",
    Token.OPEN_PLAIN: "variant_parameter",
    Token.CLOSE_MARKED: "variant_closer",
    Token.CLOSE_PLAIN: "variant_closer",
    Token.CLOSE_CALL: "variant_closer",
}


class ClosedCall(NamedTuple):
    """What is left to send when a call ends."""

    arguments: str
    prose: str
    """Text that the model wrote inside the call, and that belongs to the answer."""
    repairs: set[str]


class CallReader:
    """Takes one call's text and tokens, and gives the pieces of its arguments."""

    def __init__(
        self, grammar: Grammar, syntax: CallSyntax, schema: Schema, repairs: set[str], before_key: str
    ) -> None:
        """`before_key` is the tool's name, if the first key begins with it."""
        self.state = State.CALL_BODY
        self.schema = schema
        self._writer = writer_for(schema)
        self.opening = self._writer.opening
        self._grammar = grammar
        self._syntax = syntax
        self._repairs = set(repairs)
        self._keys: set[str] = set()
        self._key = ""
        self._before_key = before_key
        self._junk: list[str] = []
        self._after_object: list[str] = []
        self._last_state = self.state
        """The state in which the call ended."""
        self._depth = 0
        self._quote = ""

    @property
    def could_be_whole(self) -> bool:
        """Whether the call may end here, with no closing tag.

        Anywhere else it could be half of a command, or lack the flag that made it safe.
        """
        if self.state is State.PARAMETERS:
            return not any("<" in piece for piece in self._junk)
        return self.state is State.AFTER_OBJECT

    def read_text(self, text: str) -> str:
        if self.state in VALUES:
            return self._writer.add(quoted(text)[1:-1] if self.state is _RAW_STRING_IN_LITERAL else text)
        (self._after_object if self.state is State.AFTER_OBJECT else self._junk).append(text)
        return ""

    def read_token(self, token: Token, match: Match) -> str | None:
        """None: the token is only text here."""
        text = match[token]
        if token is Token.ESCAPE:
            return self._writer.add(unescaped(text) if self.state is State.STRING else text)
        if self.state in LITERALS and (inside := self._inside_literal(token, text)) is not None:
            return self._writer.add(inside)
        groups = match.groupdict()
        judged = self._judge(token, text, groups)
        if not judged:
            return None
        self._note_repair(judged, text, groups)
        written = self._act(judged, text, groups)
        self._last_state = self.state
        self.state = TRANSITIONS[self.state][judged]
        return written

    def close(self) -> ClosedCall:
        if self.state is not State.CALL_OVER:
            self._last_state = self.state
            if not self._syntax.ends_with_turn:
                self._repairs.add("unclosed_call")
        junk = "".join(self._junk).strip(_PUNCTUATION if self._keys else None)
        prose = "".join(self._after_object).lstrip(_PUNCTUATION).rstrip()
        if self._last_state is State.PARAMETERS and "<" not in junk:
            prose = junk
            junk = ""
        if self._last_state is State.MEMBERS:
            self._repairs.add("invalid_json")
        if not junk.strip(_PUNCTUATION):
            junk = ""
        if junk:
            self._repairs.add("unparsed_arguments")
        if prose:
            self._repairs.add("prose_in_call")
        arguments = self._writer.close(junk)
        return ClosedCall(arguments, prose, self._repairs | self._writer.repairs)

    def _judge(self, token: Token, text: str, groups: dict[str, str]) -> Token | None:
        """What a token is, given the tool's keys. None if it is text."""
        key = groups.get("key")
        match token:
            case Token.QUOTED_OPENER:
                return None
            case Token.OPEN_MARKED | Token.OPEN_PLAIN if groups.get("guess") is not None:
                return token if self._is_declared(key) else None
            case Token.FOREIGN_CLOSER | Token.CLOSE_PLAIN if groups.get("closed"):
                return token if groups["closed"] == self._key else None
            case Token.NEXT_PLAIN:
                tags = self._syntax.parameters
                stands_apart = text.startswith("\n") or not (tags and tags.on_own_line)
                return token if stands_apart and self._is_awaited(key) else Token.OPEN_ELEMENT
            case Token.LAST_CLOSER if key is not None and self.state is State.ELEMENT_IN_VALUE:
                return token if self._is_awaited(key) else Token.CLOSE_ELEMENT
        return token

    def _is_declared(self, key: str | None) -> bool:
        is_custom = self.schema.tool is not None and self.schema.tool.kind == "custom"
        return key in self.schema.properties or (is_custom and key == "input")

    def _is_awaited(self, key: str | None) -> bool:
        return key not in self._keys and self._is_declared(key)

    def _note_repair(self, token: Token, text: str, groups: dict[str, str]) -> None:
        if token in _REPAIRS:
            self._repairs.add(_REPAIRS[token])
        elif token in _REPAIRS_IF_UNUSUAL and not self._grammar.is_usual(text.strip()):
            self._repairs.add(_REPAIRS_IF_UNUSUAL[token])
        elif token is Token.OPEN_OBJECT and self._syntax.parameters:
            self._repairs.add("json_body")
        elif groups.get("label") and groups["label"].startswith('"') == bool(self._syntax.raw_quote):
            self._repairs.add("invalid_json")

    def _act(self, token: Token, text: str, groups: dict[str, str]) -> str:
        match token:
            case Token.OPEN_MARKED | Token.OPEN_PLAIN | Token.NEXT_PLAIN:
                return self._begin(groups["key"], _SAID.get((groups.get("string") or "").lower(), Spelling.UNSAID))
            case Token.STRING_MEMBER | Token.RAW_MEMBER:
                return self._begin(_member_key(groups), Spelling.STRING)
            case Token.LITERAL_MEMBER:
                is_json = not self._syntax.raw_quote
                return self._begin(_member_key(groups), Spelling.LITERAL if is_json else Spelling.SAID_NOT_STRING)
            case Token.JUNK | Token.OPEN_ELEMENT | Token.CLOSE_ELEMENT | Token.OPEN_EXAMPLE | Token.CLOSE_EXAMPLE:
                return self.read_text(text)
            case Token.END_OF_TURN | Token.HALF_TAG:
                return ""
            case Token.CLOSE_CALL | Token.NEXT_CALL | Token.END_OF_BLOCK:
                return self._end_unclosed_value()
        return self._writer.end() if self.state in VALUES else ""

    def _begin(self, key: str, spelling: Spelling) -> str:
        written = self._end_unclosed_value()
        if not self._keys:
            key = key.removeprefix(self._before_key)
        self._keys.add(key)
        self._key = key
        self._depth = 0
        return written + self._writer.begin(key, spelling)

    def _end_unclosed_value(self) -> str:
        if self.state not in VALUES:
            return ""
        self._repairs.add("unclosed_value" if self.state in PARAMETER_VALUES else "invalid_json")
        return self._writer.end()

    def _inside_literal(self, token: Token, text: str) -> str | None:
        """Follows a literal's nesting. Gives what the token adds to it, or None if the token ends it."""
        match token:
            case Token.QUOTE if self.state is State.LITERAL or text == self._quote:
                self._quote = text
                self.state = TRANSITIONS[self.state][Token.QUOTE]
            case Token.RAW_QUOTE:
                self.state = TRANSITIONS[self.state][Token.RAW_QUOTE]
                return '"'
            case Token.BRACKET if text != "]":
                self._depth += 1
            case Token.BRACKET | Token.CLOSE_OBJECT if self._depth:
                self._depth -= 1
            case Token.QUOTE | Token.BRACKET:
                pass
            case Token.COMMA if self._depth:
                pass
            case _:
                return None
        return text


def _member_key(groups: dict[str, str]) -> str:
    is_bare = groups["label"] == groups["key"]
    return groups["key"].strip() if is_bare else unescaped(groups["key"])
