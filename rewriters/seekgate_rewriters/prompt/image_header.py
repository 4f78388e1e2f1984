"""Reads an image's format and size without decoding its pixels."""

import base64
import io
import re
import warnings
from dataclasses import dataclass

import numpy
from PIL import GifImagePlugin, Image, JpegImagePlugin, PngImagePlugin, WebPImagePlugin

# Naming the plugins keeps Pillow from importing its forty others.
_FORMATS = [
    PngImagePlugin.PngImageFile.format,
    JpegImagePlugin.JpegImageFile.format,
    GifImagePlugin.GifImageFile.format,
    WebPImagePlugin.WebPImageFile.format,
]
# Most headers are within the first of these many characters, and a photograph's metadata within the second.
_HEADER_LENGTHS = (4096, 256 * 1024)
_NOT_PLAIN_BASE64 = re.compile(rb"[^A-Za-z0-9+/=]")
_FROM_URL_ALPHABET = bytes.maketrans(b"-_", b"+/")
_NOT_DIGITS = re.sub(rb"[A-Za-z0-9+/_-]", b"", bytes(range(256)))

# What is odd about a client's image is not for the operator's standard error.
warnings.filterwarnings("ignore", module=r"PIL\.")


@dataclass(frozen=True, kw_only=True)
class ImageHeader:
    """What the start of an image says about it."""

    media_type: str
    width: int
    height: int


def plain_base64(data: bytes) -> bytes:
    """`data` with padding, not in the alphabet for URLs, and with nothing that a JSON string would have to escape."""
    # The other alphabet shows early, so the rest of a large image need not be searched for it.
    starts_plain = not _NOT_PLAIN_BASE64.search(data, 0, _HEADER_LENGTHS[0])
    if len(data) % 4 == 0 and starts_plain and not _needs_cleaning(data):
        return data
    data = data.translate(_FROM_URL_ALPHABET, delete=_NOT_DIGITS)
    return data + b"=" * (-len(data) % 4)


def _needs_cleaning(data: bytes) -> bool:
    """Blanks, control characters and the quote all come before `+`, which is the lowest of base64's characters."""
    lowest = int(numpy.frombuffer(data, numpy.uint8).min(initial=ord("+")))
    return lowest < ord("+") or b"\\" in data


def read_header(data: bytes) -> ImageHeader | None:
    """None unless `data` is the base64 of a PNG, JPEG, GIF or WebP image. Pillow opens a WebP only when it is whole."""
    lengths = [length for length in _HEADER_LENGTHS if length < len(data)]
    for length in (*lengths, len(data)):
        try:
            file = io.BytesIO(base64.b64decode(data[:length], validate=True))
            with Image.open(file, formats=_FORMATS) as image:
                # To Pillow, a phone's photograph with a second picture in it is a format of its own.
                kind = "jpeg" if image.format == "MPO" else str(image.format).lower()
                return ImageHeader(media_type=f"image/{kind}", width=image.width, height=image.height)
        except OSError, ValueError, Image.DecompressionBombError:
            continue
    return None
