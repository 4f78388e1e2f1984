"""What every route of an engine has to say."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec

from seekgate.transport.connection import Buffers
from seekgate_rewriters import Tokenizer
from seekgate_rewriters.types.constraint import Constraint
from seekgate_rewriters.types.engine import EngineOutput, EngineRequest

Fields = dict[str, Any]
TokenId = Annotated[int, msgspec.Meta(ge=0, lt=2**32)]


@dataclass(frozen=True, kw_only=True)
class Target:
    """The model that a route's requests are for."""

    name: str
    """As a request's `model` field spells it."""
    adapter: str | None
    tokenizer: Tokenizer
    markers: list[str]
    """The tokens that must survive when the engine decodes the output."""


class FailureEventError(Exception):
    """The event reports a failure. `details` is the part that describes it, if that is not all of it."""

    def __init__(self, details: Fields | None = None) -> None:
        self.details = details


class _PromptDetails(msgspec.Struct):
    cached_tokens: int | None = None


class EngineUsage(msgspec.Struct):
    """Token counts in OpenAI's shape."""

    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _PromptDetails | None = None


class EventDecoder(ABC):
    """Reads the events of one response, and keeps what they have said about its end. It does no I/O."""

    def __init__(self, request: EngineRequest, target: Target) -> None:
        self.finish_reason: str | None = None
        self.input_tokens: int | None = None
        self.output_tokens: int | None = None
        self.cached_tokens: int | None = None
        self.early_cached_tokens: int | None = None
        self._alternatives: int | None = request.options.get("logprobs")
        self._tokenizer = target.tokenizer

    @abstractmethod
    def decode(self, payload: bytes) -> EngineOutput:
        """Raises `FailureEventError`, or msgspec's error for a payload that is no event of this route."""

    def _count(self, usage: EngineUsage) -> None:
        if usage.prompt_tokens is not None:
            self.input_tokens = max(usage.prompt_tokens, 0)
        if usage.completion_tokens is not None:
            self.output_tokens = max(usage.completion_tokens, 0)
        if usage.prompt_tokens_details and usage.prompt_tokens_details.cached_tokens is not None:
            self._count_cached(usage.prompt_tokens_details.cached_tokens)

    def _count_cached(self, cached_tokens: int) -> None:
        self.cached_tokens = max(cached_tokens, 0)
        if self.finish_reason is None:
            self.early_cached_tokens = self.cached_tokens


@dataclass(frozen=True, kw_only=True)
class ImageField:
    """The list in which a route takes images, and the JSON on each side of an image's data URL."""

    name: bytes
    before_url: bytes
    after_url: bytes


@dataclass(frozen=True, kw_only=True)
class EngineRoute:
    """One way to ask an engine for a completion."""

    path: str
    ids_field: bytes
    images: ImageField | None = None
    fields: Callable[[EngineRequest, Fields, Target], Fields]
    """The rest of the body, given the options and the constraint in the engine's spelling."""
    constrain: Callable[[Constraint], Fields]
    """Spells a constraint, or raises `BadRequestError` for a kind that the route does not have."""
    decoder: type[EventDecoder]

    def body(self, request: EngineRequest, options: Fields, target: Target) -> Buffers:
        """The ids and images are not copied, since all the choices of a request share them."""
        fields = msgspec.json.encode(self.fields(request, options, target))
        opening = b'%b,"%b":[' % (fields.removesuffix(b"}"), self.ids_field)
        *ids, last_ids = [chunk.json for chunk in request.prompt.chunks if chunk.length] or [b""]
        body: list[bytes | memoryview] = [opening, *ids, memoryview(last_ids)[:-1], b"]}"]
        if self.images and request.prompt.images:
            body[-1] = b'],"%b":[' % self.images.name
            for image in request.prompt.images:
                opening = b"%bdata:%b;base64," % (self.images.before_url, image.media_type.encode())
                body += (opening, image.base64, self.images.after_url, b",")
            body[-1] = b"]}"
        return body
