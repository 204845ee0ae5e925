"""Trying another detector on one series, and the YAML that would make it the series' own."""

import math
from dataclasses import dataclass
from typing import Any

import yaml
from pydantic import ValidationError

from forecastai.core.errors import InputError
from forecastai.core.settings import Rules, StlResiduals
from forecastai.engine.result import Result
from forecastai.review.series import Series


@dataclass(frozen=True)
class Dial:
    """The one setting of a detector that decides how much it flags, and its useful range."""

    title: str
    about: str
    key: str
    low: float
    high: float
    step: float


DIALS = {
    "auto": Dial("Auto", "Follows level, trend and season", "sensitivity", 0.3, 3, 0.1),
    "iqr": Dial("IQR", "Fences around the quartiles", "multiplier", 0.5, 6, 0.1),
    "zscore": Dial("Z-score", "Distance from the series' centre", "threshold", 1, 8, 0.1),
    "hampel": Dial("Hampel", "Distance from a moving median", "threshold", 1, 8, 0.1),
    "stl_residuals": Dial("STL", "What trend and season leave over", "residual_threshold", 1, 12, 0.1),
    "grubbs": Dial("Grubbs", "A test of the most extreme value", "alpha", 0.001, 0.2, 0.001),
    "esd": Dial("ESD", "A test of several extreme values", "alpha", 0.001, 0.2, 0.001),
}


@dataclass(frozen=True)
class Trial:
    rules: Rules
    result: Result
    for_series: str  # YAML
    for_all: str


def setting_of(series: Series, method: str) -> float:
    return getattr(getattr(series.rules, method), DIALS[method].key)


def try_method(series: Series, method: str, setting: float) -> Trial:
    """What `method` makes of the series with its dial at `setting`. Nothing is stored."""
    key, rules = DIALS[method].key, series.rules
    own: dict[str, Any] = {key: setting}
    if method == "stl_residuals" != rules.detection_method:
        # The default season of 12 suits months only.
        period = rules.stl_residuals.seasonal_period
        own["seasonal_period"] = "auto" if period == StlResiduals().seasonal_period else period
    changes = {"detection_method": method, method: own}
    enabled = {} if rules.enabled else {"enabled": True}
    try:
        tried = rules.changed(changes | enabled)
    except ValidationError as error:
        raise InputError(f"{key} {error.errors()[0]['msg'].removeprefix('Input ')}.") from None
    # The first segment that matches wins outright, so the new one repeats what the present one says.
    kept = {} if series.segment is None else series.basis.settings.segments[series.segment].model_extra or {}
    merged = {**kept, **enabled, **changes, method: {**(kept.get(method) or {}), **own}}
    segment = {"ids": [_Quoted(series.unique_id)], **merged}
    return Trial(
        tried, series.judged_by(tried), _yaml({"segments": [segment]}, series), _yaml(changes, series)
    )


class _Quoted(str):
    """Written in double quotes, the only YAML style that can hold any text on one line."""


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


_Dumper.add_representer(
    _Quoted, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, '"')
)


def _yaml(section: dict[str, Any], series: Series) -> str:
    legible = series.unique_id.isprintable()  # a clipboard may not keep the others
    document = {"outlier_detection": section}
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=legible, width=math.inf)
