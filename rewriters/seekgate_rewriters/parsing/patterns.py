"""The pattern of every token, built from a family's syntax. The recoveries are written here once, for all families."""

import re

from seekgate_rewriters.parsing.states import Token
from seekgate_rewriters.parsing.syntax import GAP, KEY_LENGTH, CallSyntax, ParameterSyntax, Syntax

_HEX = "[0-9a-fA-F]"
_QUOTED_KEY = rf'"(?P<key>(?:[^"\\\n]|\\.){KEY_LENGTH}+)"'
_BARE_KEY = rf"(?P<key>[^\s:,{{}}\[\]<>\"'`][^\n:,{{}}\[\]<>\"']{KEY_LENGTH}+)"
_VENDOR = r"[\w|]{1,16}[:|] ?"
# A marker that has both its bars is the family's own.
_BROKEN_MARKER = r"(?!｜{1,2}\w{1,16}｜)[|｜]{0,2}+[A-Z]{0,8}+[|｜]{0,2}+ ?"
_PREFIX = f"(?:{_VENDOR}|{_BROKEN_MARKER})?"
# Models trained on several markups mix in the closing tags of the others.
_FOREIGN_CLOSER = (
    rf'(?:</{_PREFIX}(?:param|arg)\w{{0,12}}(?: name="[\w.-]{{0,64}}")?>'
    rf"|\n?</{_PREFIX}(?:invoke|function|tool|calls)\w{{0,12}}>"
    r"|<[|｜][^<>\s]{0,32}end[|｜]>)"
)
_CLOSER_NAMED_FOR_KEY = r"</(?P<closed>[\w-]{1,64})>"
_NEVER = "(?!)"


def token_patterns(syntax: Syntax, end_tokens: tuple[str, ...]) -> dict[Token, str]:
    """The tokens that a family has. What a token only looks ahead to is captured as `ahead`."""
    return {token: pattern for token, pattern in _Patterns(syntax, end_tokens).by_token().items() if pattern}


class _Patterns:
    """Builds the patterns from the parts that several of them share."""

    def __init__(self, syntax: Syntax, end_tokens: tuple[str, ...]) -> None:
        self._syntax = syntax
        self._end_token = _any_of(*map(re.escape, end_tokens))
        # `\Z` would match at the end of every piece; this waits for the next character.
        self._end_of_output = rf"(?:{self._end_token}\n?){{0,4}}+(?!.)"
        self._reasoning_end = _any_of(syntax.reasoning.end)
        self._opener = _NEVER
        self._closer = _NEVER
        if calls := syntax.calls:
            block = f"(?:{_any_of(calls.block_start)}{GAP}){'?' if calls.block_may_be_missing else ''}"
            self._opener = f"(?:{block}{_any_of(calls.start)})"
            self._closer = _any_of(calls.end, calls.block_end)
        # Closing tags that are followed by nothing but the next call can hardly be part of a value.
        # A backslash after the opener shows that it is inside a JSON string.
        next_call = rf"{self._opener}(?![{{]?\\)"
        nothing = f"(?:{self._reasoning_end}{GAP})?{self._end_of_output}"
        self._last_closers = f"(?:{self._closer}{GAP}){{1,4}}(?:{nothing}|{next_call})"

    def by_token(self) -> dict[Token, str]:
        patterns = self._prose()
        if calls := self._syntax.calls:
            patterns |= self._calls(calls) | self._objects(calls)
            if calls.parameters:
                patterns |= self._parameters(calls, calls.parameters)
        return patterns

    def _prose(self) -> dict[Token, str]:
        reasoning = self._syntax.reasoning
        after_answer = f"(?={self._end_of_output}|{self._opener})"
        return {
            # Some engines leave the end token in the text. It is text only if more follows.
            Token.END_OF_TURN: f"(?={self._end_token}){self._end_of_output}",
            Token.ANYTHING: "(?=.)",
            Token.SPACE: r"\s",
            Token.OPEN_REASONING: rf"\s{{0,4}}{_any_of(reasoning.start)}",
            Token.CLOSE_REASONING: reasoning.end,
            Token.EARLY_CLOSE_REASONING: rf"\s{{0,4}}{self._reasoning_end}",
            Token.LATE_CLOSE_REASONING: f"(?:{self._reasoning_end}{GAP}){{1,4}}{after_answer}",
            Token.OPEN_ANSWER: reasoning.answer_start,
            Token.CLOSE_MESSAGE: reasoning.message_end,
        }

    def _calls(self, calls: CallSyntax) -> dict[Token, str]:
        padding = f"(?P<padding>{calls.padding})"
        block = _any_of(calls.block_start)
        start = _any_of(calls.start)
        if calls.parameters:
            # Read as two, a doubled tag would make a call without arguments.
            start = f"(?P<once>{start})(?:(?<=[^/]>){GAP}(?P=once))?"
            # A sentence that goes on from the tag only mentions it.
            start += r"(?!(?<=[^/]>)(?: \w|[,.]))"
        blocks = f"(?P<block>(?:{block}{GAP}){{1,3}})"
        if not calls.block_may_be_missing:
            start = blocks + _any_of(start, calls.loose_start)
        elif calls.block_start:
            # Without its block, a start may be a mention: the rest of a call must follow it.
            start += f"(?(block)|(?:(?<=/>)|(?={GAP}(?:[<{{]|```))))"
            start = f"{blocks}?{_any_of(start, calls.loose_start)}"
        tags = calls.parameters
        own_value_closer = (tags.marked_end or tags.end) if tags else ""
        empty_block = f"{block}{GAP}(?:{self._closer}|(?={self._end_of_output}))"
        orphan = _any_of(self._closer, own_value_closer)
        stray = _any_of(self._closer, self._stray_value_closer(tags), empty_block)
        half_tag = _any_of(rf"(?:{self._syntax.tag})[^>\n]{{0,600}}?", r"<(?:/[^<>\s]{0,40})?")
        return {
            Token.OPEN_CALL: padding + start,
            Token.OPEN_FIRST_CALL: GAP + start,
            Token.OPEN_BARE_CALL: calls.bare_start,
            Token.CLOSE_CALL: calls.end,
            Token.NEXT_BARE_CALL: calls.bare_start and _ahead(calls.bare_start),
            Token.NEXT_CALL: _ahead(rf"\n{{0,2}}{self._opener}"),
            Token.END_OF_BLOCK: calls.block_end and _ahead(calls.block_end),
            Token.QUOTED_OPENER: _ahead(self._opener),
            Token.MISSING_CLOSER: (r"\n?" if tags else r"\}{0,2}\n?") + _ahead(self._last_closers),
            Token.STRAY_TAG: padding + stray,
            Token.TRAILING_TAG: f"{padding}{orphan}(?=(?:{GAP}{orphan}){{1,4}}{GAP}{self._end_of_output})",
            Token.FOREIGN_TAG: _FOREIGN_CLOSER,
            Token.STRAY_CLOSER: _any_of(own_value_closer, _FOREIGN_CLOSER, _CLOSER_NAMED_FOR_KEY),
            # After a brace, it is the end of a whole object whose last string holds a `<`.
            Token.HALF_TAG: rf"{half_tag}(?<!\}}){self._end_of_output}",
            # A call that began in the reasoning may have the reasoning's end inside it.
            Token.FILLER: _any_of(calls.filler, rf"```[a-zA-Z]{{0,12}}|json(?={GAP}\{{)", self._reasoning_end),
            Token.JUNK: r"\w[^<\[{}\"'`,\n]{0,64}|[^\s,{}]",
        }

    def _stray_value_closer(self, tags: ParameterSyntax | None) -> str:
        if tags is None:
            return ""
        # A plain tag from which the line goes on may be XML that the answer speaks of.
        markup = _any_of(tags.end, self._closer, self._opener, self._end_of_output)
        return tags.marked_end or rf"(?:{tags.end})(?=\n|{GAP}{markup})"

    def _parameters(self, calls: CallSyntax, tags: ParameterSyntax) -> dict[Token, str]:
        start = _any_of(tags.start, tags.marked_start)
        end = _any_of(tags.end)
        odd_closer = rf"(?:{_FOREIGN_CLOSER}|{_CLOSER_NAMED_FOR_KEY})"
        beyond = _any_of(calls.block_end, self._opener, self._end_of_output)
        # A call's end can also stand in a sentence inside a value.
        call_end = rf"{_any_of(calls.end)}(?:{GAP}{beyond}|\n)" if calls.block_end else calls.end
        any_opener = f"(?!</)(?:{self._syntax.tag})"
        after_marked = _any_of(any_opener, calls.end, calls.block_end, self._end_of_output)
        before_tag = _ahead(f"{GAP}(?:<|{self._end_of_output})")
        after_plain = f"(?:{GAP}{_any_of(tags.self_closing)}){{0,4}}{GAP}{_any_of(start, call_end, beyond)}"
        return {
            # Text after the tag would be its value, and the slash a slip.
            Token.SELF_CLOSING: tags.self_closing and rf"\n?(?:{tags.self_closing}){before_tag}",
            Token.OPEN_MARKED: tags.marked_start,
            Token.CLOSE_MARKED: tags.marked_end,
            Token.FOREIGN_CLOSER: odd_closer + _ahead(f"(?:{GAP}{_FOREIGN_CLOSER}){{0,3}}{GAP}{after_marked}"),
            Token.OPEN_PLAIN: tags.start,
            Token.CLOSE_PLAIN: f"(?:{end}|{tags.padding}{odd_closer})"
            + _ahead(f"(?:{GAP}(?!{end}){_FOREIGN_CLOSER}){{0,2}}{after_plain}"),
            # Only a closer that has a line of its own can be told from the end of the value.
            Token.DOUBLED_CLOSER: tags.padding and rf"(?=\n){end}{end}" + _ahead(after_plain),
            Token.OPEN_KEYED: r"<(?P<guess>)(?P<key>[\w-]{1,64})>\n?",
            Token.CLOSE_KEYED: rf"\n?{odd_closer}" + before_tag,
            Token.NEXT_PLAIN: rf"\n?{_any_of(tags.start)}",
            Token.LAST_CLOSER: end + _ahead(f"{GAP}(?:{self._last_closers}|{start})"),
            Token.CLOSE_ELEMENT: end,
            # Only the tool's keys tell this from the next parameter.
            Token.OPEN_ELEMENT: _NEVER,
            Token.OPEN_EXAMPLE: self._opener + _ahead(GAP + start),
            Token.CLOSE_EXAMPLE: f"{self._closer}(?:{GAP}{self._closer})?",
        }

    def _objects(self, calls: CallSyntax) -> dict[Token, str]:
        raw_quote = re.escape(calls.raw_quote)
        raw_key = raw_quote and rf"{raw_quote}(?P<key>[^<\n]{KEY_LENGTH}){raw_quote}"
        single_quoted_key = rf"'(?P<key>[^'\n]{KEY_LENGTH})'"
        key = f"(?P<label>{_any_of(_QUOTED_KEY, raw_key, single_quoted_key, _BARE_KEY)}){GAP}:{GAP}"
        # Models forget to escape quotes, so a quote ends the string only where the object could go on from it.
        after_string = _any_of(
            rf",?{GAP}(?:\}}|{_QUOTED_KEY}{GAP}:|{self._closer}|{self._end_of_output}|(?<=\s{{64}}))",
            rf",{GAP}(?:\w{{1,64}}|'\w{{1,64}}'):",
        )
        surrogate_pair = rf"\\u[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}}"
        return {
            Token.OPEN_OBJECT: r"\{",
            Token.CLOSE_OBJECT: r"\}",
            Token.REOPEN_OBJECT: f",(?={GAP}{_QUOTED_KEY}{GAP}:)",
            Token.RAW_MEMBER: raw_quote and key + raw_quote,
            Token.STRING_MEMBER: key + '"',
            Token.LITERAL_MEMBER: key + "(?=.)",
            Token.CLOSE_STRING: f'"(?={GAP}{after_string})',
            Token.ESCAPE: rf"\\[\"'\\/bfnrt]|{surrogate_pair}|\\u(?![dD][89a-fA-F]){_HEX}{{4}}",
            Token.QUOTE: "[\"']",
            Token.RAW_QUOTE: raw_quote,
            Token.BRACKET: r"[\[\]{]",
            Token.COMMA: ",",
        }


def _any_of(*patterns: str) -> str:
    return f"(?:{'|'.join(filter(None, patterns)) or _NEVER})"


def _ahead(pattern: str) -> str:
    return f"(?=(?P<ahead>{pattern}))"
