"""A picture made of strokes and text, written as SVG or as PNG.

The page has up to fifteen charts in a view, and many planners at once, so it writes its own SVG. matplotlib
would draw them one at a time, under a lock.
"""

import io
import warnings
from dataclasses import dataclass, field
from html import escape
from typing import Literal, NamedTuple

import numpy as np
lazy import matplotlib
lazy from matplotlib.figure import Figure
lazy from matplotlib.patches import PathPatch
lazy from matplotlib.path import Path
lazy from matplotlib.transforms import Affine2D

from forecastai.core.panel import Floats

FONTS = "Inter, 'Segoe UI', 'Helvetica Neue', Arial, 'DejaVu Sans', sans-serif"
LETTER = 7  # the width of an average letter of the usual size, in the widest of those
PNG_SCALE = 2


class Pen(NamedTuple):
    stroke: str | None = None
    width: float = 1
    fill: str | None = None
    dashes: tuple[float, float] | None = None
    opacity: float = 1
    layer: int = 0  # higher ones cover lower ones


class Text(NamedTuple):
    x: float
    y: float  # of its baseline
    text: str
    color: str
    align: Literal["left", "center", "right"] = "left"
    size: int = 12
    bold: bool = False


@dataclass
class Picture:
    """Positions are pixels from the top left."""

    width: int
    height: int
    strokes: list[tuple[Pen, Floats, np.ndarray]] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)

    def draw(self, x: Floats, y: Floats, pen: Pen) -> None:
        """Join the points. A NaN lifts the pen."""
        known = np.isfinite(x + y)
        if known.any():
            starts = known & ~np.concatenate([[False], known[:-1]])
            self.strokes.append((pen, np.column_stack([x, y])[known], starts[known]))

    def svg(self) -> bytes:
        size = f'width="{self.width}" height="{self.height}" viewBox="0 0 {self.width} {self.height}"'
        parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="{FONTS}" stroke-linejoin="round">'
        ]
        parts.append('<rect width="100%" height="100%" fill="white"/>')
        for pen, points, starts in self._by_layer():
            path = "".join(np.where(starts, "M%.1f %.1f", "L%.1f %.1f").tolist()) % tuple(
                points.ravel().tolist()
            )
            dashes = ' stroke-dasharray="{} {}"'.format(*pen.dashes) if pen.dashes else ""
            parts.append(
                f'<path d="{path}" fill="{pen.fill or "none"}" stroke="{pen.stroke or "none"}" '
                f'stroke-width="{pen.width}" opacity="{pen.opacity}"{dashes}/>'
            )
        for text in self.texts:
            anchor = {"left": "start", "center": "middle", "right": "end"}[text.align]
            parts.append(
                f'<text x="{text.x:.1f}" y="{text.y:.1f}" fill="{text.color}" text-anchor="{anchor}" '
                f'font-size="{text.size}" font-weight="{700 if text.bold else 400}">'
                f"{escape(text.text)}</text>"
            )
        return "".join([*parts, "</svg>"]).encode()

    def png(self) -> bytes:
        matplotlib.rcdefaults()  # a user's matplotlibrc is for their own charts
        figure = Figure(
            (self.width / 72, self.height / 72), dpi=72 * PNG_SCALE
        )  # so that a point is our pixel
        placed = Affine2D().scale(PNG_SCALE, -PNG_SCALE).translate(0, PNG_SCALE * self.height)
        for pen, points, starts in self._by_layer():
            dashes = (0, [length / pen.width for length in pen.dashes]) if pen.dashes else "solid"
            style = {"fc": pen.fill or "none", "ec": pen.stroke or "none", "lw": pen.width, "ls": dashes}
            path = Path(points, np.where(starts, Path.MOVETO, Path.LINETO))
            figure.add_artist(
                PathPatch(path, transform=placed, alpha=pen.opacity, joinstyle="round", **style)
            )
        for x, y, text, color, align, size, bold in self.texts:
            style = {"color": color, "ha": align, "size": size, "weight": "bold" if bold else "normal"}
            figure.text(x, y, text, style, transform=placed, parse_math=False)
        image = io.BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            figure.savefig(image, format="png")
        return image.getvalue()

    def _by_layer(self) -> list[tuple[Pen, Floats, np.ndarray]]:
        return sorted(self.strokes, key=lambda stroke: stroke[0].layer)
