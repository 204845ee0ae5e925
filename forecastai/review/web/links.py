"""The page's addresses. Ids travel in the query, where any character is safe, with the queue's filters."""

import datetime as dt
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from flask import g, request, url_for

from forecastai.core.errors import InputError
from forecastai.db.decisions.listing import Filters, Place

FILTERS = ("show", "search", "new", "direction", "since", "until", "series", "by", "page")
WHERE = "where."  # before the name of an attribute
ON_SERIES = ("id", "date", "place", "whole")


def argument[T](name: str, parse: Callable[[str], T]) -> T | None:
    """A parameter of the address, or None if it is absent or empty."""
    text = request.args.get(name)
    try:
        if text and "\0" in name + text:
            raise ValueError
        return parse(text) if text else None
    except ValueError, KeyError:
        raise InputError(f"The address has a bad `{name}`: {text!r:.60}.") from None


def date_argument(name: str) -> dt.date | None:
    return argument(name, dt.date.fromisoformat)


def series_id() -> str:
    return argument("id", str) or ""


def filters() -> Filters:
    show = argument("show", {"all": "all", "stale": "stale"}.__getitem__)
    where = {
        name.removeprefix(WHERE): [argument(name, str) or ""] for name in carried() if name.startswith(WHERE)
    }
    return Filters(
        series=argument("series", lambda name: [name]),
        where=where,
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


def carried() -> dict[str, str]:
    """The queue's filters, as the address has them."""
    return {
        name: value
        for name, value in request.args.items()
        if value and (name in FILTERS or name.startswith(WHERE))
    }


def link(endpoint: str, /, **changes: Any) -> str:
    """An address that keeps the queue's filters. A change to None drops a parameter."""
    given = {name: value for name, value in (carried() | changes).items() if value is not None}
    return _path(endpoint) + (f"?{urlencode(given)}" if given else "")


def queue_link(filters: Filters) -> str:
    """All the outliers of some dates, direction and group."""
    where = {WHERE + name: values[0] for name, values in (filters.where or {}).items()}
    return link(
        "queue.show",
        show="all",
        since=filters.since,
        until=filters.until,
        direction=filters.direction,
        **where,
    )


def series_link(endpoint: str, /, **changes: Any) -> str:
    """The same, staying on this series."""
    return link(endpoint, **{name: request.args.get(name) for name in ON_SERIES} | changes)


def row_link(row: dict[str, Any]) -> str:
    """The series of a row of the queue."""
    at = Place.of(row)
    place = "_".join(
        "" if part is None else str(part) for part in (at.date, at.qty, at.corrected_qty, at.expected)
    )
    return link("series.show", id=at.unique_id, date=at.date, place=place)


def row_key(unique_id: str, date: dt.date) -> str:
    """Names the row on which the queue's cursor is to stand."""
    return f"{date}_{unique_id}"


def on_view(row: dict[str, Any]) -> dict[str, Any]:
    """The parameters by which a decision says what its planner saw."""
    seen = {"seen": row["qty"], "over": row["decision_id"], "suggested": row.get("suggestion")}
    return {"id": row["unique_id"], "date": row["date"], **seen}


def _path(endpoint: str) -> str:
    """A view has up to a hundred links to a few paths."""
    paths = g.setdefault("paths", {})
    if endpoint not in paths:
        paths[endpoint] = url_for(endpoint)
    return paths[endpoint]
