"""The engine for pandas, Polars and Arrow frames."""

import datetime as dt
import warnings
from collections.abc import Sequence
from os import PathLike
from typing import Any

from narwhals.typing import IntoDataFrame

from forecastai.core.config_file import SettingsSource, load_settings
from forecastai.core.errors import InputError
from forecastai.engine.incidents.watching import clean_table
from forecastai.engine.summary import add_incidents, summarise
from forecastai.transfer.frames import Names, read_events, read_frame

AsOf = dt.date | str | None
type EventsSource = IntoDataFrame | str | PathLike[str] | None


class OutlierDetector:
    """Finds and corrects outliers in one series or many.

    `settings` is the `outlier_detection` mapping or the path of a YAML file. After each call, `summary`
    holds the counts that `forecastai outliers run --json` would print.
    """

    def __init__(self, settings: SettingsSource = None) -> None:
        self.settings = load_settings(settings)
        self.summary: dict[str, Any] = {}

    def clean(
        self,
        demand: Any,
        *,
        events: EventsSource = None,
        as_of: AsOf = None,
        id_column: str | Sequence[str] | None = None,
        date_column: str | None = None,
        qty_column: str | None = None,
    ) -> Any:
        """See `forecastai.clean`."""
        rows = read_frame(demand, self.settings.context, Names(id_column, date_column, qty_column))
        result, incidents = clean_table(
            rows.panel, self.settings, _date(as_of), read_events(events, rows.panel)
        )
        self.summary = summarise(result.counts)
        add_incidents(self.summary, incidents)
        for warning in self.summary["warnings"]:
            warnings.warn(warning, stacklevel=2)
        return rows.with_result(result)


def clean(
    frame: Any,
    settings: SettingsSource = None,
    *,
    events: EventsSource = None,
    as_of: AsOf = None,
    id_column: str | Sequence[str] | None = None,
    date_column: str | None = None,
    qty_column: str | None = None,
) -> Any:
    """Clean demand, and return a new frame of the same kind, with its own columns and then ours.

    `frame` is a pandas or Polars DataFrame or an Arrow table with the columns `unique_id` (optional for one
    series), `date` or `ds`, and `qty` or `y`; or a pandas Series indexed by date. The last three arguments
    name other columns, and `id_column` may be a list. `events` is a frame or a file of `unique_id`, `date`,
    optionally `end_date`, and `kind`. Periods that have not ended before `as_of` (default today) are not
    judged.
    """
    return OutlierDetector(settings).clean(
        frame, events=events, as_of=as_of, id_column=id_column, date_column=date_column, qty_column=qty_column
    )


def _date(as_of: AsOf) -> dt.date:
    if as_of is None:
        return dt.date.today()
    try:
        return dt.date.fromisoformat(str(as_of)[:10])
    except ValueError:
        raise InputError(f"as_of should be a date such as 2025-03-31, not {as_of!r}.") from None
