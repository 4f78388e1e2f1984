"""Spells the answer so far as the model was trained to see it, for the next segment to continue."""

import re
from collections.abc import Sequence

from seekgate_rewriters import jsontext
from seekgate_rewriters.constraints.markup import TaggedArguments
from seekgate_rewriters.families.dialect import OutputDialect
from seekgate_rewriters.generation.segment import CallRecord, Segment
from seekgate_rewriters.generation.step import Tail
from seekgate_rewriters.parsing.parser import Start
from seekgate_rewriters.prompt.plan import Plan
from seekgate_rewriters.prompt.tokenizer import Tokenizer
from seekgate_rewriters.types.marker import split_markers


class AnswerSoFar:
    """What earlier segments sent to the client. Its methods give pieces of the next prompt's tail."""

    def __init__(self, plan: Plan, segments: Sequence[Segment]) -> None:
        self._plan = plan
        self._dialect = plan.dialect
        self._reasoning = "".join([segment.reasoning for segment in segments])
        self._text = "".join([segment.text for segment in segments])
        self.calls = [call for segment in segments for call in segment.calls]
        self.start: Start = "mid_answer" if self._text or plan.start == "mid_answer" else "content"
        """Where a parser stands after `through_text`."""

    def through_text(self) -> list[str]:
        """With the reasoning closed, and any text left open."""
        dialect = self._dialect
        pieces = [*self._plan.opening]
        if self._plan.start == "reasoning":
            pieces += [self._reasoning, *dialect.close_reasoning()]
        elif self._reasoning:
            pieces += [*dialect.open_reasoning(), self._reasoning, *dialect.close_reasoning()]
        if self._text and self._plan.start != "mid_answer":
            pieces += dialect.open_answer()
        return [*pieces, self._text] if self._text else pieces

    def open_calls(self) -> list[str]:
        """What leads from `through_text` to the first call."""
        closing = self._dialect.close_answer() if self.start == "mid_answer" else []
        return closing + self._dialect.open_calls()

    def through_calls(self) -> list[str]:
        """Up to the end of the last call, or to where the first would begin."""
        dialect = self._dialect
        pieces = self.through_text() + self.open_calls()
        for index, call in enumerate(self.calls):
            if index:
                pieces += dialect.between_calls()
            name = self._plan.renderer.qualify(call.start.namespace, call.start.name)
            pieces += dialect.open_call(name, self._plan.call_count + index)
            pieces += _spell_arguments(dialect, call)
            pieces += dialect.close_call()
        return pieces

    def before_next_call(self) -> list[str]:
        """Up to where `open_call` follows."""
        return self.through_calls() + (self._dialect.between_calls() if self.calls else [])

    def open_next_call(self, name: str | None) -> list[str]:
        return self._dialect.open_call(name, self._plan.call_count + len(self.calls))


def _spell_arguments(dialect: OutputDialect, call: CallRecord) -> list[str]:
    is_free_text = call.start.kind == "custom"
    markup = dialect.arguments
    if not isinstance(markup, TaggedArguments):
        return [jsontext.dumps({"input": call.arguments}) if is_free_text else call.arguments]
    arguments = {"input": call.arguments} if is_free_text else jsontext.read_object(call.arguments) or {}
    markers = re.compile(f"({'|'.join(map(re.escape, dialect.preserved_tokens))})")
    pieces: list[str] = []
    for key, value in arguments.items():
        is_string = isinstance(value, str)
        opener = markup.string_opener if is_string else markup.json_opener
        before_key, _, after_key = opener.partition("{key}")
        if pieces:
            pieces.append(markup.separator)
        pieces += [*split_markers(markers, before_key), key, *split_markers(markers, after_key)]
        pieces.append(value if is_string else jsontext.dumps(value))
        pieces += split_markers(markers, markup.closer if is_string else markup.json_closer)
    return pieces


def with_own_tokens(pieces: list[str], earlier: Sequence[Segment], tokenizer: Tokenizer) -> Tail:
    """`pieces`, with the model's own ids for as far as it wrote the same text.

    Encoding that text again could give other tokens than the model chose and the engine has cached.
    """
    text = "".join(pieces)
    for segment in reversed(earlier):
        prefix = "".join(segment.step.pieces)
        if segment.ids and text.startswith(prefix):
            own_ids = _ids_that_begin(text[len(prefix) :], segment.ids, tokenizer)
            if own_ids:
                own_text = b"".join(map(tokenizer.token_bytes, own_ids)).decode()
                return [*segment.step.tail, own_ids, *_skip(pieces, len(prefix) + len(own_text))]
    return pieces


def _ids_that_begin(text: str, ids: Sequence[int], tokenizer: Tokenizer) -> list[int]:
    """The longest start of `ids` that spells whole characters from the start of `text`."""
    wanted = text.encode()
    position = 0
    count = 0
    for index, token in enumerate(map(tokenizer.token_bytes, ids)):
        if not wanted.startswith(token, position):
            break
        position += len(token)
        if position == len(wanted) or not _continues_character(wanted[position]):
            count = index + 1
    return list(ids[:count])


def _continues_character(byte: int) -> bool:
    return 0x80 <= byte < 0xC0


def _skip(pieces: list[str], length: int) -> list[str]:
    """The pieces after the first `length` characters."""
    for index, piece in enumerate(pieces):
        if length == 0:
            return pieces[index:]
        if length < len(piece):
            return [piece[length:], *pieces[index + 1 :]]
        length -= len(piece)
    return []
