"""Collects a message's parts, in order."""

import base64
import re

from seekgate_rewriters.types.conversation import Attachment, AttachmentKind, Message, Part, as_content

_DATA_URL = re.compile(r"data:(?P<media_type>[^;,]{0,128})[^,]{0,128};base64,")
_BINARY_TYPES = ("application/pdf", "audio/", "video/")


class Content:
    """The text and attachments of one message. A URL is never fetched."""

    def __init__(self) -> None:
        self.parts: list[Part] = []

    @property
    def value(self) -> str | tuple[Part, ...]:
        """For `Message.content`."""
        return as_content(self.parts)

    def add_text(self, text: str | None) -> None:
        """Empty text adds no part."""
        if text:
            self.parts.append(text)

    def add_document(self, title: str | None, text: str) -> None:
        self.parts.append(f"{title}\n{text}" if title else text)

    def add_file(self, title: str | None, data: str | None) -> None:
        """`data` is a data URL, or bare base64."""
        if header := _DATA_URL.match(data or ""):
            self.add_encoded(title, header["media_type"], header.string[header.end() :])
        else:
            self.add_encoded(title, "", data or "")

    def add_encoded(self, title: str | None, media_type: str, data: str) -> None:
        """Clients label source files with any media type, so the bytes decide whether a file is text."""
        if media_type.startswith("image/") and media_type != "image/svg+xml":
            self.attach("Image", data)
        elif not media_type.startswith(_BINARY_TYPES) and (text := _decode_text(data)):
            self.add_document(title, text)
        else:
            self.attach("File")

    def add_image_url(self, url: str) -> None:
        header = _DATA_URL.match(url)
        self.attach("Image", url[header.end() :] if header else "")

    def attach(self, kind: AttachmentKind, data: str = "") -> None:
        self.parts.append(Attachment(kind, data.encode()))


def has_attachment(message: Message) -> bool:
    return not isinstance(message.content, str)


def _decode_text(data: str) -> str | None:
    try:
        text = base64.b64decode(data).decode("utf-8-sig")
    except ValueError:
        return None
    return None if text.startswith("%PDF-") or "\0" in text else text
