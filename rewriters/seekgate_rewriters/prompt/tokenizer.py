"""Pieces to token ids, and ids to text. The only module that knows the tokenizer library."""

import os
import re
from array import array
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import fastokens
from msgspec.structs import replace

from seekgate_rewriters.errors import SetupError
from seekgate_rewriters.families.added_tokens import AddedToken, find_control_tokens, read_added_tokens
from seekgate_rewriters.families.profiles import TIKTOKEN_PATTERNS
from seekgate_rewriters.types.marker import ControlVocabulary, Marker

# Its helper threads spin between calls and hold tables of their own, which costs more than they gain on one message.
os.environ.setdefault("FASTOKENS_BPE_THREADS", "1")

# Unicode's White_Space, which tokens with `lstrip` or `rstrip` swallow. Python's own set has four more characters.
_WHITESPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_REMEMBERED_TOKENS = 16384
_ID_BYTES = 4
_REPLACEMENT = "\N{REPLACEMENT CHARACTER}"

# A byte-level vocabulary spells each printable byte as itself, and the other bytes from U+0100 on.
_PRINTABLE_BYTES = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_OTHER_BYTES = sorted(set(range(0x100)).difference(_PRINTABLE_BYTES))
_BYTE_OF_CHARACTER = dict(enumerate(_OTHER_BYTES, 0x100))
# Other vocabularies have a token of this form for each byte.
_BYTE_TOKEN = re.compile("<0x([0-9A-F]{2})>")


class Tokenizer:
    """A checkpoint's tokenizer, in which only a `Marker` becomes a control token.

    `file` is a tokenizer.json or a tiktoken.model. By default, every added token but whitespace is a control token.
    """

    def __init__(self, file: Path, control: ControlVocabulary | None = None) -> None:
        added = read_added_tokens(file)
        _check_strips(file, added)
        self._control = control or find_control_tokens(added)
        self.control_ids = {token.content: token.id for token in added if token.content in self._control.tokens}
        self._packed_ids = {text: array("I", [id]).tobytes() for text, id in self.control_ids.items()}
        self._library = _load(file, added)
        # Only special tokens can be kept out of text, and many role and think markers are not flagged so.
        self._library.add_tokens([replace(token, special=token.content in self.control_ids) for token in added])
        if moved := [token for token in added if self._library.token_to_id(token.content) != token.id]:
            raise SetupError(f"the tokenizer {file} and its config disagree about the id of {moved[0].content}")
        self.token_bytes = lru_cache(_REMEMBERED_TOKENS)(self._find_bytes)
        """The bytes that an id adds to the text, which may be part of a character. Empty for an unknown id."""
        # The library builds its tables at first use, which should not be a user's request.
        self.encode(["warm up"])

    def encode(self, pieces: Iterable[str]) -> array[int]:
        return array("I", self.encode_packed([pieces])[0])

    def encode_packed(self, groups: Iterable[Iterable[str]]) -> list[bytes]:
        """The ids of each group of pieces, four bytes to an id. No Python object is made for an id."""
        texts: list[str] = []
        markers_of_groups = []
        for pieces in groups:
            group_texts, markers = self._split_at_markers(pieces)
            texts += group_texts
            markers_of_groups.append(markers)
        # One call for all the text, during which other threads run.
        packed, offsets = self._library.encode_batch_flat(texts, split_special_tokens=True)
        bounds = pairwise(memoryview(offsets).cast("Q"))
        encoded_texts = (packed[start * _ID_BYTES : end * _ID_BYTES] for start, end in bounds)
        encoded_groups = []
        for markers in markers_of_groups:
            runs = [next(encoded_texts)]
            for marker in markers:
                runs += (self._packed_ids[marker], next(encoded_texts))
            encoded_groups.append(b"".join(runs))
        return encoded_groups

    def encode_output(self, output: str) -> array[int]:
        """The tokens in which a model would write `output`. Here a spelled marker is its token."""
        packed, _ = self._library.encode_batch_flat([output])
        return array("I", packed)

    def decode(self, ids: list[int]) -> str:
        return str(self._library.decode(ids))

    def _split_at_markers(self, pieces: Iterable[str]) -> tuple[list[str], list[str]]:
        """The texts, and the markers between them. The library would split the whole prompt at the same places."""
        texts: list[str] = []
        markers: list[str] = []
        text = ""
        for piece in pieces:
            # A marker that this tokenizer lacks is ordinary text to its model.
            if type(piece) is Marker and piece in self._packed_ids:
                texts.append(text)
                markers.append(piece)
                text = ""
            else:
                text += piece
        texts.append(text)
        if self._control.strip_before or self._control.strip_after:
            for at, marker in enumerate(markers):
                if marker in self._control.strip_before:
                    texts[at] = texts[at].rstrip(_WHITESPACE)
                if marker in self._control.strip_after:
                    texts[at + 1] = texts[at + 1].lstrip(_WHITESPACE)
        return texts, markers

    def _find_bytes(self, id: int) -> bytes:
        alone = self.decode([id])
        token = self._library.id_to_token(id) or ""
        is_whole_characters = _REPLACEMENT not in alone or _REPLACEMENT in token
        if is_whole_characters:
            # Some decoders drop a space at the start of the text, so the token is decoded after itself.
            return self.decode([id, id]).removeprefix(alone).encode()
        if byte := _BYTE_TOKEN.fullmatch(token):
            return bytes.fromhex(byte[1])
        return token.translate(_BYTE_OF_CHARACTER).encode("latin-1")


def _check_strips(file: Path, added: list[AddedToken]) -> None:
    """Where one token would swallow another's whitespace, transformers keeps both, and this library does not."""
    stripping = [token.content for token in added if token.lstrip or token.rstrip]
    if stripping and any(token.content != token.content.strip(_WHITESPACE) for token in added):
        raise SetupError(
            f"the tokenizer {file} has added tokens of whitespace, and {stripping[0]!r} swallows whitespace, "
            "so seekgate cannot give its ids"
        )


def _load(file: Path, added: list[AddedToken]) -> fastokens.Tokenizer:
    try:
        if file.suffix == ".json":
            library = fastokens.Tokenizer.from_file(str(file))
        else:
            ids = {token.content: token.id for token in added}
            library = fastokens.Tokenizer.from_tiktoken(str(file), _tiktoken_pattern(ids), ids)
    except (ValueError, OSError) as error:
        raise SetupError(f"cannot read the tokenizer {file}: {error}") from None
    # Quantizing scripts leave these in the file. transformers ignores them too.
    library.no_truncation()
    library.no_padding()
    return library


def _tiktoken_pattern(added_tokens: Iterable[str]) -> str:
    for token in added_tokens:
        if token in TIKTOKEN_PATTERNS:
            return TIKTOKEN_PATTERNS[token]
    raise ValueError("only Kimi's tiktoken file is known, with its tokenizer_config.json; use a tokenizer.json")
