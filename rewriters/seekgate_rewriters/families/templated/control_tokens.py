"""Keeps a request's text from becoming control tokens, whatever a template does to it.

A template returns one string, in which its own tokens must be told from those that the request spelled. So before
rendering, a break is put after every character of the request that could start a token. No trimming, replacing,
splitting or joining can then make a token out of it. The breaks are taken out once the tokens have been found.

transformers' `sanitize_control_tokens` marks only whole tokens, and works only when transformers tokenizes.
"""

import re
from collections.abc import Collection, Iterable
from itertools import groupby
from operator import itemgetter
from typing import Any

from seekgate_rewriters.types.marker import Marker

# These characters pass unchanged through JSON, Python's `repr` and changes of case.
_ESCAPE = "^"
_BREAK = _ESCAPE + "`"
_NO_BREAK = f"(?!{re.escape(_BREAK)})"
_PUNCTUATION = re.compile(rf"[^\w\s{re.escape(_BREAK)}]")
_TRACER_END = _ESCAPE + "!"
_TRACER = re.compile(rf"{re.escape(_ESCAPE)}(\d+){re.escape(_TRACER_END)}")
_NO_MATCH = "(?!)"


class ControlTokens:
    """Guards text on its way into a template, and finds the template's own tokens in what comes out."""

    def __init__(self, tokens: Collection[str], literals: Collection[str]) -> None:
        """`literals` are the strings in the template's source."""
        first_punctuation = {token: found[0] for token in tokens if (found := _PUNCTUATION.search(token))}
        self._token = re.compile(f"({_any_of(first_punctuation)}){_NO_BREAK}")
        # A break holds the escape, so that must be guarded first.
        self._breaks_after = [_ESCAPE, *sorted(set(first_punctuation.values()))]
        fragments = [text for literal in literals for text in self._token.split(literal)[::2]]
        self._completion = re.compile(rf"\s*{_any_of(_completions(first_punctuation, fragments))}")

    def guard(self, text: str) -> str:
        for character in self._breaks_after:
            if character in text:
                text = text.replace(character, character + _BREAK)
        if completion := self._completion.match(text):
            return completion[0] + _BREAK + text[completion.end() :]
        return text

    def guard_json(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.guard(value)
        if isinstance(value, dict):
            return {self.guard(key): self.guard_json(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.guard_json(item) for item in value]
        return value

    def guard_pieces(self, pieces: Iterable[str]) -> str:
        return "".join([piece if type(piece) is Marker else self.guard(piece) for piece in pieces])

    def split(self, rendered: str) -> list[str]:
        """The pieces of what a template wrote."""
        parts = self._token.split(rendered)
        return [Marker(part) if at % 2 else part.replace(_BREAK, "") for at, part in enumerate(parts) if part]

    def cut_before(self, token: str, rendered: str) -> list[str]:
        first, *others = re.split(f"{re.escape(token)}{_NO_BREAK}", rendered)
        return [first, *(token + other for other in others)]

    def first_token(self, rendered: str) -> str | None:
        found = self._token.search(rendered)
        return found[0] if found else None

    def from_last_token(self, rendered: str) -> str:
        """The end of `rendered`, from its last token on. With no token, all of it."""
        starts = [found.start() for found in self._token.finditer(rendered)]
        return rendered[starts[-1] :] if starts else rendered


def tracer(number: int) -> str:
    """A string that no guarded text holds, to learn whether a template printed what it was put in."""
    return f"{_ESCAPE}{number}{_TRACER_END}"


def find_tracers(rendered: str) -> set[int]:
    return {int(number) for number in _TRACER.findall(rendered)}


def _completions(tokens: Iterable[str], fragments: list[str]) -> set[str]:
    """The texts that would complete a token which the template begins, as Qwen3-Coder's `'<' ~ key ~ '>'` does."""
    last_characters = {fragment[-1] for fragment in fragments if fragment}
    starts = {token[:end] for token in tokens for end in range(1, len(token)) if token[end - 1] in last_characters}
    written_starts = {start for start in starts if any(fragment.endswith(start) for fragment in fragments)}
    rests = {token.removeprefix(start) for start in written_starts for token in tokens if token.startswith(start)}
    ends = {rest[at:] for rest in rests for at in range(1, len(rest)) if _PUNCTUATION.match(rest, at)}
    written_ends = {end for end in ends if any(fragment.startswith(end) for fragment in fragments)}
    middles = {rest.removesuffix(end) for rest in rests for end in written_ends}
    return (rests | middles) - {""}


def _any_of(words: Iterable[str]) -> str:
    """A pattern for the longest of these words. As a tree, it does not try a thousand of them at every `<`."""
    return _tree(sorted(words)) or _NO_MATCH


def _tree(sorted_words: list[str]) -> str:
    branches: list[str] = [
        re.escape(first) + _tree([word[1:] for word in group])
        for first, group in groupby(filter(None, sorted_words), itemgetter(0))
    ]
    if not branches:
        return ""
    may_end_here = "" in sorted_words
    if len(branches) == 1 and not may_end_here:
        return branches[0]
    return f"(?:{'|'.join(branches)})" + ("?" if may_end_here else "")
