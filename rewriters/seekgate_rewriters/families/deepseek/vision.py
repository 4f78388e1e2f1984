"""Which checkpoints take images, and how many positions of the context an image costs."""

from dataclasses import dataclass, fields
from math import ceil, floor, sqrt
from typing import Any

from seekgate_rewriters.families.deepseek.markers import IMAGE
from seekgate_rewriters.families.profile import Vision

# The limit of DeepSeek's own API.
_MAX_IMAGES = 600
# On V4-Flash-Vision-Exp the exact count depends on the image's position. This is the most that it can be.
_V4_IMAGE_TOKENS = 384


@dataclass(frozen=True)
class _Grid:
    """V4.1 cuts an image into square cells. The fields are those of `vision_config`."""

    patch_size: int = 14
    downsample_ratio: int = 3
    min_pixels: int = 295_936
    max_image_tokens: int = 1024

    def count_tokens(self, width: int, height: int) -> int:
        if width * height < self.min_pixels:
            scale = (self.min_pixels / (width * height)) ** 0.5
            width = int(width * scale)
            height = int(height * scale)
        cell = self.patch_size * self.downsample_ratio
        tokens = _grid_tokens(rows=ceil(height / cell), columns=ceil(width / cell))
        if tokens <= self.max_image_tokens:
            return tokens
        # The largest grid of the image's shape that fits: `_grid_tokens`, solved for the columns.
        aspect = height / width
        max_columns = sqrt((self.max_image_tokens - 2) / aspect + 0.25) - 0.5
        max_rows = max_columns * aspect
        if max_columns < 1 or max_rows < 1:
            return self.max_image_tokens
        scale = min(floor(max_columns) * cell / width, floor(max_rows) * cell / height)
        return _grid_tokens(rows=self._cells(height * scale), columns=self._cells(width * scale))

    def _cells(self, pixels: float) -> int:
        return ceil(floor(pixels / self.patch_size) / self.downsample_ratio)


def _grid_tokens(rows: int, columns: int) -> int:
    """A token ends each row, and two more enclose the image."""
    return rows * (columns + 1) + 2


def read_v41_vision(config: dict[str, Any]) -> Vision | None:
    tower = config.get("vision_config") or {}
    if not tower.get("num_hidden_layers"):
        return None
    grid = _Grid(**{field.name: tower[field.name] for field in fields(_Grid) if tower.get(field.name)})
    return Vision(marker=IMAGE, count_tokens=grid.count_tokens, max_images=_MAX_IMAGES)


def read_v4_vision(config: dict[str, Any]) -> Vision | None:
    if not config.get("vision_n_layers"):
        return None
    return Vision(marker=IMAGE, count_tokens=lambda width, height: _V4_IMAGE_TOKENS, max_images=_MAX_IMAGES)
