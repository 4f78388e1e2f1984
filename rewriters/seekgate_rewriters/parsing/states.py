"""The parser's states, and for each the tokens that it knows and the state that follows.

Tokens are tried in the order given. All other text belongs to the state: it is reasoning, answer or a value. A token
that a family has no pattern for is left out, and the parser may still find that a token is only text where it stands.
"""

from enum import StrEnum, auto


class State(StrEnum):
    """Where in the output the parser is."""

    REASONING_START = auto()
    REASONING = auto()
    AFTER_DRAFT = auto()  # after a call in the reasoning, which is real only if the reasoning ends here
    ANSWER_START = auto()
    ANSWER = auto()
    VERBATIM = auto()  # an answer that holds no markup
    BETWEEN_CALLS = auto()
    AFTER_MARKUP = auto()

    CALL_BODY = auto()  # before the first argument
    TEXT_BODY = auto()  # text stands where the arguments should
    PARAMETERS = auto()
    MARKED_VALUE = auto()
    PLAIN_VALUE = auto()
    KEYED_VALUE = auto()  # its tag is named for its key
    ELEMENT_IN_VALUE = auto()  # a plain value holds a parameter tag of its own
    CALL_IN_VALUE = auto()  # a plain value holds an example of a call

    MEMBERS = auto()
    STRING = auto()
    RAW_STRING = auto()
    LITERAL = auto()  # any other value of an object
    STRING_IN_LITERAL = auto()
    RAW_STRING_IN_LITERAL = auto()
    AFTER_OBJECT = auto()

    BROKEN_OFF = auto()  # the output ended inside a tag
    CALL_OVER = auto()


class Token(StrEnum):
    """A piece of markup. `patterns` has the pattern of each."""

    END_OF_TURN = auto()  # an end token that the engine left in
    HALF_TAG = auto()  # the output ends inside a tag
    ANYTHING = auto()  # no width: any text begins here
    SPACE = auto()

    OPEN_REASONING = auto()
    CLOSE_REASONING = auto()
    EARLY_CLOSE_REASONING = auto()  # a second one, at the start of the answer
    LATE_CLOSE_REASONING = auto()  # a second one, at the end of the answer or before a call
    OPEN_ANSWER = auto()
    CLOSE_MESSAGE = auto()
    STRAY_TAG = auto()  # a closing tag or an empty block, outside a call
    FOREIGN_TAG = auto()  # another family's closing tag, after a call
    TRAILING_TAG = auto()  # the first of several closing tags that end the output

    OPEN_CALL = auto()
    OPEN_FIRST_CALL = auto()  # with the whitespace that would otherwise be the whole answer
    OPEN_BARE_CALL = auto()
    CLOSE_CALL = auto()
    NEXT_CALL = auto()  # no width: another call begins inside this one
    NEXT_BARE_CALL = auto()  # no width
    END_OF_BLOCK = auto()  # no width: the block ends inside the call
    STRAY_CLOSER = auto()  # a closing tag between arguments
    FILLER = auto()
    JUNK = auto()  # text between arguments

    OPEN_MARKED = auto()
    CLOSE_MARKED = auto()
    FOREIGN_CLOSER = auto()  # another family's closing tag, where the call's markup goes on from it
    OPEN_PLAIN = auto()
    CLOSE_PLAIN = auto()
    DOUBLED_CLOSER = auto()  # a plain value's closing tag, twice
    SELF_CLOSING = auto()  # a parameter in one tag
    OPEN_KEYED = auto()
    CLOSE_KEYED = auto()
    NEXT_PLAIN = auto()  # the next parameter begins inside a value
    LAST_CLOSER = auto()  # the value's own closing tag, as what follows it shows
    MISSING_CLOSER = auto()  # the call ends inside a value
    OPEN_ELEMENT = auto()
    CLOSE_ELEMENT = auto()
    OPEN_EXAMPLE = auto()  # a call begins inside a value
    CLOSE_EXAMPLE = auto()
    QUOTED_OPENER = auto()  # no width: a call's opener inside a value

    OPEN_OBJECT = auto()
    CLOSE_OBJECT = auto()
    STRING_MEMBER = auto()  # a key, up to its value
    RAW_MEMBER = auto()
    LITERAL_MEMBER = auto()
    REOPEN_OBJECT = auto()  # another member after the closing brace
    CLOSE_STRING = auto()
    ESCAPE = auto()
    QUOTE = auto()
    RAW_QUOTE = auto()
    BRACKET = auto()  # nesting inside a literal
    COMMA = auto()


_AFTER_MARKUP = {
    Token.OPEN_CALL: State.CALL_BODY,
    Token.CLOSE_MESSAGE: State.ANSWER_START,
    Token.STRAY_TAG: State.AFTER_MARKUP,
    Token.CLOSE_REASONING: State.AFTER_MARKUP,
    Token.END_OF_TURN: State.AFTER_MARKUP,
    Token.FOREIGN_TAG: State.AFTER_MARKUP,
    Token.HALF_TAG: State.AFTER_MARKUP,
}
_CALL_ENDINGS = {
    Token.CLOSE_CALL: State.CALL_OVER,
    Token.END_OF_BLOCK: State.CALL_OVER,
    Token.NEXT_CALL: State.CALL_OVER,
}
_PARAMETER_STARTS = {
    Token.SELF_CLOSING: State.PARAMETERS,
    Token.OPEN_MARKED: State.MARKED_VALUE,
    Token.OPEN_PLAIN: State.PLAIN_VALUE,
    Token.OPEN_KEYED: State.KEYED_VALUE,
}


def _last_tokens(state: State) -> dict[Token, State]:
    return {Token.END_OF_TURN: state, Token.HALF_TAG: State.BROKEN_OFF}


def _leftovers(state: State) -> dict[Token, State]:
    return {Token.FILLER: state, Token.STRAY_CLOSER: state, **_last_tokens(state), Token.JUNK: state}


def _quoted(state: State) -> dict[Token, State]:
    return {Token.MISSING_CLOSER: State.MEMBERS, Token.QUOTED_OPENER: state, **_last_tokens(state)}


TRANSITIONS: dict[State, dict[Token, State]] = {
    State.REASONING_START: {Token.OPEN_REASONING: State.REASONING, Token.ANYTHING: State.REASONING},
    State.REASONING: {
        Token.CLOSE_REASONING: State.ANSWER_START,
        Token.OPEN_CALL: State.CALL_BODY,
        Token.CLOSE_MESSAGE: State.ANSWER_START,
        Token.END_OF_TURN: State.REASONING,
    },
    State.AFTER_DRAFT: {
        Token.CLOSE_REASONING: State.AFTER_MARKUP,
        Token.OPEN_CALL: State.CALL_BODY,
        Token.OPEN_BARE_CALL: State.CALL_BODY,
        Token.STRAY_TAG: State.AFTER_DRAFT,
        Token.END_OF_TURN: State.AFTER_DRAFT,
        Token.FOREIGN_TAG: State.AFTER_DRAFT,
        Token.SPACE: State.AFTER_DRAFT,
        Token.ANYTHING: State.REASONING,
    },
    State.ANSWER_START: {
        Token.OPEN_FIRST_CALL: State.CALL_BODY,
        Token.OPEN_REASONING: State.REASONING,
        Token.EARLY_CLOSE_REASONING: State.ANSWER_START,
        Token.OPEN_ANSWER: State.ANSWER,
        Token.ANYTHING: State.ANSWER,
    },
    State.ANSWER: {
        Token.OPEN_CALL: State.CALL_BODY,
        Token.CLOSE_MESSAGE: State.ANSWER_START,
        Token.LATE_CLOSE_REASONING: State.AFTER_MARKUP,
        Token.TRAILING_TAG: State.AFTER_MARKUP,
        Token.STRAY_TAG: State.AFTER_MARKUP,
        Token.END_OF_TURN: State.ANSWER,
    },
    State.VERBATIM: {Token.END_OF_TURN: State.VERBATIM},
    State.BETWEEN_CALLS: {
        **_AFTER_MARKUP,
        Token.OPEN_BARE_CALL: State.CALL_BODY,
        Token.SPACE: State.BETWEEN_CALLS,
        Token.ANYTHING: State.ANSWER,
    },
    State.AFTER_MARKUP: {**_AFTER_MARKUP, Token.SPACE: State.AFTER_MARKUP, Token.ANYTHING: State.ANSWER},
    State.CALL_BODY: {
        **_CALL_ENDINGS,
        **_PARAMETER_STARTS,
        Token.OPEN_OBJECT: State.MEMBERS,
        **_leftovers(State.CALL_BODY),
        Token.JUNK: State.TEXT_BODY,
    },
    State.TEXT_BODY: {**_CALL_ENDINGS, **_PARAMETER_STARTS, **_last_tokens(State.TEXT_BODY)},
    State.PARAMETERS: {**_CALL_ENDINGS, **_PARAMETER_STARTS, **_leftovers(State.PARAMETERS)},
    State.MARKED_VALUE: {
        **_CALL_ENDINGS,
        Token.SELF_CLOSING: State.PARAMETERS,
        Token.OPEN_MARKED: State.MARKED_VALUE,
        Token.CLOSE_MARKED: State.PARAMETERS,
        Token.FOREIGN_CLOSER: State.PARAMETERS,
        **_last_tokens(State.MARKED_VALUE),
    },
    State.PLAIN_VALUE: {
        Token.CLOSE_MARKED: State.PARAMETERS,
        Token.MISSING_CLOSER: State.PARAMETERS,
        Token.CLOSE_PLAIN: State.PARAMETERS,
        Token.DOUBLED_CLOSER: State.PARAMETERS,
        Token.OPEN_EXAMPLE: State.CALL_IN_VALUE,
        Token.QUOTED_OPENER: State.PLAIN_VALUE,
        Token.OPEN_MARKED: State.MARKED_VALUE,
        Token.NEXT_PLAIN: State.PLAIN_VALUE,
        Token.OPEN_ELEMENT: State.ELEMENT_IN_VALUE,
        **_last_tokens(State.PLAIN_VALUE),
    },
    State.KEYED_VALUE: {
        Token.CLOSE_MARKED: State.PARAMETERS,
        Token.MISSING_CLOSER: State.PARAMETERS,
        Token.CLOSE_KEYED: State.PARAMETERS,
        Token.QUOTED_OPENER: State.KEYED_VALUE,
        **_last_tokens(State.KEYED_VALUE),
    },
    State.ELEMENT_IN_VALUE: {
        Token.CLOSE_MARKED: State.PARAMETERS,
        Token.MISSING_CLOSER: State.PARAMETERS,
        Token.LAST_CLOSER: State.PARAMETERS,
        Token.CLOSE_ELEMENT: State.PLAIN_VALUE,
        Token.QUOTED_OPENER: State.ELEMENT_IN_VALUE,
        **_last_tokens(State.ELEMENT_IN_VALUE),
    },
    State.CALL_IN_VALUE: {
        Token.LAST_CLOSER: State.PARAMETERS,
        Token.CLOSE_EXAMPLE: State.PLAIN_VALUE,
        **_last_tokens(State.CALL_IN_VALUE),
    },
    State.MEMBERS: {
        **_CALL_ENDINGS,
        Token.RAW_MEMBER: State.RAW_STRING,
        Token.STRING_MEMBER: State.STRING,
        Token.LITERAL_MEMBER: State.LITERAL,
        Token.CLOSE_OBJECT: State.AFTER_OBJECT,
        **_leftovers(State.MEMBERS),
    },
    State.STRING: {Token.ESCAPE: State.STRING, Token.CLOSE_STRING: State.MEMBERS, **_quoted(State.STRING)},
    State.RAW_STRING: {Token.RAW_QUOTE: State.MEMBERS, **_quoted(State.RAW_STRING)},
    State.LITERAL: {
        Token.RAW_QUOTE: State.RAW_STRING_IN_LITERAL,
        Token.QUOTE: State.STRING_IN_LITERAL,
        Token.BRACKET: State.LITERAL,
        Token.COMMA: State.MEMBERS,
        Token.CLOSE_OBJECT: State.AFTER_OBJECT,
        **_CALL_ENDINGS,
        **_last_tokens(State.LITERAL),
    },
    State.STRING_IN_LITERAL: {
        Token.ESCAPE: State.STRING_IN_LITERAL,
        Token.QUOTE: State.LITERAL,
        **_quoted(State.STRING_IN_LITERAL),
    },
    State.RAW_STRING_IN_LITERAL: {Token.RAW_QUOTE: State.LITERAL, **_quoted(State.RAW_STRING_IN_LITERAL)},
    State.AFTER_OBJECT: {
        **_CALL_ENDINGS,
        Token.NEXT_BARE_CALL: State.CALL_OVER,
        Token.FILLER: State.AFTER_OBJECT,
        Token.REOPEN_OBJECT: State.MEMBERS,
        **_leftovers(State.AFTER_OBJECT),
        # The object is whole, so half a closing tag does no harm.
        Token.HALF_TAG: State.AFTER_OBJECT,
    },
    State.BROKEN_OFF: {Token.END_OF_TURN: State.BROKEN_OFF},
}

CALL_OPENERS = frozenset({Token.OPEN_CALL, Token.OPEN_FIRST_CALL, Token.OPEN_BARE_CALL})
PARAMETER_VALUES = frozenset(
    {State.MARKED_VALUE, State.PLAIN_VALUE, State.KEYED_VALUE, State.ELEMENT_IN_VALUE, State.CALL_IN_VALUE}
)
_LITERALS = frozenset({State.LITERAL, State.STRING_IN_LITERAL, State.RAW_STRING_IN_LITERAL})
VALUES = PARAMETER_VALUES | _LITERALS | {State.STRING, State.RAW_STRING}
