"""Pieces to token ids. The only module that knows the tokenizer library."""

import os
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import fastokens
import numpy
from numpy.typing import NDArray

from seekgate_rewriters.errors import SetupError
from seekgate_rewriters.types.marker import Marker

# Its helper threads spin between calls and hold tables of their own, which costs more than they gain on one message.
os.environ.setdefault("FASTOKENS_BPE_THREADS", "1")

_ID = numpy.dtype("<u4")
Ids = NDArray[numpy.uint32]


class Tokenizer:
    def __init__(self, file: Path) -> None:
        try:
            self._tokenizer = fastokens.Tokenizer.from_file(str(file))
        except (ValueError, OSError) as error:
            raise SetupError(f"cannot read the tokenizer {file}: {error}") from None
        added = self._tokenizer.added_tokens()
        self.control_ids: dict[str, int] = {token["content"]: token["id"] for token in added}
        self._packed_ids = {text: numpy.array(id, _ID).tobytes() for text, id in self.control_ids.items()}
        # Only special tokens can be kept out of text, and DeepSeek does not flag its role and think markers so.
        self._tokenizer.add_tokens([SimpleNamespace(**token | {"special": True}) for token in added])
        # The library builds its tables at first use, which should not be a user's request.
        self.encode(["warm up"])

    def encode(self, pieces: Iterable[str]) -> Ids:
        return self.encode_each([pieces])[0]

    def encode_each(self, groups: Iterable[Iterable[str]]) -> list[Ids]:
        """Text is joined up to each marker, which is where the tokenizer itself would split it."""
        texts: list[str] = []
        markers: list[bytes] = []
        ends = [0]
        for pieces in groups:
            text = ""
            for piece in pieces:
                if type(piece) is Marker and piece in self._packed_ids:
                    texts.append(text)
                    markers.append(self._packed_ids[piece])
                    text = ""
                else:
                    text += piece
            texts.append(text)
            markers.append(b"")
            ends.append(len(texts))
        # This call makes no Python object for an id, and releases the interpreter's lock.
        ids, offsets = self._tokenizer.encode_batch_flat(texts, split_special_tokens=True)
        bounds, view = memoryview(offsets).cast("Q"), memoryview(ids).cast("I")
        runs: list[memoryview | bytes] = [b""] * (2 * len(texts))
        runs[::2], runs[1::2] = [view[start:end] for start, end in pairwise(bounds)], markers
        return [numpy.frombuffer(b"".join(runs[2 * start : 2 * end]), _ID) for start, end in pairwise(ends)]

    def encode_output(self, output: str) -> Ids:
        """The tokens in which a model would write `output`. Here a spelled marker is its token."""
        return numpy.frombuffer(self._tokenizer.encode_batch_flat([output])[0], _ID)

    def decode(self, ids: list[int]) -> str:
        return str(self._tokenizer.decode(ids))
