"""The steps that turn a cleaning into incidents, for a table in memory and for a run."""

import datetime as dt

from forecastai.core.cores import available_cores
from forecastai.core.incident import Incident
from forecastai.core.panel import Events, Panel, to_day
from forecastai.core.settings import Settings
from forecastai.engine.catalog.batches import OnePanel
from forecastai.engine.catalog.catalog import Catalog
from forecastai.engine.catalog.learning import learn
from forecastai.engine.catalog.witnesses import related
from forecastai.engine.cleaning import clean_panel
from forecastai.engine.counts import Counts
from forecastai.engine.incidents.census import take_census
from forecastai.engine.incidents.finding import FEWEST_MEMBERS, Finder
from forecastai.engine.incidents.periods import table_periods
from forecastai.engine.result import Result
from forecastai.engine.summary import crowded_dates, require_judged


def clean_table(
    panel: Panel, settings: Settings, as_of: dt.date, events: Events | None
) -> tuple[Result, list[Incident]]:
    """Clean a whole table, and say what broke in it."""
    table = OnePanel(panel, events, available_cores())
    catalog = learn(table, settings, as_of)
    result = clean_panel(panel, settings, as_of, events, catalog=catalog)
    require_judged(result.counts)
    periods = len(panel.ids) >= FEWEST_MEMBERS and table_periods(table.rows_by_day(), settings, as_of)
    if not periods:
        return result, []
    finder = Finder(take_census(panel, events, result, settings.context, periods), periods)
    return result, incidents_in(finder, catalog, result.counts, settings)


def incidents_in(finder: Finder, catalog: Catalog, counts: Counts, settings: Settings) -> list[Incident]:
    crowded = [to_day(dt.date.fromisoformat(crowd["date"])) for crowd in crowded_dates(counts)]
    return finder.find(catalog.incidents, crowded, by_groups=not related(settings))
