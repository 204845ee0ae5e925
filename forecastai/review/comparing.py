"""Trying another detector on one series, and the YAML that would make it the series' own."""

import math
from dataclasses import dataclass
from functools import cached_property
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
    """One detector on one series, with its dial at some setting. Nothing is stored."""

    series: Series
    method: str
    setting: float

    @cached_property
    def _own(self) -> dict[str, Any]:
        own: dict[str, Any] = {DIALS[self.method].key: self.setting}
        rules = self.series.rules
        if self.method == "stl_residuals" != rules.detection_method:
            # The default season of 12 suits months only.
            period = rules.stl_residuals.seasonal_period
            own["seasonal_period"] = "auto" if period == StlResiduals().seasonal_period else period
        return own

    @cached_property
    def rules(self) -> Rules:
        try:
            return self.series.rules.changed(self._over({}) | {"enabled": True})
        except ValidationError as error:
            why = error.errors()[0]["msg"].removeprefix("Input ")
            raise InputError(f"{DIALS[self.method].key} {why}.") from None

    @cached_property
    def result(self) -> Result:
        return self.series.basis.judge(self.series.batch, self.rules)

    def for_series(self) -> str:
        """The whole section of the config, with a segment for this series."""
        series, section = self.series, self._section()
        # The first segment that matches wins outright, so the new one repeats what the present one says.
        kept = {} if series.segment is None else series.basis.settings.segments[series.segment].model_extra
        enabled = {} if series.rules.enabled else {"enabled": True}
        own = {"ids": [series.unique_id], **self._over(kept or {}), **enabled}
        return _yaml(section | {"segments": [own, *section.get("segments", [])]})

    def for_all(self) -> str:
        """The whole section of the config, with this as its detector."""
        return _yaml(self._over(self._section()))

    def exceptions(self) -> list[str]:
        """The segments that `for_all` does not reach."""
        settings, key = self.series.basis.settings, DIALS[self.method].key
        everywhere = settings.changed(self._over({}))
        own = (everywhere.changed(segment.model_extra or {}) for segment in settings.segments)
        return [
            name
            for name, rules in zip(settings.segment_names, own, strict=True)
            if not rules.enabled
            or (rules.detection_method, getattr(getattr(rules, self.method), key))
            != (self.method, self.setting)
        ]

    def _section(self) -> dict[str, Any]:
        # It is given whole, since a part would repeat keys that the config has, and YAML allows each once.
        return self.series.basis.settings.model_dump(mode="json", exclude_defaults=True)

    def _over(self, rules: dict[str, Any]) -> dict[str, Any]:
        return rules | {
            "detection_method": self.method,
            self.method: (rules.get(self.method) or {}) | self._own,
        }


def setting_of(series: Series, method: str) -> float:
    return getattr(getattr(series.rules, method), DIALS[method].key)


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_text(self, text: str) -> yaml.Node:
        """Double quotes are the only style that can hold any text on one line."""
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if text.isprintable() else '"')


_Dumper.add_representer(str, _Dumper.represent_text)


def _yaml(section: dict[str, Any]) -> str:
    document = {"outlier_detection": section}
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=math.inf)
