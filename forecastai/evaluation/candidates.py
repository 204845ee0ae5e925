"""The ways of cleaning that are compared, each with the settings that a user would write for it."""

import datetime as dt
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from forecastai.core.config_file import load_settings
from forecastai.core.cores import available_cores
from forecastai.core.panel import Events, Floats, Panel
from forecastai.core.settings import Settings
from forecastai.engine.catalog.batches import OnePanel
from forecastai.engine.catalog.learning import learn
from forecastai.engine.catalog.witnesses import related
from forecastai.engine.cleaning import clean_panel

Cleaner = Callable[[Panel, dt.date], Floats]  # a panel and an as-of date to each row's corrected quantity

NONE, CURRENT = "none", "current"
# Each method with the correction that it is usually paired with.
METHODS: dict[str, dict[str, Any]] = {
    "auto": {},
    "iqr": {"correction_method": "clip"},
    "zscore": {"correction_method": "clip"},
    "stl_residuals": {"correction_method": "interpolate", "stl_residuals": {"seasonal_period": "auto"}},
    "hampel": {"correction_method": "median"},
    "grubbs": {"correction_method": "clip"},
    "esd": {"correction_method": "clip"},
}
# What a config says about the data and the business holds whichever method is tried.
FACTS = (
    "min_observations",
    "frequency",
    "missing_periods",
    "week_label",
    "holidays",
    "events",
    "context",
    "guardrail",
)
SEGMENT_FACTS = ("name", "match", "ids", "where", "enabled", *FACTS)


def configs(settings: Settings) -> dict[str, dict[str, Any]]:
    """The `outlier_detection` section of each candidate."""
    current: dict[str, Any] = {"detection_method": settings.detection_method}
    current |= settings.model_dump(mode="json", exclude_defaults=True)
    current = {key: value for key, value in current.items() if value != {}}
    facts = _only(current, FACTS)
    if settings.segments:
        facts["segments"] = [_only(segment, SEGMENT_FACTS) for segment in current["segments"]]
    # Not `enabled: false`, which would leave the last run's corrections standing.
    flag_only = {"correction_method": "none", **facts}
    methods = {name: {"detection_method": name, **own, **facts} for name, own in METHODS.items()}
    return {NONE: flag_only, CURRENT: current, **methods}


def cleaners(
    settings: Settings, events: Events | None, workers: int | None = None, others: Panel | None = None
) -> dict[str, Cleaner]:
    """Each learns from the `others` too, up to the last date of the panel that it is given."""

    def cleaner(chosen: Settings) -> Cleaner:
        def clean(panel: Panel, as_of: dt.date) -> Floats:
            catalog = None
            if others and any(map(related, chosen.rule_sets)):
                table = Panel.concat([panel, _until(others, int(panel.dates.max()))])
                catalog = learn(OnePanel(table, events, workers or available_cores()), chosen, as_of)
            return clean_panel(panel, chosen, as_of, events, workers, catalog=catalog).corrected

        return clean

    found = {name: cleaner(load_settings(config)) for name, config in configs(settings).items()}
    return found | {NONE: lambda panel, as_of: panel.values}


def _until(panel: Panel, day: int) -> Panel:
    lengths = np.bincount(panel.series_of(np.flatnonzero(panel.dates <= day)))
    begun = np.flatnonzero(lengths)
    return panel.take(begun.tolist(), lengths[begun])[0]


def _only(section: Mapping[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: value for key, value in section.items() if key in keys}
