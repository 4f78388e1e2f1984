"""A message's parts as one text. `/v1/completions` carries nothing else."""

import base64
import re

_TEXT_DATA_URL = re.compile(r"data:(?:text/[^;,]*|application/(?:json|xml|yaml))(?:;[^;,]*)*?;base64,")


class Content:
    def __init__(self) -> None:
        self.parts: list[str] = []
        self.lost_attachment = False

    @property
    def text(self) -> str:
        return "\n\n".join(self.parts)

    def add_document(self, title: str | None, text: str) -> None:
        self.parts.append(f"{title}\n{text}" if title else text)

    def add_file(self, title: str | None, data_url: str | None) -> None:
        """A URL is never fetched."""
        header = _TEXT_DATA_URL.match(data_url or "")
        try:
            if data_url and header:
                self.add_document(title, base64.b64decode(data_url[header.end() :]).decode("utf-8-sig"))
                return
        except ValueError:
            pass
        self.leave_out("File")

    def leave_out(self, what: str) -> None:
        # Refusing would end an agent's conversation for good, since it sends the attachment again with every turn.
        self.parts.append(f"[{what} left out: this model reads text only]")
        self.lost_attachment = True
