"""A bar chart of ratios, as SVG."""

from collections.abc import Sequence
from dataclasses import dataclass
from xml.sax.saxutils import escape

_WIDTH = 720
_LEFT = 250
_RIGHT = 640
_TOP = 62
_ROW = 44
_BAR = 22
_INK = "#1f2328"
_MUTED = "#656d76"
_AHEAD = "#3b63e0"
_BEHIND = "#c9662b"


@dataclass(frozen=True)
class Bar:
    label: str
    detail: str
    ratio: float


def draw(title: str, hint: str, bars: Sequence[Bar]) -> str:
    scale = (_RIGHT - _LEFT) / max(1, *(bar.ratio for bar in bars))
    bottom = _TOP + _ROW * len(bars)
    parity = _LEFT + scale
    height = bottom + 34
    shapes = [
        # Its own background keeps it legible on a dark page.
        f'<rect x="0.5" y="0.5" width="{_WIDTH - 1}" height="{height - 1}" rx="8" fill="#fff" stroke="#d0d7de"/>',
        _text(24, 36, title, 17, weight="bold"),
        _text(_WIDTH - 24, 36, hint, 12, _MUTED, anchor="end"),
    ]
    for at, bar in enumerate(bars):
        top = _TOP + _ROW * at
        length = bar.ratio * scale
        fill = _AHEAD if bar.ratio >= 1 else _BEHIND
        shapes += [
            _text(24, top + 15, bar.label, 14),
            _text(24, top + 31, bar.detail, 11, _MUTED),
            f'<rect x="{_LEFT}" y="{top + 7}" width="{length:.1f}" height="{_BAR}" rx="3" fill="{fill}"/>',
            _text(max(_LEFT + length, parity) + 8, top + 23, f"{bar.ratio:.2f}×", 14, weight="bold"),
        ]
    shapes += [
        f'<path d="M{parity:.1f} {_TOP - 2}V{bottom}" stroke="{_INK}" stroke-dasharray="3 3"/>',
        _text(parity, bottom + 16, "1× is a tie", 11, _MUTED, anchor="middle"),
    ]
    size = f'width="{_WIDTH}" height="{height}" viewBox="0 0 {_WIDTH} {height}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} role="img" font-family="Helvetica, Arial, sans-serif">'
    return "\n".join([opening, f"<title>{escape(title)}</title>", *shapes, "</svg>\n"])


def _text(
    x: float, y: float, text: str, size: int, fill: str = _INK, weight: str = "normal", anchor: str = "start"
) -> str:
    style = f'font-size="{size}" font-weight="{weight}" fill="{fill}" text-anchor="{anchor}"'
    return f'<text x="{x:.1f}" y="{y}" {style}>{escape(text)}</text>'
