"""Figures, dates and users' text as the page and the charts write them."""

import datetime as dt
import math

from forecastai.core.wording import exactly
from forecastai.engine.reasons import MONTHS, WEEKDAYS

MONTH_NAMES = [name[:3] for name in MONTHS.split()]
TYPED_DIGITS = 12
NOTHING = "\N{EN DASH}"


def number(value: float | None) -> str:
    """Every digit of a figure that was typed or counted. Of a computed one, those that matter."""
    if value is None or math.isnan(value):
        return NOTHING
    if float(f"{value:.{TYPED_DIGITS}g}") == value:
        return exactly(value)
    if not 0.1 <= abs(value) < 1e15:
        return f"{value + 0.0:.3g}"
    return f"{value:,.{1 if abs(value) >= 100 else 2}f}".rstrip("0").rstrip(".")


def rough(value: float | None) -> str:
    """An estimate or a total, whose decimals would be noise."""
    return number(float(round(value)) if value is not None and 10 <= abs(value) < 1e15 else value)


def decided(action: str, value: float | None) -> str:
    did = {"keep": "Kept", "accept": "Accepted", "set": "Set to", "clear": "Cleared", "note": "Noted"}[action]
    return did if value is None else f"{did} {number(value)}"


def percent(share: float) -> str:
    return f"{share:.2%}"


def day(date: dt.date | str, weekday: bool = False) -> str:
    date = dt.date.fromisoformat(date) if isinstance(date, str) else date
    name = f"{WEEKDAYS.split()[date.weekday()][:3]} " if weekday else ""
    return f"{name}{date.day} {MONTH_NAMES[date.month - 1]} {date.year}"


def moment(time: dt.datetime) -> str:
    local = time.astimezone()
    return f"{day(local.date())}, {local:%H:%M}"


def label(text: str, longest: int) -> str:
    """Users' text for a chart: cut to fit, and with the characters that SVG cannot hold spelled out."""
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[: longest + 1])
    return text if len(text) <= longest else text[: longest - 1] + "\N{HORIZONTAL ELLIPSIS}"
