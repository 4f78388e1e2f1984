"""How one kind of checkpoint is prompted."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from seekgate_rewriters.families.dialect import OutputDialect
from seekgate_rewriters.families.renderer import Renderer
from seekgate_rewriters.types.marker import Marker


@dataclass(frozen=True, kw_only=True)
class Vision:
    """How a model takes images."""

    marker: Marker
    """The one token that stands for an image in the prompt."""
    count_tokens: Callable[[int, int], int]
    """From an image's width and height, the positions that the engine expands that token to."""
    max_images: int
    """In one prompt. Older ones become placeholders."""


@dataclass(frozen=True, kw_only=True)
class Profile:
    """A prompt format, and what the model behind it can do."""

    name: str
    renderer: Renderer
    thinking: Literal["never", "always", "off", "on", "unknown"]
    """Whether the model thinks when nobody says. Never and always cannot be switched."""
    vision: Vision | None = None
    """None: images become placeholders."""
    sampling: dict[str, Any] = field(default_factory=dict, hash=False)
    """What the checkpoint recommends, under vLLM's names."""

    @property
    def dialect(self) -> OutputDialect:
        return self.renderer.dialect


@dataclass(frozen=True, kw_only=True)
class CheckpointFiles:
    """The files from which a checkpoint is recognised. One that is missing is empty."""

    config: dict[str, Any]
    encoder: str
    """The source of its own prompt encoder."""
    template: str


@dataclass(frozen=True)
class Detection:
    """The profile that a checkpoint was found to have."""

    profile: str
    source: str
    """How it was found, in words."""
