"""The charts of the page and of `plot`. Every mark differs in shape, so colour is never needed."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from forecastai.core.incident import Incident
from forecastai.core.panel import Flags, Floats, to_day
from forecastai.engine.result import Result
from forecastai.review.evidence import Evidence
from forecastai.review.groups import Totals
from forecastai.review.series import Rows, Series
from forecastai.review.web import words
from forecastai.review.web.canvas import INK, MUTED, Canvas, Mark, Range, add_legend
from forecastai.review.web.picture import LETTER, Pen, Picture, Text

BLUE, BAND, ORANGE, GREEN, EVENT, VIOLET = "#2563a8", "#dbe7f5", "#c2410c", "#0f766e", "#d9a520", "#6d4aa8"
RED = "#9a2b0b"
FLAGGED = Mark.polygon(12, 4, Pen(ORANGE, 1.7, "white", layer=7))
CORRECTED = Mark.polygon(12, 3.2, Pen(fill=ORANGE, layer=8))
UNSTORED = Mark.polygon(3, 5, Pen(MUTED, 1.7, "white", layer=7))
ALONE = Mark.polygon(6, 1.5, Pen(fill=INK, layer=5))
SELECTED = Mark.polygon(3, 5, Pen(fill=INK, layer=8), turn=0.5)
HOLIDAY = Mark.polygon(10, 5.5, Pen(fill=VIOLET, layer=6), inner=0.45)
DECIDED = {
    "Kept": Mark.polygon(4, 6, Pen(fill=GREEN, layer=9), turn=1 / 8),
    "Set or accepted": Mark.polygon(4, 6, Pen(fill=GREEN, layer=9)),
    "Stale override": Mark.polygon(8, 7.5, Pen(fill=INK, layer=9), turn=1 / 8, inner=0.35),
}
HEADROOM = 4  # times the cleaned series' peak: a taller outlier would flatten everything else
BAND_ROOM = 1.2  # times the tallest sale
LARGEST = 1e300  # leaves room for the arithmetic of scaling
GAP = 4.5  # usual steps without a row break the line; a long weekend is four
SPARK_ROWS = 26  # on each side of the outlier
WINDOW = 160  # rows that even a phone can show apart: three years of weeks, or five months of days
ROW_PIXELS = 2.3  # the least for each row, past that. A year of days then fills a strip of the page.
MOST_STRIPS, MOST_LANES = 40, 6
LEFT, RIGHT = 54, 22  # margins

Strip = tuple[slice, Canvas]


def series_chart(
    series: Series,
    evidence: Evidence,
    rows: slice,
    selected: int | None = None,
    width: int = 960,
    title: str = "",
) -> tuple[Picture, list[Strip]]:
    """Actuals, the band, events, corrections and overrides, above the evidence.

    More rows than fit across are cut into strips, one below another, on one scale.
    """
    picture, dates, scale = Picture(width, 30 * bool(title)), series.history.dates, _scale(series, rows)
    if title:
        picture.texts.append(Text(LEFT, 26, words.label(title, 70), INK, size=17, bold=True))
    start, stop, _ = rows.indices(len(dates))
    count = min(-int((start - stop) // max((width - LEFT - RIGHT) / ROW_PIXELS, WINDOW)), MOST_STRIPS)
    strips: list[Strip] = []
    legend: dict[str, Pen | Mark] = {}
    for first, past in pairwise(np.linspace(start, stop, count + 1).astype(int).tolist()):
        part = slice(first, past)
        canvas = _below(picture, 120 if count > 1 else 110 + width * 2 // 9, _span(dates[part]), scale, 26)
        canvas.legend = legend
        _draw_judged(canvas, series, series.result, part, steps=3 if count > 1 else 6)
        _draw_decided(canvas, series, part)
        days = [day for day in map(to_day, evidence.holidays) if canvas.x[0] <= day <= canvas.x[1]]
        canvas.marks(days, canvas.y[0], HOLIDAY, "Public holiday")
        _draw_incidents(canvas, series.incidents, _step(dates[part]))
        strips.append((part, canvas))
    add_legend(picture, legend, LEFT if width > 500 else 4)
    lanes = _draw_lanes(picture, series, evidence, rows) if count == 1 else []
    for part, canvas in strips:
        if selected is not None and part.start <= selected < part.stop:
            canvas.marks([dates[selected]], canvas.y[1], SELECTED)
            for each in (canvas, *lanes):
                each.stems([dates[selected]], *each.y, Pen(INK, 0.9, dashes=(1, 3), layer=3))
    return picture, strips


def totals_chart(totals: Totals, incident: Incident) -> Picture:
    """A group's sales against what was expected of it, around an incident."""
    x, step = totals.dates, _step(totals.dates)
    picture, both = Picture(560, 0), np.concatenate([totals.actual, totals.expected])
    canvas = _below(picture, 190, _span(x), _limits(both, both), 26)
    canvas.value_axis(5)
    canvas.date_axis()
    canvas.line(*_broken(x, totals.actual, step), Pen(INK, 1.4, layer=5), "Actual")
    canvas.line(*_broken(x, totals.expected, step), Pen(BLUE, 1.4, dashes=(4, 3), layer=6), "Expected")
    _draw_incidents(canvas, [incident], step)
    add_legend(picture, canvas.legend, LEFT)
    return picture


def trial_chart(series: Series, result: Result, rows: slice) -> Picture:
    """What one detector makes of the series, on the scale that all of them share."""
    x, qty, corrected = series.history.dates[rows], series.history.qty[rows], result.corrected[rows]
    canvas = Canvas(Picture(470, 150), (46, 446), (8, 126), _span(x), _scale(series, rows))
    _draw_judged(canvas, series, result, rows, steps=3)
    moved = result.is_outlier[rows] & (corrected != qty)
    _draw_flags(canvas, x, qty, corrected, result.is_outlier[rows], moved, moved)
    return canvas.picture


def sparkline(history: Rows, day: int) -> Picture:
    """The periods around one outlier."""
    rows = around(len(history.dates), int(np.searchsorted(history.dates, day)), 2 * SPARK_ROWS + 1)
    x, qty, corrected = history.dates[rows], history.qty[rows], history.corrected[rows]
    canvas = Canvas(Picture(240, 46), (5, 235), (5, 41), _span(x), _limits(qty, corrected, from_zero=False))
    canvas.line(*_broken(x, qty, _step(x)), Pen(MUTED))
    moved = (x == day) & (corrected != qty)
    _draw_flags(canvas, x, qty, corrected, x == day, moved, moved)
    return canvas.picture


def runs_chart(names: Sequence[str], values: Sequence[float], unit: str = "") -> Picture:
    """One bar for each run, oldest first."""
    heights, slots, at = np.minimum(values, LARGEST), max(len(values), 12), np.arange(len(values))
    canvas = Canvas(Picture(560, 170), (54, 534), (10, 146), (-0.6, slots - 0.4), _limits(heights, heights))
    canvas.value_axis(3, unit, whole=not unit)
    for bars, color in ((slice(-1), "#9dbbdd"), (slice(-1, None), BLUE)):
        canvas.boxes((at[bars] - 0.35, at[bars] + 0.35), (0, heights[bars]), Pen(fill=color, layer=3))
    for bar in range(len(names) - 1, -1, -(slots // 6)):
        canvas.text(bar, 0, names[bar], (0, 18), align="center")
    return canvas.picture


def around(length: int, row: int, width: int) -> slice:
    """`width` of `length` rows, with `row` as near their middle as the ends allow."""
    start = max(min(row - width // 2, length - width), 0)
    return slice(start, min(start + width, length))


def _below(picture: Picture, height: int, x: Range, y: Range, margin: int) -> Canvas:
    """An area under what the picture has so far, with room for a line of text above it."""
    top = picture.height + 22
    picture.height = top + height + margin
    return Canvas(picture, (LEFT, picture.width - RIGHT), (top, top + height), x, y)


def _draw_lanes(picture: Picture, series: Series, evidence: Evidence, rows: slice) -> list[Canvas]:
    """A low chart for each kind of related series, and for each driver."""
    x, lanes = series.history.dates[rows], []
    named = [(f"{name}, against their usual", values, "x") for name, values in evidence.related.items()]
    named += [(name, values, "") for name, values in evidence.drivers.items()]
    for name, values, unit in named[:MOST_LANES]:
        values = np.where(np.isfinite(values[rows]), values[rows], np.nan)
        if not np.isnan(values).all():
            canvas = _below(picture, 38, _span(x), _limits(values, values, from_zero=False), 6)
            canvas.value_axis(2, unit)
            canvas.line(*_broken(x, values, _step(x)), Pen(VIOLET if unit else GREEN, 1.1, layer=4))
            canvas.text(canvas.x[0], canvas.y[1], words.label(name, 44), (0, -6), INK)
            lanes.append(canvas)
    return lanes


def _draw_judged(canvas: Canvas, series: Series, result: Result, rows: slice, steps: int) -> None:
    x, qty = series.history.dates[rows], series.history.qty[rows]
    kinds, step = series.event_kinds[rows], _step(x)
    in_event = np.array([kind is not None for kind in kinds])
    canvas.value_axis(steps)
    canvas.date_axis()
    across, up = _broken(x, qty, step)
    canvas.line(across, up, Pen(INK, 1.2 if len(x) < canvas.picture.width / 5 else 0.9, layer=5), "Actual")
    known = np.concatenate([[False], np.isfinite(up), [False]])
    alone = known[1:-1] & ~known[:-2] & ~known[2:]
    canvas.marks(across[alone], up[alone], ALONE)

    judged, half = np.isfinite(result.upper[rows]), step / 2
    expected = _broken(x[judged], result.expected[rows][judged], step)
    canvas.line(*expected, Pen(BLUE, 1.2, dashes=(3.6, 2.4), layer=4), "Expected")
    # The band does not apply to an event's periods, so it has a gap there.
    lower, upper, sides, heights = result.lower[rows], result.upper[rows], [np.empty(0)], [np.empty(0)]
    for start, end in _runs(judged & ~in_event).tolist():
        at = np.array([start, *range(start, end), end - 1])
        across = np.array([x[start] - half, *x[start:end], x[end - 1] + half])
        sides += [across, across[::-1], np.array([np.nan])]
        heights += [lower[at], upper[at[::-1]], np.array([np.nan])]
    canvas.line(np.concatenate(sides), np.concatenate(heights), Pen(fill=BAND), "Usual range")
    if in_event.any():
        common = [kind for kind, _ in Counter(filter(None, series.event_kinds)).most_common()]
        name = f"Event: {words.label(', '.join(map(str, common)), 18)}"
        (low, high), (starts, ends) = canvas.y, _runs(in_event).T
        spans = x[starts] - half, x[ends - 1] + half
        canvas.boxes(spans, canvas.y, Pen(fill=EVENT, opacity=0.1, layer=1))
        canvas.boxes(spans, (low, low + (high - low) * 0.1 / steps), Pen(fill=EVENT, layer=3), name)


def _draw_incidents(canvas: Canvas, incidents: Sequence[Incident], step: float) -> None:
    days = np.array([[to_day(one.first_date), to_day(one.last_date)] for one in incidents]).reshape(-1, 2)
    days = days[(days[:, 1] >= canvas.x[0]) & (days[:, 0] <= canvas.x[1])]
    spans, (low, high) = (days[:, 0] - step / 2, days[:, 1] + step / 2), canvas.y
    canvas.boxes(spans, canvas.y, Pen(fill=RED, opacity=0.08, layer=1))
    canvas.boxes(spans, (high - (high - low) / 40, high), Pen(fill=RED, layer=3), "Incident")


def _draw_decided(canvas: Canvas, series: Series, rows: slice) -> None:
    """What is stored, and what the next run would add to it."""
    history = series.history
    x, qty, corrected = history.dates[rows], history.qty[rows], history.corrected[rows]
    decided = np.full(len(history.dates), "", object)
    for date, override in series.overrides.items():
        if (row := series.row_of(date)) is not None:
            action = "Kept" if override["override"] == "keep" else "Set or accepted"
            decided[row] = "Stale override" if override["stale"] else action
    decided, flagged = decided[rows], series.flagged[rows]
    moved = (flagged | (decided != "")) & (corrected != qty)
    _draw_flags(canvas, x, qty, corrected, flagged & (decided != "Kept"), moved & (decided == ""), moved)
    unstored = series.result.is_outlier[rows] & ~flagged
    canvas.marks(x[unstored], qty[unstored], UNSTORED, "Next run would flag")
    for name, mark in DECIDED.items():
        canvas.marks(x[decided == name], corrected[decided == name], mark, name)
    _label_off_scale(canvas, x, qty)


def _draw_flags(
    canvas: Canvas, x: np.ndarray, qty: Floats, corrected: Floats, flagged: Flags, dotted: Flags, moved: Flags
) -> None:
    canvas.stems(x[moved], qty[moved], corrected[moved], Pen(ORANGE, 1.1, layer=6))
    canvas.marks(x[flagged], qty[flagged], FLAGGED, "Outlier")
    canvas.marks(x[dotted], corrected[dotted], CORRECTED, "Corrected")


def _label_off_scale(canvas: Canvas, x: np.ndarray, qty: Floats) -> None:
    """The largest first, and each only where there is still room for it."""
    beyond = np.flatnonzero((qty > canvas.y[1]) | (qty < canvas.y[0]))
    taken: list[tuple[bool, float, float]] = []
    for row in beyond[np.argsort(-np.abs(qty[beyond]))].tolist():
        above, at = bool(qty[row] > canvas.y[1]), float(canvas.pixels(x[row], 0)[0])
        text = f"{'↑' if above else '↓'} {words.number(qty[row])}"
        width = LETTER * (len(text) + 2)
        left = min(max(at - width / 2, canvas.across[0]), canvas.picture.width - width)
        if not any(side == above and start < left + width and left < end for side, start, end in taken):
            taken.append((above, left, left + width))
            canvas.text(x[row], qty[row], text, (left + width / 2 - at, -8), ORANGE, align="center")


def _scale(series: Series, rows: slice) -> Range:
    """With some room for the band, whose top is often far above every sale."""
    qty, corrected = series.history.qty[rows], series.history.corrected[rows]
    unmoved = series.flagged[rows] & (corrected == qty)
    low, high = _limits(qty, np.where(unmoved, series.result.expected[rows], corrected))
    ordinary = np.array([kind is None for kind in series.event_kinds[rows]])
    band = np.nan_to_num(series.result.upper[rows][ordinary]).max(initial=0)
    return low, float(np.clip(band, high, BAND_ROOM * high))


def _limits(qty: Floats, corrected: Floats, from_zero: bool = True) -> Range:
    """Wide enough for every value but those that dwarf the cleaned series."""
    every = np.concatenate([qty, corrected, [0.0] if from_zero else []])
    reach = min(HEADROOM * min(np.abs(np.nan_to_num(corrected)).max(), LARGEST) or LARGEST, LARGEST)
    shown = np.clip(every[~np.isnan(every)], -reach, reach)
    low, high = float(shown.min(initial=reach)), float(shown.max(initial=-reach))
    if high - low < 1 / LARGEST:
        return (0, 1) if high <= 0 else (0, 2 * high + 1)
    margin = (high - low) / 20
    return low - margin * (low != 0), high + margin


def _runs(flags: Flags) -> np.ndarray:
    """The start and end of each stretch of True."""
    return np.flatnonzero(np.diff(np.pad(flags, 1))).reshape(-1, 2)


def _span(x: np.ndarray) -> Range:
    return x[0] - _step(x) / 2, x[-1] + _step(x) / 2


def _step(x: np.ndarray) -> float:
    """The usual days from one row to the next."""
    return max(float(np.sort(np.diff(x))[(len(x) - 2) // 2]), 1) if len(x) > 1 else 1


def _broken(x: np.ndarray, y: Floats, step: float) -> tuple[Floats, Floats]:
    gaps = np.flatnonzero(np.diff(x) > GAP * step) + 1
    if not len(gaps):
        return x.astype(np.float64), y
    return np.insert(x.astype(np.float64), gaps, np.nan), np.insert(y, gaps, np.nan)
