"""The page's addresses. Ids travel in the query, where any character is safe, with the queue's filters."""

import datetime as dt
from collections.abc import Callable
from typing import Any, TypeVar

from flask import request, url_for

from forecastai.core.errors import InputError
from forecastai.db.decisions.listing import Filters, Place

T = TypeVar("T")

FILTERS = ("show", "search", "new", "direction", "since", "until", "page")
ON_SERIES = ("id", "date", "place", "whole")


def argument(name: str, parse: Callable[[str], T]) -> T | None:
    """A parameter of the address, or None if it is absent or empty."""
    text = request.args.get(name)
    try:
        if text and "\0" in text:
            raise ValueError
        return parse(text) if text else None
    except (ValueError, KeyError):
        raise InputError(f"The address has a bad `{name}`: {text!r:.60}.") from None


def date_argument(name: str) -> dt.date | None:
    return argument(name, dt.date.fromisoformat)


def series_id() -> str:
    return argument("id", str) or ""


def filters() -> Filters:
    show = argument("show", {"all": "all", "stale": "stale"}.__getitem__)
    return Filters(
        search=argument("search", str.strip),
        since=date_argument("since"),
        until=date_argument("until"),
        direction=argument("direction", {"up": "up", "down": "down"}.__getitem__),  # type: ignore[arg-type]
        unreviewed=show is None,
        new=bool(argument("new", str)),
        stale=show == "stale",
    )


def place() -> Place | None:
    """Where the series on view stood in the queue when it was opened."""

    def parse(text: str) -> Place:
        date, *figures = text.split("_")
        qty, corrected, expected = (float(figure) if figure else None for figure in figures)
        return Place(series_id(), dt.date.fromisoformat(date), qty, corrected, expected)

    return argument("place", parse)


def link(endpoint: str, **changes: Any) -> str:
    """An address that keeps the queue's filters. A change to None drops a parameter."""
    kept: dict[str, Any] = {name: request.args.get(name) or None for name in FILTERS}
    return url_for(endpoint, **kept | changes)


def series_link(endpoint: str, **changes: Any) -> str:
    """The same, staying on this series."""
    return link(endpoint, **{name: request.args.get(name) for name in ON_SERIES} | changes)


def row_link(row: dict[str, Any]) -> str:
    """The series of a row of the queue."""
    at = Place.of(row)
    place = "_".join(
        "" if part is None else str(part) for part in (at.date, at.qty, at.corrected_qty, at.expected)
    )
    return link("series.show", id=at.unique_id, date=at.date, place=place)
