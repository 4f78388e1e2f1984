"""Pieces to token ids. The only module that knows the tokenizer library."""

from collections.abc import Iterable
from pathlib import Path

from fastokens._native import Tokenizer

from seekgate_rewriters.errors import SetupError
from seekgate_rewriters.markers import Marker


class Vocabulary:
    def __init__(self, file: Path) -> None:
        try:
            self._tokenizer = Tokenizer.from_file(str(file))
        except (ValueError, OSError) as error:
            raise SetupError(f"cannot read the tokenizer {file}: {error}") from None
        self.control_ids: dict[str, int] = {token["content"]: token["id"] for token in self._tokenizer.added_tokens()}
        # The library builds its tables at first use, which should not be a user's request.
        self.encode(["warm up"])

    def encode(self, pieces: Iterable[str]) -> list[int]:
        """Text is joined up to each marker, which is where the tokenizer itself would split it."""
        # Unlike encode_segments, encode_ordinary releases the interpreter's lock.
        encode_text = self._tokenizer.encode_ordinary
        ids: list[int] = []
        text: list[str] = []
        for piece in pieces:
            if type(piece) is Marker and piece in self.control_ids:
                if text:
                    ids += encode_text("".join(text)).ids
                    text.clear()
                ids.append(self.control_ids[piece])
            elif piece:
                text.append(piece)
        if text:
            ids += encode_text("".join(text)).ids
        return ids

    def encode_output(self, output: str) -> list[int]:
        """The tokens in which a model would write `output`. Here a spelled marker is its token."""
        return self._tokenizer.encode(output).ids if output else []

    def decode(self, ids: list[int]) -> str:
        return str(self._tokenizer.decode(ids))
