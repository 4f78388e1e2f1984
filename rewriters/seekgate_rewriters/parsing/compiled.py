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
        """Compiles the states that the family's tokens can lead to."""
        waiting = [State.REASONING_START]
        if self.syntax.calls:
            waiting += [State.BETWEEN_CALLS, State.AFTER_DRAFT]
        reached: set[State] = set()
        while waiting:
            state = waiting.pop()
            if state not in reached and state is not State.CALL_OVER:
                reached.add(state)
                waiting += [after for token, after in TRANSITIONS[state].items() if token in self._patterns]
        for state in reached - self.keys():
            self.__missing__(state)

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
