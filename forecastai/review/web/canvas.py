"""An area of a picture on which a chart is drawn in its own units, and the legend that areas share."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from forecastai.core.panel import FIRST_DAY, LAST_DAY, Floats, to_date
from forecastai.review.web import words
from forecastai.review.web.picture import LETTER, Pen, Picture, Text

INK, MUTED, RULE = "#1f2937", "#5b6472", "#e5e7eb"
TICK_SPACING = 95  # the least room for a date's label
LEGEND_LINE = 20

Range = tuple[float, float]


class Mark(NamedTuple):
    outline: np.ndarray  # complex offsets from its centre, in pixels, and then a NaN
    pen: Pen

    @classmethod
    def polygon(cls, corners: int, radius: float, pen: Pen, turn: float = 0, inner: float = 1) -> Mark:
        """It has a corner at the top, before a `turn` of 0 to 1. An `inner` under 1 makes it a star."""
        at = np.arange(corners + 1)
        outline = -1j * radius * np.where(at % 2, inner, 1) * np.exp(2j * np.pi * (at / corners + turn))
        return cls(np.append(outline, np.nan), pen)


@dataclass
class Canvas:
    picture: Picture
    across: Range  # pixels: left and right
    down: Range  # top and bottom
    x: Range
    y: Range
    legend: dict[str, Pen | Mark] = field(default_factory=dict)  # what has been drawn with a label

    def pixels(self, x: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
        """Points beyond the area are held at its edge."""
        return self._scaled(x, self.x, self.across), self._scaled(y, self.y, self.down[::-1])

    def line(self, x: ArrayLike, y: ArrayLike, pen: Pen, label: str | None = None) -> None:
        """A line, or with a fill a shape, that is broken at NaN."""
        if np.isfinite(y).any():
            self.picture.draw(*self.pixels(x, y), pen)
            if label:
                self.legend[label] = pen

    def marks(self, x: ArrayLike, y: ArrayLike, mark: Mark, label: str | None = None) -> None:
        if np.size(x):
            _stamp(self.picture, *self.pixels(x, y), mark)
            if label:
                self.legend[label] = mark

    def stems(self, x: ArrayLike, start: ArrayLike, end: ArrayLike, pen: Pen) -> None:
        """Upright lines from `start` to `end`."""
        if np.size(x):
            ends = np.column_stack(np.broadcast_arrays(x, start, end, np.nan)[1:])
            self.line(np.repeat(x, 3), ends.ravel(), pen)

    def boxes(self, x: tuple[Any, Any], y: tuple[Any, Any], pen: Pen, label: str | None = None) -> None:
        left, right, bottom, top, gap = np.broadcast_arrays(*x, *y, np.nan)
        corners = [left, right, right, left, gap], [bottom, bottom, top, top, gap]
        across, up = (np.column_stack(each).ravel() for each in corners)
        self.line(across, up, pen, label)

    def text(
        self, x: float, y: float, text: str, shift: Range = (0, 0), color: str = MUTED, **style: Any
    ) -> None:
        across, down = self.pixels(x, y)
        self.picture.texts.append(
            Text(float(across) + shift[0], float(down) + shift[1], text, color, **style)
        )

    def value_axis(self, steps: int, unit: str = "", whole: bool = False) -> None:
        least = (self.y[1] - self.y[0]) / steps
        sizes = (size * 10.0 ** math.floor(math.log10(least)) for size in (1, 2, 5, 10, 20))
        step = max(next(size for size in sizes if size >= least), whole)
        ticks = step * np.arange(np.ceil(self.y[0] / step), np.floor(self.y[1] / step) + 1)
        self.line(np.tile([*self.x, np.nan], len(ticks)), np.repeat(ticks, 3), Pen(RULE, 0.8, layer=2))
        for tick in ticks.tolist():
            self.text(self.x[0], tick, _short(float(f"{tick:.6g}")) + unit, (-7, 4), align="right")

    def date_axis(self) -> None:
        """For an x in days since 1970."""
        ticks = _date_ticks(*self.x, max(int((self.across[1] - self.across[0]) / TICK_SPACING), 2))
        for day, name in ticks:
            self.text(day, self.y[0], name, (0, 18), align="center")
        self.marks([day for day, _ in ticks], self.y[0], Mark(np.array([0, 4j, np.nan]), Pen(MUTED)))

    @staticmethod
    def _scaled(values: ArrayLike, span: Range, pixels: Range) -> Floats:
        held = np.minimum(np.maximum(values, span[0]), span[1])
        return pixels[0] + (held - span[0]) / (span[1] - span[0]) * (pixels[1] - pixels[0])


def add_legend(picture: Picture, entries: dict[str, Pen | Mark], left: float) -> None:
    """Below all else, on as many lines as it takes. The picture grows to hold them."""
    x, picture.height = left, picture.height + LEGEND_LINE
    for label, style in entries.items():
        width = 34 + LETTER * len(label)
        if x > left and x + width > picture.width:
            x, picture.height = left, picture.height + LEGEND_LINE
        y = picture.height - LEGEND_LINE / 2
        if isinstance(style, Pen):
            style = Mark(np.array([-9 - 4j, 9 - 4j, 9 + 4j, -9 + 4j] if style.fill else [-9 + 0j, 9]), style)
        _stamp(picture, np.array([x + 9]), np.array([y]), style)
        picture.texts.append(Text(x + 23, y + 4, label, MUTED))
        x += width


def _stamp(picture: Picture, x: Floats, y: Floats, mark: Mark) -> None:
    points = ((x + 1j * y)[:, None] + mark.outline).ravel()
    picture.draw(points.real, points.imag, mark.pen)


def _short(value: float) -> str:
    for size, suffix in ((1e9, "bn"), (1e6, "M"), (1e4, "k")):
        if size <= abs(value) < 1e12:
            return f"{value / (1e3 if suffix == 'k' else size):g}{suffix}"
    return words.number(value) if abs(value) < 1e12 else f"{value:.2g}"


def _date_ticks(start: float, end: float, most: int) -> list[tuple[int, str]]:
    """At most `most` round days with their labels, in the finest unit that has so few."""
    days = np.clip([np.ceil(start), end], FIRST_DAY, LAST_DAY).astype(np.int64).astype("datetime64[D]")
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
