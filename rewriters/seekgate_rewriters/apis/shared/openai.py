"""What Chat Completions and Responses have in common."""

from typing import Any

import msgspec

from seekgate_rewriters.apis.shared.content import Content
from seekgate_rewriters.errors import (
    BadRequestError,
    ContextOverflowError,
    RequestError,
    TooManyRequestsError,
    UnauthorizedError,
)
from seekgate_rewriters.types.conversation import PART_SEPARATOR, AttachmentKind

ERROR_CODES: dict[type[RequestError], str] = {
    ContextOverflowError: "context_length_exceeded",  # Codex compacts only on this code
    UnauthorizedError: "invalid_api_key",
    TooManyRequestsError: "rate_limit_exceeded",
}
_ATTACHMENTS: dict[str, AttachmentKind] = {
    "input_audio": "Audio",
    "audio_url": "Audio",
    "audio": "Audio",
    "video_url": "Video",
    "input_video": "Video",
    "video": "Video",
}


# Gateways that translate from other APIs leave the reasoning among the parts.
REASONING_PARTS = ("thinking", "reasoning", "redacted_thinking")


class File(msgspec.Struct):
    filename: str | None = None
    file_data: str | None = None


class ImageUrl(msgspec.Struct):
    url: str = ""


class ContentPart(File):
    """One part of a message, of any type."""

    type: str = "text"
    text: str | None = None
    refusal: str | None = None
    file: File | None = None
    image_url: str | ImageUrl | None = None
    thinking: str | list[ContentPart | str] | None = None


Parts = str | list[ContentPart | str] | None


def read_content(parts: Parts, field: str = "content") -> Content:
    content = Content()
    for at, part in enumerate([parts] if isinstance(parts, str) else parts or ()):
        if isinstance(part, str):
            content.parts.append(part)
        elif part.type in ("text", "input_text", "output_text", "reasoning_text", "summary_text", "refusal"):
            content.parts.append(part.text or part.refusal or "")
        elif part.type in ("file", "input_file"):
            file = part.file or part
            content.add_file(file.filename, file.file_data)
        elif part.type in ("image_url", "input_image", "image"):
            url = part.image_url or ""
            content.add_image_url(url if isinstance(url, str) else url.url)
        elif part.type in REASONING_PARTS:
            continue
        elif part.type in _ATTACHMENTS:
            content.attach(_ATTACHMENTS[part.type])
        else:
            raise BadRequestError(f"unknown type of content {part.type[:100]!r}", f"{field}[{at}].type")
    return content


def read_reasoning(parts: Parts) -> str:
    """The reasoning among a message's parts, which `read_content` passes over."""
    if not isinstance(parts, list):
        return ""
    thoughts = [part for part in parts if not isinstance(part, str) and part.type in REASONING_PARTS]
    texts = [text for part in thoughts for text in read_content(part.thinking or part.text).parts]
    return PART_SEPARATOR.join(text for text in texts if isinstance(text, str))


def error_body(error: RequestError) -> dict[str, Any]:
    kind = "invalid_request_error" if isinstance(error, BadRequestError) else "server_error"
    code = ERROR_CODES.get(type(error), error.kind)
    return {"error": {"message": str(error), "type": kind, "param": error.field, "code": code}}
