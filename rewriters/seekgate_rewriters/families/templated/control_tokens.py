"""Keeps a request's text from becoming control tokens when a template renders it."""

import re
from itertools import groupby
from operator import itemgetter
from typing import Any

from seekgate_rewriters.types.marker import Marker, split_markers


class ControlTokens:
    """Tells the control tokens that a template wrote from those that a request spelled.

    A template returns one string. So before rendering, each token that the request spells is wrapped in a random
    tag, which leaves it visible to a template that looks for `</think>`; afterwards, a wrapped token is text.
    """

    def __init__(self, tokens: list[str]) -> None:
        self._token = re.compile(f"({_any_of(sorted(tokens)) if tokens else '(?!)'})")
        self._starts = {token[:end] for token in tokens for end in range(1, len(token))}
        self._first_character = re.compile(f"[{re.escape(''.join({token[0] for token in tokens}) or ' ')}]")
        self._longest = max(map(len, tokens), default=0)

    def guard(self, value: Any, tag: str) -> Any:
        if isinstance(value, dict):
            return {self.guard(key, tag): self.guard(item, tag) for key, item in value.items()}
        if isinstance(value, list):
            return [self.guard(item, tag) for item in value]
        if not isinstance(value, str):
            return value
        text = self._token.sub(lambda token: f"{tag}1{token[0]}{tag}2" if token[0].strip() else token[0], value)
        # The start of a token could be completed by whatever the template puts next.
        body = text.rstrip()
        firsts = self._first_character.finditer(body, max(len(body) - self._longest, 0))
        if any(body[first.start() :] in self._starts for first in firsts):
            return f"{body}{tag}3{text[len(body) :]}"
        return text

    def split(self, prompt: str, tag: str) -> list[str]:
        pieces = split_markers(self._token, prompt)
        around = zip(["", *pieces], pieces, [*pieces[1:], ""], strict=False)
        tags = re.compile(rf"{tag}\d")
        return [
            piece
            if type(piece) is Marker and not (before.endswith(f"{tag}1") and after.startswith(f"{tag}2"))
            else tags.sub("", "".join(piece))
            for before, piece, after in around
        ]


def _any_of(words: list[str]) -> str:
    """A pattern for the longest of these sorted words. As a tree, it does not try a thousand of them at every `<`."""
    branches = [
        re.escape(first) + _any_of([word[1:] for word in group])
        for first, group in groupby(filter(None, words), itemgetter(0))
    ]
    return f"(?:{'|'.join(branches)}){'?' * ('' in words)}" if branches else ""
