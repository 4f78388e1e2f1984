"""Collects a message's parts, in order."""

import base64
import re

from seekgate_rewriters.types.conversation import Attachment, AttachmentKind, Part, as_content

_TEXT_DATA_URL = re.compile(r"data:(?:text/[^;,]*|application/(?:json|xml|yaml))(?:;[^;,]*)*?;base64,")
_DATA_URL = re.compile(r"data:[^,]{0,256};base64,")


class Content:
    """The text and attachments of one message. A URL is never fetched."""

    def __init__(self) -> None:
        self.parts: list[Part] = []

    @property
    def value(self) -> str | tuple[Part, ...]:
        """For `Message.content`."""
        return as_content(self.parts)

    def add_document(self, title: str | None, text: str) -> None:
        self.parts.append(f"{title}\n{text}" if title else text)

    def add_file(self, title: str | None, data_url: str | None) -> None:
        header = _TEXT_DATA_URL.match(data_url or "")
        try:
            if data_url and header:
                self.add_document(title, base64.b64decode(data_url[header.end() :]).decode("utf-8-sig"))
                return
        except ValueError:
            pass
        self.attach("File")

    def add_image_url(self, url: str) -> None:
        header = _DATA_URL.match(url)
        self.attach("Image", url[header.end() :] if header else "")

    def attach(self, kind: AttachmentKind, data: str = "") -> None:
        self.parts.append(Attachment(kind, data))
