"""The charts of the page and of `plot`. Every mark differs in shape, so colour is never needed."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from forecastai.db.review import History
from forecastai.outliers.result import Result
from forecastai.panel import Flags, Floats
from forecastai.pipeline.inspection import Series
from forecastai.web import words
from forecastai.web.canvas import INK, MUTED, Canvas, Range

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
LARGEST = 1e300  # leaves room for matplotlib's own arithmetic
GAP = 4.5  # usual steps without a row break the line; a long weekend is four
SPARK_ROWS = 30  # on each side of the outlier
MOST_LABELS = 6  # on values beyond the scale


def series_chart(series: Series, rows: slice, selected: int | None = None, titled: bool = False) -> Canvas:
    """Actuals, the band, events, corrections and overrides."""
    history = series.history
    x, qty, corrected = history.dates[rows], history.qty[rows], history.corrected[rows]
    size, top = ((1100, 500), 52) if titled else ((960, 420), 22)
    canvas = Canvas(size, (54, 66, 26, top), _span(x), _scale(series, rows))
    _draw_judged(canvas, series, series.result, rows, steps=6)
    if titled:
        title = words.label(series.unique_id, 70)
        canvas.text(canvas.x[0], canvas.y[1], title, (0, 26), color=INK, size=17, weight="bold")
    if selected is not None:
        canvas.stems([history.dates[selected]], *canvas.y, color=INK, alpha=0.1, linewidth=14, solid_capstyle="butt")

    decided = np.full(len(history.dates), "", object)
    for date, override in series.overrides.items():
        if (row := series.row_of(date)) is not None:
            action = "Kept" if override["action"] == "keep" else "Set or accepted"
            decided[row] = "Stale override" if series.is_stale(date) else action
    decided, flagged = decided[rows], series.flagged[rows]
    moved = (flagged | (decided != "")) & (corrected != qty)
    _draw_flags(canvas, x, qty, corrected, flagged & (decided != "Kept"), moved & (decided == ""), moved)
    unstored = series.result.is_outlier[rows] & ~flagged
    canvas.marks(x[unstored], qty[unstored], "Next run would flag", **UNSTORED)
    for name, style in DECIDED.items():
        canvas.marks(x[decided == name], corrected[decided == name], name, **style)
    _label_off_scale(canvas, x, qty)
    canvas.legend(columns=10)
    return canvas


def trial_chart(series: Series, result: Result, rows: slice) -> Canvas:
    """What one detector makes of the series, on the scale that all of them share."""
    x, qty, corrected = series.history.dates[rows], series.history.qty[rows], result.corrected[rows]
    canvas = Canvas((470, 150), (46, 24, 24, 8), _span(x), _scale(series, rows))
    _draw_judged(canvas, series, result, rows, steps=3)
    moved = result.is_outlier[rows] & (corrected != qty)
    _draw_flags(canvas, x, qty, corrected, result.is_outlier[rows], moved, moved)
    return canvas


def sparkline(history: History, day: int) -> Canvas:
    """The periods around one outlier."""
    rows = around(len(history.dates), int(np.searchsorted(history.dates, day)), 2 * SPARK_ROWS + 1)
    x, qty, corrected = history.dates[rows], history.qty[rows], history.corrected[rows]
    canvas = Canvas((190, 44), (5, 5, 5, 5), _span(x), _limits(qty, corrected))
    canvas.line(*_broken(x, qty), color=MUTED, linewidth=1)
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
    across, up = _broken(x, qty)
    canvas.line(across, up, "Actual", color=INK, linewidth=1.2 if len(x) < 3 * steps * 10 else 0.9, zorder=4)
    known = np.pad(np.isfinite(up), 1)
    alone = known[1:-1] & ~known[:-2] & ~known[2:]
    canvas.marks(across[alone], up[alone], marker=".", markersize=4, color=INK, zorder=4)

    # An event's own bounds are far wider, so the band passes over it as if it were an ordinary period.
    judged = np.isfinite(result.upper[rows])
    expected = result.expected[rows]
    canvas.line(x[judged], expected[judged], "Expected", color=BLUE, linewidth=1.3, dashes=(3, 2), zorder=3)
    if (banded := judged & ~in_event).any():
        edges = np.concatenate([result.lower[rows][banded], result.upper[rows][banded][::-1]])
        outline = np.column_stack([np.concatenate([x[banded], x[banded][::-1]]), edges])
        canvas.shapes([outline], "Usual range", facecolors=BAND, zorder=1)
    if in_event.any():
        common = [kind for kind, _ in Counter(filter(None, kinds)).most_common()]
        name = f"Event: {words.label(', '.join(map(str, common)), 18)}"
        half, (low, high) = _step(x) / 2, canvas.y
        starts, ends = np.flatnonzero(np.diff(np.pad(in_event, 1))).reshape(-1, 2).T
        spans = list(zip(x[starts] - half, x[ends - 1] + half, strict=True))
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
    return _limits(series.history.qty[rows], series.history.corrected[rows])


def _limits(qty: Floats, corrected: Floats) -> Range:
    """From zero, and wide enough for every value but those that dwarf the cleaned series."""
    every, clean = (np.clip(np.nan_to_num(values), -LARGEST, LARGEST) for values in (qty, corrected))
    reach = HEADROOM * np.abs(clean).max() or LARGEST
    shown = np.clip(np.concatenate([every, clean, [0]]), -reach, reach)
    low, high = float(shown.min()), float(shown.max())
    return (1.05 * low, 1.05 * high) if high - low > 1 / LARGEST else (0, 1)


def _span(x: np.ndarray) -> Range:
    return x[0] - _step(x) / 2, x[-1] + _step(x) / 2


def _step(x: np.ndarray) -> float:
    """The usual days from one row to the next."""
    return max(float(np.median(np.diff(x))), 1) if len(x) > 1 else 1


def _broken(x: np.ndarray, y: Floats) -> tuple[Floats, Floats]:
    gaps = np.flatnonzero(np.diff(x) > GAP * _step(x)) + 1
    return np.insert(x.astype(np.float64), gaps, np.nan), np.insert(y, gaps, np.nan)


def _box(left: float, right: float, bottom: float, top: float) -> list[Range]:
    return [(left, bottom), (right, bottom), (right, top), (left, top)]
