"""What passes between a generation and an engine, in no engine's terms."""

from typing import Any

import msgspec

from seekgate_rewriters.types.constraint import Constraint
from seekgate_rewriters.types.conversation import Image
from seekgate_rewriters.types.events import Logprob


class TokenChunk(msgspec.Struct, frozen=True, gc=False):
    """A run of token ids, kept as ready JSON so that a long prompt is joined and not encoded again."""

    json: bytes
    """The ids, each with a comma after it."""
    length: int


class Prompt:
    """The token ids of one engine request, and the images that go with them."""

    def __init__(self, chunks: list[TokenChunk], images: tuple[Image, ...] = ()) -> None:
        self.chunks = chunks
        self.images = images
        self.length = sum([chunk.length for chunk in chunks])
        """In positions of the context, so with each image expanded."""
        for image in images:
            self.length += image.tokens - 1

    def json(self) -> bytes:
        """The ids as the inside of a JSON array."""
        return b"".join([chunk.json for chunk in self.chunks]).removesuffix(b",")


class EngineRequest(msgspec.Struct, frozen=True):
    """One request for a completion."""

    prompt: Prompt
    max_tokens: int
    options: dict[str, Any] = {}
    """Sampling and scheduling fields, under vLLM's names. `logprobs` is the number of alternatives."""
    stop: str | None = None
    """The engine may stop here, to save work."""
    stop_token_id: int | None = None
    """The same for a route that does not detokenize, if `stop` is one token."""
    constraint: Constraint | None = None
    constraint_is_optional: bool = False
    """The proxy checks the result itself, so an engine that cannot enforce the constraint runs without it."""
    may_be_halted: bool = False
    """The proxy may close the request before its last usage, so an engine that can should send usage early."""


class EngineOutput(msgspec.Struct, gc=False):
    """What the engine wrote since the last output: text, or ids on a route that does not detokenize."""

    text: str = ""
    ids: list[int] | None = None
    """Without the end token or stop token that ended the output, which has no text on the other routes either."""
    logprobs: list[Logprob] | None = None
    """With ids, one for each."""


class EngineEnd(msgspec.Struct, frozen=True):
    """How an engine request ended. A count is None if the engine did not give it."""

    cut_short: bool = False
    """A token limit ended it, not the model."""
    output_tokens: int | None = None
    """With the end token or stop token."""
    cached_tokens: int | None = None
    input_tokens: int | None = None
    early_cached_tokens: int | None = None
    """The cached count if it came with the first event, so that it is known however early the request is closed."""
