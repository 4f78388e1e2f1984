"""One request as the page shows it. Decoding a long prompt takes a while, so this runs in a thread."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from typing import Any, Literal

import msgspec
from msgspec.structs import asdict

from seekgate.inspector.history import Content, Entry
from seekgate_rewriters import Tokenizer
from seekgate_rewriters.types.engine import Prompt, TokenChunk

# How many tokens of two prompts are compared before and after their first difference.
_TOKENS_BEFORE = 80
_TOKENS_AFTER = 240
# A run of blanks and a punctuation mark count as words too.
_CONTEXT_WORDS = 20
_WORDS_TO_REJOIN = 6
# Decoding holds the interpreter's lock, so a long text is decoded in parts of this many tokens.
_TOKENS_AT_ONCE = 4096
_WORDS = re.compile(r"\w+|\s+|.")

Change = Literal["removed", "added"]


class Piece(msgspec.Struct, frozen=True, omit_defaults=True):
    """A run of text, or one control token."""

    text: str
    is_marker: bool = False
    change: Change | None = None


def brief_body(entry: Entry) -> dict[str, Any]:
    return {"number": entry.number, "summary": entry.summary}


def details_body(entry: Entry, previous: Entry | None) -> dict[str, Any]:
    details = brief_body(entry) | {"error_message": entry.error_message, "previous": previous and previous.number}
    content = entry.content
    if content is None:
        return details
    decoder = _Decoder(content.tokenizer)
    details["prompt"] = [{"tokens": chunk.length, "pieces": decoder.pieces(_ids([chunk]))} for chunk in content.prompt]
    details["exchanges"] = [
        asdict(exchange) | {"ending": decoder.pieces(_ids(exchange.ending)), "output": decoder.mark(exchange.output)}
        for exchange in content.exchanges
    ]
    details["answers"] = content.answers
    if entry.summary.prefix_break and previous and previous.content:
        details["difference"] = _difference(previous.content, content, decoder)
    return details


class _Decoder:
    """Turns ids into pieces. Only a control token's own id is a marker, so text that spells one stays text."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._markers = {token: text for text, token in tokenizer.control_ids.items()}

    def pieces(self, ids: list[int]) -> list[Piece]:
        pieces = []
        for are_markers, run in groupby(ids, self._markers.__contains__):
            if are_markers:
                pieces += [Piece(self._markers[token], is_marker=True) for token in run]
            else:
                pieces.append(Piece("".join(self._decode_in_parts(list(run)))))
        return pieces

    def mark(self, output: str) -> list[Piece]:
        """Most engines return text, in which a marker is known only by its spelling."""
        spelled = sorted((text for text in self._markers.values() if text in output), key=len, reverse=True)
        if not spelled:
            return [Piece(output)]
        parts = re.split(f"({'|'.join(map(re.escape, spelled))})", output)
        return [Piece(part, is_marker=part in spelled) for part in parts if part]

    def _decode_in_parts(self, ids: list[int]) -> Iterator[str]:
        start = 0
        while start < len(ids):
            # A part must not end inside a character, which has at most four bytes.
            for end in range(start + _TOKENS_AT_ONCE, start + _TOKENS_AT_ONCE + 4):
                text = self._tokenizer.decode(ids[start:end])
                if not text.endswith("\N{REPLACEMENT CHARACTER}"):
                    break
            yield text
            start = end


def _ids(chunks: list[TokenChunk]) -> list[int]:
    return msgspec.json.decode(b"[%b]" % Prompt(chunks).json(), type=list[int])


def _difference(previous: Content, current: Content, decoder: _Decoder) -> dict[str, Any]:
    """The first place where two prompts differ: the words that were removed and added, and a few on each side."""
    old_ids = _ids(previous.prompt)
    new_ids = _ids(current.prompt)
    position = shared_length(old_ids, new_ids)
    window = slice(max(position - _TOKENS_BEFORE, 0), position + _TOKENS_AFTER)
    old = _words(decoder.pieces(old_ids[window]))
    new = _words(decoder.pieces(new_ids[window]))
    start = shared_length(old, new)
    before = new[:start][-_CONTEXT_WORDS:]
    del old[:start]
    del new[:start]
    matches = SequenceMatcher(a=old, b=new, autojunk=False).get_matching_blocks()
    # The last match is empty, and stands at the end of both texts.
    rejoined = next((match for match in matches if match.size >= _WORDS_TO_REJOIN), matches[-1])
    after = new[rejoined.b :][: min(rejoined.size, _CONTEXT_WORDS)]
    changes = _changed(old[: rejoined.a], "removed") + _changed(new[: rejoined.b], "added")
    return {"position": position, "pieces": before + changes + after}


def shared_length(one: Sequence[object], other: Sequence[object]) -> int:
    """How many items two sequences start with in common."""
    differing = (at for at, (mine, theirs) in enumerate(zip(one, other, strict=False)) if mine != theirs)
    return next(differing, min(len(one), len(other)))


def _words(pieces: list[Piece]) -> list[Piece]:
    words: list[Piece] = []
    for piece in pieces:
        words += [piece] if piece.is_marker else map(Piece, _WORDS.findall(piece.text))
    return words


def _changed(words: list[Piece], change: Change) -> list[Piece]:
    return [Piece(word.text, word.is_marker, change) for word in words]
