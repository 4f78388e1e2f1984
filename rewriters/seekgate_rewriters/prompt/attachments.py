"""Decides which attachments the model sees. Each of the others becomes a placeholder that says why.

Refusing one would end an agent's conversation for good, since it is sent again with every turn.
"""

from dataclasses import dataclass
from math import ceil

from msgspec.structs import replace

from seekgate_rewriters.families.profile import Vision
from seekgate_rewriters.types.conversation import Attachment, Image, Message, Part, as_content

# An engine holds three bytes for each pixel while it scales an image down.
MAX_PIXELS = 8192 * 8192
# Past the limit, old images go this share of it at a time, so that not every turn changes the start of the prompt.
_DROPPED_SHARE = 0.1

# It holds no bytes, since messages are the keys of the token cache.
_SHOWN_IMAGE = Attachment("Image")


@dataclass(frozen=True)
class TakenImages:
    """Messages in which each remaining attachment stands for the next of `images`."""

    messages: list[Message]
    images: tuple[Image, ...]
    left_some_out: bool


def can_show(message: Message, vision: Vision | None) -> bool:
    return vision is not None and message.role in ("user", "tool")


def with_placeholders(message: Message, vision: Vision | None) -> Message:
    """For a message that can show none of its attachments."""
    reason = "only user messages and tool results can hold images" if vision else "this model reads text only"
    parts: list[Part] = [part if isinstance(part, str) else _placeholder(part, reason) for part in message.parts]
    return replace(message, content=as_content(parts))


def take_images(messages: list[Message], vision: Vision) -> TakenImages:
    """`messages` must be in the order of the prompt."""
    attachments = [part for message in messages for part in message.parts if isinstance(part, Attachment)]
    outcomes = _leave_out_oldest([_read_image(attachment, vision) for attachment in attachments], vision.max_images)
    images = tuple(outcome for outcome in outcomes if isinstance(outcome, Image))
    stand_ins = (_SHOWN_IMAGE if isinstance(outcome, Image) else outcome for outcome in outcomes)
    rewritten = []
    for message in messages:
        if not isinstance(message.content, str):
            parts = [part if isinstance(part, str) else next(stand_ins) for part in message.content]
            message = replace(message, content=as_content(parts))
        rewritten.append(message)
    return TakenImages(rewritten, images, left_some_out=len(images) < len(attachments))


def _read_image(attachment: Attachment, vision: Vision) -> Image | str:
    """The image, or its placeholder."""
    from seekgate_rewriters.prompt.image_header import plain_base64, read_header  # only images need Pillow

    if attachment.kind != "Image":
        return _placeholder(attachment, "this model reads text and images only")
    if not attachment.base64:
        return _placeholder(attachment, "URLs, paths and file ids are not opened; send the image itself")
    data = plain_base64(attachment.base64)
    header = read_header(data)
    if header is None:
        return _placeholder(attachment, "it is not a readable PNG, JPEG, GIF or WebP image")
    if header.width * header.height > MAX_PIXELS:
        return _placeholder(attachment, f"it has more than {MAX_PIXELS} pixels")
    tokens = vision.count_tokens(header.width, header.height)
    if header.media_type == "image/jpeg":
        # Some engines turn a photograph as its metadata says, and others do not.
        tokens = max(tokens, vision.count_tokens(header.height, header.width))
    return Image(header.media_type, data, tokens)


def _leave_out_oldest(outcomes: list[Image | str], max_images: int) -> list[Image | str]:
    places = [at for at, outcome in enumerate(outcomes) if isinstance(outcome, Image)]
    step = max(1, int(max_images * _DROPPED_SHARE))
    steps = max(0, ceil((len(places) - max_images) / step))
    oldest = set(places[: steps * step])
    placeholder = _placeholder(_SHOWN_IMAGE, f"a prompt holds at most {max_images} images, so the oldest go")
    return [placeholder if at in oldest else outcome for at, outcome in enumerate(outcomes)]


def _placeholder(attachment: Attachment, reason: str) -> str:
    if attachment.kind == "Earlier history":
        return f"[{attachment.kind} left out]"
    return f"[{attachment.kind} left out: {reason}]"
