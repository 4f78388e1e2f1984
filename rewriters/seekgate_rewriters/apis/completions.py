"""OpenAI's plain completions, which the engine answers itself. Only a few fields are read or changed."""

from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Raw

from seekgate_rewriters import jsontext
from seekgate_rewriters.apis.shared.fields import ChoiceCount, ModelName
from seekgate_rewriters.errors import BadRequestError
from seekgate_rewriters.families.renderer import Renderer
from seekgate_rewriters.prompt.encode import refuse_endless_text
from seekgate_rewriters.prompt.tokenizer import Tokenizer

_Prompts = str | Annotated[list[str], Meta(max_length=2048)] | None


class CompletionHead(msgspec.Struct):
    """The fields that the proxy reads."""

    model: ModelName | None = None
    suffix: str | None = None
    max_tokens: int | None = None
    priority: int | float | None = None
    n: ChoiceCount | None = None
    best_of: ChoiceCount | None = None
    stream: bool | None = None
    stream_options: dict[str, bool | None] | None = None

    @property
    def includes_usage(self) -> bool:
        return bool(self.stream_options and self.stream_options.get("include_usage"))


@dataclass(frozen=True)
class EngineCompletion:
    """A completions request as it goes to the engine."""

    fields: dict[str, Any]
    prompts: int
    prompt_tokens: int
    """By the proxy's own count, for a request that ends before the engine has given its usage."""


_HEAD = msgspec.json.Decoder(CompletionHead, strict=False)
_FIELDS = msgspec.json.Decoder(dict[str, Raw])
_TEXTS = msgspec.json.Decoder(_Prompts)


def read_head(body: bytes) -> CompletionHead:
    return jsontext.read_body(_HEAD, body)


def read_completion(
    body: bytes, head: CompletionHead, renderer: Renderer, tokenizer: Tokenizer, context_length: int
) -> EngineCompletion:
    given = jsontext.read_body(_FIELDS, body)
    _check_utf8(given)
    fields: dict[str, Any] = dict(given)
    if head.stream:
        fields["stream_options"] = (head.stream_options or {}) | {"include_usage": True}
    prompt = bytes(given.get("prompt", b"null"))
    if prompt.lstrip(b"[ \t\r\n")[:1].isdigit():
        if head.suffix:
            raise BadRequestError("a suffix needs a prompt that is one text", "suffix")
        lists = prompt.count(b"[")
        return EngineCompletion(fields, prompts=max(lists - 1, 1), prompt_tokens=prompt.count(b",") + 1)
    texts = jsontext.read_field(_TEXTS, Raw(prompt), "prompt") or ""
    texts = [texts] if isinstance(texts, str) else texts
    refuse_endless_text(sum(map(len, texts)) + len(head.suffix or ""), context_length)
    if head.suffix and (pieces := renderer.fill_in_middle(texts[0], head.suffix)):
        if len(texts) > 1:
            raise BadRequestError("a suffix needs a prompt that is one text", "suffix")
        del fields["suffix"]
        fields["prompt"] = list(tokenizer.encode(pieces))
        return EngineCompletion(fields, prompts=1, prompt_tokens=len(fields["prompt"]))
    if head.suffix:
        raise BadRequestError("this model has no form for filling in the middle", "suffix")
    return EngineCompletion(fields, len(texts), sum([len(tokenizer.encode_output(text)) for text in texts]))


def _check_utf8(fields: dict[str, Raw]) -> None:
    """Raw fields are not checked as they are read, and an engine may answer them with a 500."""
    try:
        for value in fields.values():
            str(value, "utf-8")
    except UnicodeDecodeError:
        raise BadRequestError("the text is not valid UTF-8") from None
