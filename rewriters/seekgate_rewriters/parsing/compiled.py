"""A family's syntax, ready for the parser."""

import re

from seekgate_rewriters.parsing.lexicon import Lexicon
from seekgate_rewriters.parsing.patterns import token_patterns
from seekgate_rewriters.parsing.states import TRANSITIONS, State, Token
from seekgate_rewriters.parsing.syntax import Syntax

# The characters at which a state looks for a token, besides `<`, a line feed and the first of an end token.
_FIRST_CHARACTERS = {
    State.STRING: r'"\\}',
    State.RAW_STRING: "}",
    State.LITERAL: r"\"'\[\]{},`",
    State.STRING_IN_LITERAL: r"\"'\\",
}


class CompiledSyntax(dict[State, Lexicon]):
    """One family's lexicon for each state, compiled when it is first needed."""

    def __init__(self, syntax: Syntax, end_tokens: tuple[str, ...]) -> None:
        self.syntax = syntax
        self.find_tag = re.compile(syntax.tag).search
        self.is_usual = re.compile(syntax.calls.usual if syntax.calls else "(?!)").fullmatch
        self._end_tokens = end_tokens
        self._patterns = token_patterns(syntax, end_tokens)

    def __missing__(self, state: State) -> Lexicon:
        patterns = {token: self._patterns[token] for token in TRANSITIONS[state] if token in self._patterns}
        self[state] = Lexicon(self._first_characters(state), patterns)
        return self[state]

    def compile(self) -> None:
        """Compiles the states of well-formed output. The others take megabytes, and most processes never need them."""
        for state in self._usual_states() - self.keys():
            self.__missing__(state)

    def _usual_states(self) -> set[State]:
        states = {State.REASONING_START, State.REASONING, State.ANSWER_START, State.ANSWER}
        calls = self.syntax.calls
        if calls is None:
            return states
        states |= {State.CALL_BODY, State.BETWEEN_CALLS, State.AFTER_MARKUP}
        if tags := calls.parameters:
            return states | {State.PARAMETERS, State.MARKED_VALUE if tags.marked_start else State.PLAIN_VALUE}
        string = State.RAW_STRING if calls.raw_quote else State.STRING
        return states | {State.MEMBERS, string, State.LITERAL, State.AFTER_OBJECT}

    def _first_characters(self, state: State) -> str:
        if Token.ANYTHING in TRANSITIONS[state]:
            return "(?s)."
        if Token.JUNK in TRANSITIONS[state]:
            return r"\S"
        of_end_tokens = re.escape("".join({token[0] for token in self._end_tokens}))
        first = rf"[<\n{of_end_tokens}{_FIRST_CHARACTERS.get(state, '')}]"
        calls = self.syntax.calls
        if calls and calls.plain_start and state in (State.REASONING, State.ANSWER):
            return f"{first}|{calls.plain_start}"
        return first
