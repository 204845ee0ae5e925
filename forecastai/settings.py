"""The settings of the stage, with their defaults and limits. docs/configuration.md describes each."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator


def _not_boolean(value: Any) -> Any:
    # YAML reads `yes` and `on` as true, which pydantic would take for 1.
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


Number = BeforeValidator(_not_boolean)
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), Number]
Share = Annotated[float, Field(gt=0, lt=1), Number]
# Far above any real window or season, and low enough that no kernel's work space explodes.
Periods = Annotated[int, Field(ge=1, le=10_000), Number]

DetectionMethod = Literal["auto", "iqr", "zscore", "stl_residuals", "hampel", "grubbs", "esd"]
CorrectionMethod = Literal["clip", "interpolate", "median", "series_median", "expected", "none"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_is_default(cls, given: Any) -> Any:
        """A heading whose keys are all commented out reads as None."""
        return {} if given is None else given


class Auto(Section):
    sensitivity: Annotated[float, Field(ge=0.1, le=10), Number] = 1.0


class Iqr(Section):
    multiplier: Positive = 1.5


class Zscore(Section):
    threshold: Positive = 3.0
    use_mad: bool = True


class StlResiduals(Section):
    seasonal_period: Annotated[Periods, Field(ge=2)] | Literal["auto"] = 12
    residual_threshold: Positive = 3.0


class Hampel(Section):
    window: Periods = 5
    threshold: Positive = 3.0


class Grubbs(Section):
    alpha: Share = 0.05


class Esd(Section):
    alpha: Share = 0.05
    max_outliers: Periods = 10


class Correction(Section):
    interpolation_method: Literal["linear", "nearest", "pchip"] = "linear"
    median_window: Periods = 5


class Rules(Section):
    """How one series is cleaned: everything that a segment may override."""

    enabled: bool = True
    detection_method: DetectionMethod = "auto"
    correction_method: CorrectionMethod | None = None
    min_observations: Periods = 6
    transform: Literal["none", "sqrt", "log"] = "none"
    detrend: bool = False
    frequency: Literal["auto", "daily", "business_daily", "weekly", "monthly", "quarterly"] = "auto"
    missing_periods: Literal["unknown", "zero"] = "unknown"
    week_label: Literal["start", "end"] = "start"
    events: dict[str, Literal["keep", "replace"]] = {}
    auto: Auto = Field(default_factory=Auto)
    iqr: Iqr = Field(default_factory=Iqr)
    zscore: Zscore = Field(default_factory=Zscore)
    stl_residuals: StlResiduals = Field(default_factory=StlResiduals)
    hampel: Hampel = Field(default_factory=Hampel)
    grubbs: Grubbs = Field(default_factory=Grubbs)
    esd: Esd = Field(default_factory=Esd)
    correction: Correction = Field(default_factory=Correction)

    @property
    def corrector(self) -> CorrectionMethod:
        """The correction in force: the one named, else the detector's default."""
        return self.correction_method or ("expected" if self.detection_method == "auto" else "clip")

    def changed(self, changes: Mapping[str, Any]) -> Rules:
        """These rules with `changes` laid over them, key by key."""
        merged = self.model_dump(include=set(Rules.model_fields))
        for key, value in changes.items():
            nested = isinstance(value, Mapping) and isinstance(merged.get(key), dict)
            merged[key] = {**merged[key], **value} if nested else value
        return Rules.model_validate(merged)
