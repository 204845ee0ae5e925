"""A matplotlib figure with one plotting area, on which charts are drawn in their own units.

It uses no Axes: one with its ticks costs more than all else in a chart, and a view has up to fifteen.
"""

import io
import warnings
from collections.abc import Sequence
from threading import Lock
from typing import Any

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox, BboxTransform, TransformedBbox
from numpy.typing import ArrayLike

from forecastai.core.panel import to_date
from forecastai.review.web import words

INK, MUTED, RULE = "#1f2937", "#5b6472", "#e5e7eb"
POINTS_PER_INCH = 72  # so that a unit of size is one unit of the SVG
FONT_SIZE = 12
LEGEND_ROW = 7  # entries that fit across a chart
TICK_SPACING = 95  # the least room for a date's label

matplotlib.rcdefaults()  # a user's matplotlibrc is for their own charts
matplotlib.rcParams.update(
    {
        "svg.fonttype": "none",  # text stays text: smaller, faster, and in any script
        "text.parse_math": False,
        "font.size": FONT_SIZE,
        "font.sans-serif": ["Inter", "Segoe UI", "Helvetica Neue", "Arial", "DejaVu Sans"],
    }
)
warnings.filterwarnings("ignore", "Glyph .* missing from font")
_rendering = Lock()  # matplotlib's fonts are shared between threads

Range = tuple[float, float]


class Canvas:
    def __init__(self, size: tuple[int, int], margins: tuple[int, int, int, int], x: Range, y: Range) -> None:
        """`margins` are left, bottom, right and top, in the units of `size`."""
        (width, height), (left, bottom, right, top) = size, margins
        self.size, self.x, self.y = size, x, y
        self.figure = Figure(figsize=(width / POINTS_PER_INCH, height / POINTS_PER_INCH))
        self.area = Bbox.from_extents(left / width, bottom / height, 1 - right / width, 1 - top / height)
        self.shares = BboxTransform(Bbox.from_extents(x[0], y[0], x[1], y[1]), self.area)
        self._placed = self.shares + self.figure.transFigure
        self._legend: list[Any] = []

    def line(self, x: ArrayLike, y: ArrayLike, label: str | None = None, **style: Any) -> None:
        """A line, broken at NaN and held inside the area. A `label` puts it in the legend."""
        if np.isfinite(y).any():
            held = np.clip(np.asarray(y, np.float64), *self.y)
            self._add(Line2D(x, held, transform=self._placed, **style), label)

    def marks(self, x: ArrayLike, y: ArrayLike, label: str | None = None, **style: Any) -> None:
        self.line(x, y, label, linestyle="none", **style)

    def stems(self, x: ArrayLike, start: ArrayLike, end: ArrayLike, **style: Any) -> None:
        """Upright lines from `start` to `end`."""
        ends = np.column_stack(np.broadcast_arrays(x, start, end, np.nan)[1:])
        self.line(np.repeat(x, 3), ends.ravel(), **style)

    def shapes(self, outlines: Sequence[Any], label: str | None = None, **style: Any) -> None:
        if len(outlines):
            # Cut at the area's edge. Points held a little beyond it keep their slopes, and stay drawable.
            (low, high), beyond = self.y, 10 * (self.y[1] - self.y[0])
            held = [
                np.clip(outline, (-np.inf, low - beyond), (np.inf, high + beyond)) for outline in outlines
            ]
            shapes = PolyCollection(held, transform=self._placed, linewidths=0, **style)
            shapes.set_clip_box(TransformedBbox(self.area, self.figure.transFigure))
            self._add(shapes, label)

    def text(self, x: float, y: float, text: str, shift: Range = (0, 0), **style: Any) -> None:
        across, up = self.shares.transform((x, y)) + np.divide(shift, self.size)
        self.figure.text(across, up, text, **{"color": MUTED, "zorder": 9, **style})

    def value_axis(self, steps: int, unit: str = "", whole: bool = False) -> None:
        ticks = np.array(MaxNLocator(steps, steps=[1, 2, 5, 10], integer=whole).tick_values(*self.y))
        ticks = ticks[(ticks >= self.y[0]) & (ticks <= self.y[1])]
        across = np.tile([*self.x, np.nan], len(ticks))
        self.line(across, np.repeat(ticks, 3), color=RULE, linewidth=0.8, zorder=1.5)
        for tick in ticks:
            self.text(self.x[0], tick, _short(tick) + unit, (-7, -4), ha="right")

    def date_axis(self) -> None:
        """For an x in days since 1970."""
        ticks = _date_ticks(*self.x, max(int(self.area.width * self.size[0] / TICK_SPACING), 2))
        for day, name in ticks:
            self.text(day, self.y[0], name, (0, -18), ha="center")
        self.marks([day for day, _ in ticks], [self.y[0]] * len(ticks), marker=3, markersize=4, color=MUTED)

    def legend(self) -> None:
        columns = len(self._legend) if len(self._legend) <= LEGEND_ROW else -(-len(self._legend) // 2)
        options = {"frameon": False, "handlelength": 1.5, "handletextpad": 0.5, "columnspacing": 1.3}
        self.figure.legend(
            handles=self._legend, loc="lower center", ncols=columns or 1, labelcolor=MUTED, **options
        )

    def svg(self) -> bytes:
        text = io.StringIO()
        with _rendering:
            FigureCanvasSVG(self.figure).print_svg(text, metadata={"Date": None, "Creator": None})
        return text.getvalue().encode()

    def png(self) -> bytes:
        image = io.BytesIO()
        self.figure.set_dpi(2 * POINTS_PER_INCH)
        with _rendering:
            FigureCanvasAgg(self.figure).print_png(image)
        return image.getvalue()

    def _add(self, artist: Any, label: str | None) -> None:
        self.figure.add_artist(artist)
        if label:
            artist.set_label(label)
            self._legend.append(artist)


def _short(value: float) -> str:
    for size, suffix in ((1e9, "bn"), (1e6, "M"), (1e4, "k")):
        if size <= abs(value) < 1e12:
            return f"{value / (1e3 if suffix == 'k' else size):g}{suffix}"
    return words.number(value)


def _date_ticks(start: float, end: float, most: int) -> list[tuple[int, str]]:
    """At most `most` round days with their labels, in the finest unit that has so few."""
    days = np.clip([np.ceil(start), end], -719_162, 2_932_896).astype(np.int64).astype("datetime64[D]")
    units = {"D": (1, 2, 7, 14), "M": (1, 2, 3, 6), "Y": (1, 2, 5, 10, 20, 50, 100, 1000, 5000)}
    for unit, step in ((unit, step) for unit, steps in units.items() for step in steps):
        low, high = days.astype(f"datetime64[{unit}]").astype(np.int64)
        if high - low < most * step:
            break
    counts = np.arange(low + -low % step, high + 1, step)
    ticks = counts.astype(f"datetime64[{unit}]").astype("datetime64[D]")
    skipped = "DMY".index(unit)
    found = ticks[ticks >= days[0]].astype(np.int64).tolist()
    return [(day, " ".join(words.day(to_date(day)).split()[skipped:])) for day in found]
