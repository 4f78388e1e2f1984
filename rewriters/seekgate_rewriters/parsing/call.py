"""Reads the inside of one call: parameters in tags, or an object."""

from collections.abc import Callable

import msgspec

from seekgate_rewriters.parsing.arguments import writer_for
from seekgate_rewriters.parsing.compiled import CompiledSyntax
from seekgate_rewriters.parsing.lexicon import Lexeme
from seekgate_rewriters.parsing.names import Callee
from seekgate_rewriters.parsing.states import PARAMETER_VALUES, TRANSITIONS, VALUES, State, Token
from seekgate_rewriters.parsing.values import Schema, Spelling, quoted, unescaped, unescaped_character
from seekgate_rewriters.types.events import Arguments, Event

_PUNCTUATION = " \t\r\n{},"
_SAID = {"true": Spelling.SAID_STRING, "false": Spelling.SAID_NOT_STRING, "": Spelling.UNSAID}
_SIGNS_OF_A_FRAGMENT = frozenset({Token.JUNK, Token.QUOTED_OPENER, Token.OPEN_EXAMPLE, Token.MISSING_CLOSER})

# The repair that a token always is, and the one that it is when the family does not usually spell it so.
_REPAIRS = {
    Token.FOREIGN_CLOSER: "foreign_closer",
    Token.STRAY_CLOSER: "stray_closer",
    Token.DOUBLED_CLOSER: "stray_closer",
    Token.SELF_CLOSING: "variant_parameter",
    Token.MISSING_CLOSER: "unclosed_value",
    Token.NEXT_CALL: "unclosed_call",
    Token.NEXT_BARE_CALL: "unclosed_call",
    Token.END_OF_BLOCK: "unclosed_call",
    Token.REOPEN_OBJECT: "invalid_json",
}
_REPAIRS_IF_UNUSUAL = {
    Token.OPEN_MARKED: "variant_parameter",
    Token.OPEN_PLAIN: "variant_parameter",
    Token.OPEN_KEYED: "variant_parameter",
    Token.CLOSE_MARKED: "variant_closer",
    Token.CLOSE_PLAIN: "variant_closer",
    Token.CLOSE_CALL: "variant_closer",
}


class ClosedCall(msgspec.Struct, frozen=True, gc=False):
    """What is left to send when a call ends."""

    arguments: str
    prose: str
    """Text that the model wrote inside the call, and that belongs to the answer."""
    repairs: set[str]


class CallReader:
    """Takes the text and tokens after a call's opener, and gives the pieces of its arguments.

    With no `callee` yet, these are the pieces of the call's envelope.
    """

    def __init__(self, compiled: CompiledSyntax, opener: Lexeme, callee: Callee | None) -> None:
        syntax = compiled.syntax.calls
        assert syntax
        self.callee = callee
        self.state = State.CALL_OVER if opener.text.endswith("/>") or "whole" in opener.groups else State.CALL_BODY
        self.lacks_block = bool(syntax.block_start) and "block" not in opener.groups
        self.repairs = set() if compiled.is_usual(opener.text.strip()) else {"variant_opener"}
        self._compiled = compiled
        self._syntax = syntax
        self._schema = callee.schema if callee else Schema(None)
        self._name_in_key = callee.name if callee and "name_and_key" in opener.groups else ""
        self._writer = writer_for(self._schema)
        self._keys: set[str] = set()
        self._key = ""
        self._value_may_be_xml = False
        self._junk: list[str] = []
        self._prose: list[str] = []
        self._state_before_end = self.state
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

    def first_events(self) -> list[Event]:
        events: list[Event] = [self.callee.start()] if self.callee else []
        return [*events, Arguments(self._writer.opening)] if self._writer.opening else events

    def proves_a_fragment(self, lexeme: Lexeme) -> bool:
        """Whether a token shows that the model left the call unfinished, as it may leave a draft or a quotation."""
        return lexeme.token in _SIGNS_OF_A_FRAGMENT or (lexeme.token is Token.NEXT_CALL and not self.could_be_whole)

    def read_text(self, text: str) -> str:
        if self.state in _VERBATIM_VALUES:
            if "<" in text:
                self._value_may_be_xml = True
            return self._writer.add(text)
        if self.state is State.RAW_STRING_IN_LITERAL:
            return self._writer.add(quoted(text)[1:-1])
        (self._prose if self.state is State.AFTER_OBJECT else self._junk).append(text)
        return ""

    def read_token(self, lexeme: Lexeme) -> str | None:
        """None: the token is only text here."""
        token = _JUDGES[lexeme.token](self, lexeme) if lexeme.token in _JUDGES else lexeme.token
        if token is None:
            return None
        if token in _REPAIRS:
            self.repairs.add(_REPAIRS[token])
        elif token in _REPAIRS_IF_UNUSUAL and not self._compiled.is_usual(lexeme.text.strip()):
            self.repairs.add(_REPAIRS_IF_UNUSUAL[token])
        written = _ACTIONS[token](self, lexeme)
        self._state_before_end = self.state
        self.state = TRANSITIONS[self.state][token]
        return written

    def close(self) -> ClosedCall:
        last_state = self._state_before_end if self.state is State.CALL_OVER else self.state
        if self.state is not State.CALL_OVER and not self._syntax.ends_with_turn:
            self.repairs.add("unclosed_call")
        if last_state is State.MEMBERS:
            self.repairs.add("invalid_json")
        junk = "".join(self._junk).strip(_PUNCTUATION if self._keys else None)
        prose = "".join(self._prose).lstrip(_PUNCTUATION).rstrip()
        if last_state is State.PARAMETERS and "<" not in junk:
            prose = junk
            junk = ""
        if not junk.strip(_PUNCTUATION):
            junk = ""
        if junk:
            self.repairs.add("unparsed_arguments")
        if prose:
            self.repairs.add("prose_in_call")
        arguments = self._writer.close(junk)
        return ClosedCall(arguments, prose, self.repairs | self._writer.repairs)

    def _judge_opener(self, lexeme: Lexeme) -> Token | None:
        is_text = "guess" in lexeme.groups and not self._schema.declares(lexeme.groups["key"])
        return None if is_text else lexeme.token

    def _judge_closer(self, lexeme: Lexeme) -> Token | None:
        return lexeme.token if lexeme.groups.get("closed", self._key) == self._key else None

    def _judge_doubled_closer(self, lexeme: Lexeme) -> Token | None:
        return None if self._value_may_be_xml else lexeme.token

    def _judge_opener_in_value(self, lexeme: Lexeme) -> Token:
        tags = self._syntax.parameters
        stands_apart = lexeme.text.startswith("\n") or not (tags and tags.on_own_line)
        return lexeme.token if stands_apart and self._is_awaited(lexeme.groups["key"]) else Token.OPEN_ELEMENT

    def _judge_closer_after_element(self, lexeme: Lexeme) -> Token:
        next_key = lexeme.groups.get("key") if self.state is State.ELEMENT_IN_VALUE else None
        return lexeme.token if next_key is None or self._is_awaited(next_key) else Token.CLOSE_ELEMENT

    def _judge_quote(self, lexeme: Lexeme) -> Token | None:
        return lexeme.token if self._quote in ("", lexeme.text) else None

    def _judge_delimiter(self, lexeme: Lexeme) -> Token:
        return Token.BRACKET if self._depth else lexeme.token

    def _is_awaited(self, key: str) -> bool:
        return key not in self._keys and self._schema.declares(key)

    def _begin_parameter(self, lexeme: Lexeme) -> str:
        key = lexeme.groups["key"]
        if key != key.strip() and not self._schema.declares(key):
            key = key.strip()
        return self._begin(key, _SAID[lexeme.groups.get("string", "").lower()])

    def _add_whole_parameter(self, lexeme: Lexeme) -> str:
        written = self._begin_parameter(lexeme)
        written += self._writer.add(lexeme.groups.get("value", ""))
        return written + self._writer.end()

    def _begin_string_member(self, lexeme: Lexeme) -> str:
        return self._begin(self._member_key(lexeme), Spelling.STRING)

    def _begin_literal_member(self, lexeme: Lexeme) -> str:
        spelling = Spelling.SAID_NOT_STRING if self._syntax.raw_quote else Spelling.LITERAL
        return self._begin(self._member_key(lexeme), spelling)

    def _member_key(self, lexeme: Lexeme) -> str:
        label = lexeme.groups["label"]
        key = lexeme.groups["key"]
        is_usual = label == key if self._syntax.raw_quote else label.startswith('"')
        if not is_usual:
            self.repairs.add("invalid_json")
        return key.strip() if label == key else unescaped(key)

    def _begin(self, key: str, spelling: Spelling) -> str:
        written = self._end_unclosed_value()
        self._key = key if self._keys else key.removeprefix(self._name_in_key)
        self._keys.add(self._key)
        self._value_may_be_xml = False
        return written + self._writer.begin(self._key, spelling)

    def _end_value(self, _: Lexeme | None = None) -> str:
        self._depth = 0
        self._quote = ""
        return self._writer.end() if self.state in VALUES else ""

    def _end_unclosed_value(self, _: Lexeme | None = None) -> str:
        if self.state not in VALUES:
            return ""
        self.repairs.add("unclosed_value" if self.state in PARAMETER_VALUES else "invalid_json")
        return self._end_value()

    def _open_object(self, _: Lexeme) -> str:
        if self._syntax.parameters:
            self.repairs.add("json_body")
        return ""

    def _add_escape(self, lexeme: Lexeme) -> str:
        return self._writer.add(lexeme.text if self._quote else unescaped_character(lexeme.text))

    def _add_quote(self, lexeme: Lexeme) -> str:
        self._quote = "" if self._quote else lexeme.text
        return self._writer.add(lexeme.text)

    def _add_raw_quote(self, lexeme: Lexeme) -> str:
        return self._end_value() if self.state is State.RAW_STRING else self._writer.add('"')

    def _add_bracket(self, lexeme: Lexeme) -> str:
        if lexeme.text in ("[", "{"):
            self._depth += 1
        elif lexeme.text in ("]", "}") and self._depth:
            self._depth -= 1
        return self._writer.add(lexeme.text)

    def _keep(self, lexeme: Lexeme) -> str:
        return self.read_text(lexeme.text)

    def _skip(self, _: Lexeme) -> str:
        return ""


_VERBATIM_VALUES = VALUES - {State.RAW_STRING_IN_LITERAL}

# Tokens that may be text, or another token, depending on the tool's keys or on the nesting.
_JUDGES: dict[Token, Callable[[CallReader, Lexeme], Token | None]] = {
    Token.QUOTED_OPENER: lambda reader, lexeme: None,
    Token.OPEN_MARKED: CallReader._judge_opener,
    Token.OPEN_PLAIN: CallReader._judge_opener,
    Token.OPEN_KEYED: CallReader._judge_opener,
    Token.CLOSE_KEYED: CallReader._judge_closer,
    Token.FOREIGN_CLOSER: CallReader._judge_closer,
    Token.CLOSE_PLAIN: CallReader._judge_closer,
    Token.DOUBLED_CLOSER: CallReader._judge_doubled_closer,
    Token.NEXT_PLAIN: CallReader._judge_opener_in_value,
    Token.LAST_CLOSER: CallReader._judge_closer_after_element,
    Token.QUOTE: CallReader._judge_quote,
    Token.COMMA: CallReader._judge_delimiter,
    Token.CLOSE_OBJECT: CallReader._judge_delimiter,
}

_ACTIONS: dict[Token, Callable[[CallReader, Lexeme], str]] = {
    **dict.fromkeys([Token.OPEN_MARKED, Token.OPEN_PLAIN], CallReader._begin_parameter),
    **dict.fromkeys([Token.OPEN_KEYED, Token.NEXT_PLAIN], CallReader._begin_parameter),
    **dict.fromkeys([Token.STRING_MEMBER, Token.RAW_MEMBER], CallReader._begin_string_member),
    Token.LITERAL_MEMBER: CallReader._begin_literal_member,
    Token.SELF_CLOSING: CallReader._add_whole_parameter,
    Token.DOUBLED_CLOSER: CallReader._end_value,
    **dict.fromkeys([Token.CLOSE_MARKED, Token.CLOSE_PLAIN, Token.LAST_CLOSER], CallReader._end_value),
    **dict.fromkeys([Token.CLOSE_KEYED, Token.FOREIGN_CLOSER, Token.MISSING_CLOSER], CallReader._end_value),
    **dict.fromkeys([Token.CLOSE_STRING, Token.COMMA, Token.CLOSE_OBJECT], CallReader._end_value),
    **dict.fromkeys([Token.CLOSE_CALL, Token.NEXT_CALL, Token.END_OF_BLOCK], CallReader._end_unclosed_value),
    Token.OPEN_OBJECT: CallReader._open_object,
    Token.ESCAPE: CallReader._add_escape,
    Token.QUOTE: CallReader._add_quote,
    Token.RAW_QUOTE: CallReader._add_raw_quote,
    Token.BRACKET: CallReader._add_bracket,
    **dict.fromkeys([Token.OPEN_ELEMENT, Token.CLOSE_ELEMENT, Token.JUNK], CallReader._keep),
    **dict.fromkeys([Token.OPEN_EXAMPLE, Token.CLOSE_EXAMPLE], CallReader._keep),
    **dict.fromkeys([Token.FILLER, Token.STRAY_CLOSER, Token.REOPEN_OBJECT], CallReader._skip),
    **dict.fromkeys([Token.END_OF_TURN, Token.HALF_TAG, Token.NEXT_BARE_CALL], CallReader._skip),
}
