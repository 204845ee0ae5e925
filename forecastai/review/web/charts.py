"""The charts of the page and of `plot`. Every mark differs in shape, so colour is never needed."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from matplotlib.markers import CARETDOWN

from forecastai.core.panel import Flags, Floats
from forecastai.engine.result import Result
from forecastai.review.series import Rows, Series
from forecastai.review.web import words
from forecastai.review.web.canvas import INK, MUTED, Canvas, Range

BLUE, BAND, ORANGE, GREEN, EVENT = "#2563a8", "#dbe7f5", "#c2410c", "#0f766e", "#d9a520"
HOLLOW = {"markerfacecolor": "white", "markeredgewidth": 1.7, "zorder": 6}
FLAGGED = {"marker": "o", "markersize": 8, "color": ORANGE, **HOLLOW}
CORRECTED = {"marker": "o", "markersize": 5.5, "color": ORANGE, "zorder": 7}
UNSTORED = {"marker": "^", "markersize": 8, "color": MUTED, **HOLLOW}
DECIDED = {
    "Kept": {"marker": "s", "markersize": 8, "color": GREEN, "zorder": 8},
    "Set or accepted": {"marker": "D", "markersize": 7, "color": GREEN, "zorder": 8},
    "Stale override": {"marker": "X", "markersize": 10, "color": INK, "markeredgewidth": 0, "zorder": 8},
}
HEADROOM = 4  # times the cleaned series' peak: a taller outlier would flatten everything else
BAND_ROOM = 1.2  # times the tallest sale
LARGEST = 1e300  # leaves room for matplotlib's own arithmetic
GAP = 4.5  # usual steps without a row break the line; a long weekend is four
SPARK_ROWS = 26  # on each side of the outlier
MOST_LABELS = 6  # on values beyond the scale


def series_chart(series: Series, rows: slice, selected: int | None = None, titled: bool = False) -> Canvas:
    """Actuals, the band, events, corrections and overrides."""
    history = series.history
    x, qty, corrected = history.dates[rows], history.qty[rows], history.corrected[rows]
    size, top = ((1100, 500), 52) if titled else ((960, 420), 22)
    canvas = Canvas(size, (54, 72, 26, top), _span(x), _scale(series, rows))
    _draw_judged(canvas, series, series.result, rows, steps=6)
    if titled:
        title = words.label(series.unique_id, 70)
        canvas.text(canvas.x[0], canvas.y[1], title, (0, 26), color=INK, size=17, weight="bold")
    if selected is not None:
        day = [history.dates[selected]]
        canvas.stems(day, *canvas.y, color=INK, linewidth=0.9, dashes=(1, 3), zorder=2)
        canvas.marks(day, [canvas.y[1]], marker=CARETDOWN, markersize=7, color=INK)

    decided = np.full(len(history.dates), "", object)
    for date, override in series.overrides.items():
        if (row := series.row_of(date)) is not None:
            action = "Kept" if override["override"] == "keep" else "Set or accepted"
            decided[row] = "Stale override" if override["stale"] else action
    decided, flagged = decided[rows], series.flagged[rows]
    moved = (flagged | (decided != "")) & (corrected != qty)
    _draw_flags(canvas, x, qty, corrected, flagged & (decided != "Kept"), moved & (decided == ""), moved)
    unstored = series.result.is_outlier[rows] & ~flagged
    canvas.marks(x[unstored], qty[unstored], "Next run would flag", **UNSTORED)
    for name, style in DECIDED.items():
        canvas.marks(x[decided == name], corrected[decided == name], name, **style)
    _label_off_scale(canvas, x, qty)
    canvas.legend()
    return canvas


def trial_chart(series: Series, result: Result, rows: slice) -> Canvas:
    """What one detector makes of the series, on the scale that all of them share."""
    x, qty, corrected = series.history.dates[rows], series.history.qty[rows], result.corrected[rows]
    canvas = Canvas((470, 150), (46, 24, 24, 8), _span(x), _scale(series, rows))
    _draw_judged(canvas, series, result, rows, steps=3)
    moved = result.is_outlier[rows] & (corrected != qty)
    _draw_flags(canvas, x, qty, corrected, result.is_outlier[rows], moved, moved)
    return canvas


def sparkline(history: Rows, day: int) -> Canvas:
    """The periods around one outlier."""
    rows = around(len(history.dates), int(np.searchsorted(history.dates, day)), 2 * SPARK_ROWS + 1)
    x, qty, corrected = history.dates[rows], history.qty[rows], history.corrected[rows]
    canvas = Canvas((240, 46), (5, 5, 5, 5), _span(x), _limits(qty, corrected, from_zero=False))
    canvas.line(*_broken(x, qty, _step(x)), color=MUTED, linewidth=1)
    moved = (x == day) & (corrected != qty)
    _draw_flags(canvas, x, qty, corrected, x == day, moved, moved)
    return canvas


def runs_chart(names: Sequence[str], values: Sequence[float], unit: str = "") -> Canvas:
    """One bar for each run, oldest first."""
    heights, slots = np.minimum(values, LARGEST), max(len(values), 12)
    canvas = Canvas((560, 170), (54, 24, 26, 10), (-0.6, slots - 0.4), _limits(heights, heights))
    canvas.value_axis(3, unit, whole=not unit)
    bars = [_box(at - 0.35, at + 0.35, 0, height) for at, height in enumerate(heights)]
    canvas.shapes(bars, facecolors=["#9dbbdd"] * (len(bars) - 1) + [BLUE], zorder=2)
    for at in range(len(names) - 1, -1, -(slots // 6)):
        canvas.text(at, 0, names[at], (0, -18), ha="center")
    return canvas


def around(length: int, row: int, width: int) -> slice:
    """`width` of `length` rows, with `row` as near their middle as the ends allow."""
    start = max(min(row - width // 2, length - width), 0)
    return slice(start, min(start + width, length))


def _draw_judged(canvas: Canvas, series: Series, result: Result, rows: slice, steps: int) -> None:
    x, qty = series.history.dates[rows], series.history.qty[rows]
    kinds = series.event_kinds[rows]
    in_event = np.array([kind is not None for kind in kinds])
    canvas.value_axis(steps)
    canvas.date_axis()
    across, up = _broken(x, qty, _step(x))
    canvas.line(
        across, up, "Actual", color=INK, linewidth=1.2 if len(x) < canvas.size[0] / 5 else 0.9, zorder=4
    )
    known = np.pad(np.isfinite(up), 1)
    alone = known[1:-1] & ~known[:-2] & ~known[2:]
    canvas.marks(across[alone], up[alone], marker=".", markersize=4, color=INK, zorder=4)

    judged, half = np.isfinite(result.upper[rows]), _step(x) / 2
    expected = _broken(x[judged], result.expected[rows][judged], _step(x))
    canvas.line(*expected, "Expected", color=BLUE, linewidth=1.2, dashes=(3, 2), zorder=3)
    # The band does not apply to an event's periods, so it has a gap there.
    lower, upper, outlines = result.lower[rows], result.upper[rows], []
    for start, end in _runs(judged & ~in_event):
        at = np.array([start, *range(start, end), end - 1])
        across = np.array([x[start] - half, *x[start:end], x[end - 1] + half])
        outlines.append(np.column_stack([np.r_[across, across[::-1]], np.r_[lower[at], upper[at[::-1]]]]))
    canvas.shapes(outlines, "Usual range", facecolors=BAND, zorder=1)
    if in_event.any():
        common = [kind for kind, _ in Counter(filter(None, kinds)).most_common()]
        name = f"Event: {words.label(', '.join(map(str, common)), 18)}"
        low, high = canvas.y
        spans = [(x[start] - half, x[end - 1] + half) for start, end in _runs(in_event)]
        canvas.shapes([_box(*span, low, high) for span in spans], facecolors=EVENT, alpha=0.1, zorder=1.2)
        strip = low + (high - low) * 0.1 / steps
        canvas.shapes([_box(*span, low, strip) for span in spans], name, facecolors=EVENT, zorder=2)


def _draw_flags(
    canvas: Canvas, x: np.ndarray, qty: Floats, corrected: Floats, flagged: Flags, dotted: Flags, moved: Flags
) -> None:
    canvas.stems(x[moved], qty[moved], corrected[moved], color=ORANGE, linewidth=1.1, zorder=5)
    canvas.marks(x[flagged], qty[flagged], "Outlier", **FLAGGED)
    canvas.marks(x[dotted], corrected[dotted], "Corrected", **CORRECTED)


def _label_off_scale(canvas: Canvas, x: np.ndarray, qty: Floats) -> None:
    beyond = np.flatnonzero((qty > canvas.y[1]) | (qty < canvas.y[0]))
    for row in beyond[np.argsort(-np.abs(qty[beyond]))[:MOST_LABELS]]:
        above = qty[row] > canvas.y[1]
        text = f"{'↑' if above else '↓'} {words.number(qty[row])}"
        side = {"ha": "right" if x[row] > np.mean(canvas.x) else "left", "color": INK}
        canvas.text(x[row], canvas.y[int(above)], text, (-8 if side["ha"] == "right" else 8, 5), **side)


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


def _runs(flags: Flags) -> list[list[int]]:
    """The start and end of each stretch of True."""
    return np.flatnonzero(np.diff(np.pad(flags, 1))).reshape(-1, 2).tolist()


def _span(x: np.ndarray) -> Range:
    return x[0] - _step(x) / 2, x[-1] + _step(x) / 2


def _step(x: np.ndarray) -> float:
    """The usual days from one row to the next."""
    return max(float(np.median(np.diff(x))), 1) if len(x) > 1 else 1


def _broken(x: np.ndarray, y: Floats, step: float) -> tuple[Floats, Floats]:
    gaps = np.flatnonzero(np.diff(x) > GAP * step) + 1
    return np.insert(x.astype(np.float64), gaps, np.nan), np.insert(y, gaps, np.nan)


def _box(left: float, right: float, bottom: float, top: float) -> list[Range]:
    return [(left, bottom), (right, bottom), (right, top), (left, top)]
