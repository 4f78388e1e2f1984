"""Reads an image's format and size without decoding its pixels."""

import base64
import io
import re
import warnings
from dataclasses import dataclass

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
_NOT_PLAIN_BASE64 = re.compile(r"[^A-Za-z0-9+/=]")

# What is odd about a client's image is not for the operator's standard error.
warnings.filterwarnings("ignore", module=r"PIL\.")


@dataclass(frozen=True, kw_only=True)
class ImageHeader:
    """What the start of an image says about it."""

    media_type: str
    width: int
    height: int


def plain_base64(data: str) -> str:
    """`data` without line breaks, with padding, and not in the alphabet for URLs."""
    # Line breaks and the other alphabet show early, so the rest of a large image need not be looked at.
    if len(data) % 4 == 0 and not _NOT_PLAIN_BASE64.search(data, 0, _HEADER_LENGTHS[0]) and not data[-1].isspace():
        return data
    data = "".join(data.split()).replace("-", "+").replace("_", "/").rstrip("=")
    return data + "=" * (-len(data) % 4)


def read_header(data: str) -> ImageHeader | None:
    """None unless `data` is the base64 of a PNG, JPEG, GIF or WebP image. Pillow opens a WebP only when it is whole."""
    lengths = [length for length in _HEADER_LENGTHS if length < len(data)]
    for length in (*lengths, len(data)):
        try:
            file = io.BytesIO(base64.b64decode(data[:length], validate=True))
            with Image.open(file, formats=_FORMATS) as image:
                # To Pillow, a phone's photograph with a second picture in it is a format of its own.
                kind = "jpeg" if image.format == "MPO" else str(image.format).lower()
                return ImageHeader(media_type=f"image/{kind}", width=image.width, height=image.height)
        except (OSError, ValueError, Image.DecompressionBombError):
            continue
    return None
