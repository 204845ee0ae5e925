"""The settings of the stage, with their defaults and limits. docs/configuration.md describes each."""

import datetime as dt
import zoneinfo
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from forecastai.core.frequency import STATED
from forecastai.core.public_holidays import require_region


def _not_boolean(value: Any) -> Any:
    # pydantic would take True for 1.
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


Texts = Annotated[list[str], BeforeValidator(_as_list)]
Name = Annotated[str, Field(min_length=1, max_length=63, pattern=r"^[^\x00]+$")]  # PostgreSQL's limits
Number = BeforeValidator(_not_boolean)
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), Number]
Share = Annotated[float, Field(gt=0, lt=1), Number]
# Far above any real window or season, and low enough that no kernel's work space explodes.
Periods = Annotated[int, Field(ge=1, le=10_000), Number]

DetectionMethod = Literal["auto", "iqr", "zscore", "stl_residuals", "hampel", "grubbs", "esd"]
CorrectionMethod = Literal["clip", "interpolate", "median", "series_median", "expected", "none"]
if TYPE_CHECKING:
    FrequencyName = str
else:
    FrequencyName = Literal[("auto", *STATED)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_is_default(cls, given: Any) -> Any:
        """A heading whose keys are all commented out reads as None."""
        return {} if given is None else given


class Auto(Section):
    sensitivity: Annotated[float, Field(ge=0.1, le=10), Number] = 1.0
    related: bool = True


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
    frequency: FrequencyName = "auto"
    missing_periods: Literal["unknown", "zero"] = "unknown"
    week_label: Literal["auto", "start", "end"] = "auto"
    holidays: str | None = None
    events: Annotated[dict[str, Literal["keep", "replace"]], BeforeValidator(lambda given: given or {})] = {}
    auto: Auto = Field(default_factory=Auto)
    iqr: Iqr = Field(default_factory=Iqr)
    zscore: Zscore = Field(default_factory=Zscore)
    stl_residuals: StlResiduals = Field(default_factory=StlResiduals)
    hampel: Hampel = Field(default_factory=Hampel)
    grubbs: Grubbs = Field(default_factory=Grubbs)
    esd: Esd = Field(default_factory=Esd)
    correction: Correction = Field(default_factory=Correction)

    @field_validator("holidays")
    @classmethod
    def _known_region(cls, region: str | None) -> str | None:
        if region is not None:
            require_region(region)
        return region

    @property
    def corrector(self) -> CorrectionMethod:
        """The correction in force: the one named, else the detector's default."""
        return self.correction_method or ("expected" if self.detection_method == "auto" else "clip")

    def correcting_by(self, method: CorrectionMethod) -> Rules:
        return self.model_copy(update={"correction_method": method})

    def changed(self, changes: Mapping[str, Any]) -> Rules:
        """These rules with `changes` laid over them, key by key."""
        merged = self.model_dump(include=set(Rules.model_fields))
        for key, value in changes.items():
            nested = isinstance(value, Mapping) and isinstance(merged.get(key), dict)
            merged[key] = {**merged[key], **value} if nested else value
        return Rules.model_validate(merged)


class Segment(Section):
    """Series picked by id or by attributes. Every further key overrides the rule of that name."""

    model_config = ConfigDict(extra="allow")

    name: str | None = None
    match: Texts = []
    ids: Texts = []
    where: dict[str, Annotated[Texts, Field(min_length=1)]] = {}  # attribute: its values

    @model_validator(mode="after")
    def _picks_series(self) -> Segment:
        if not (self.match or self.ids or self.where):
            raise ValueError("needs `match` (an id pattern such as PROMO-*), `ids` (a list) or `where`")
        return self


class Guardrail(Section):
    max_changed_share: Annotated[float, Field(ge=0, le=1), Number] | None = None
    max_volume_moved: Annotated[float, Field(ge=0, allow_inf_nan=False), Number] | None = None
    hold_on_crowded_dates: bool = False
    hold_on_shrink: bool = False
    fail_on_incident: bool = False


class Context(Section):
    """What the columns beside the quantity say."""

    id_format: str | None = None
    groups: Texts | None = None  # None is the parts of the id
    drivers: Texts = []
    events: Annotated[dict[str, str], BeforeValidator(lambda given: given or {})] = {}  # kind: column


class Settings(Rules):
    """The `outlier_detection` section."""

    segments: Annotated[list[Segment], BeforeValidator(lambda given: given or [])] = []
    context: Context = Field(default_factory=Context)
    guardrail: Guardrail = Field(default_factory=Guardrail)

    @cached_property
    def rule_sets(self) -> list[Rules]:
        """The rules of each segment in order, then those for every other series."""
        return [*(self.changed(segment.model_extra or {}) for segment in self.segments), self]

    @property
    def uses_auto(self) -> bool:
        return any(rules.detection_method == "auto" for rules in self.rule_sets)

    @cached_property
    def segment_names(self) -> list[str]:
        return [segment.name or f"segment {at}" for at, segment in enumerate(self.segments, 1)]


class Database(Section):
    """The `database` section."""

    url: str | None = Field(default=None, repr=False)
    schema_name: Name | None = Field(default=None, alias="schema")
    own_schema: Name | None = None
    table: Name = "demand_actuals"
    id_column: Annotated[list[Name], BeforeValidator(_as_list), Field(min_length=1, max_length=8)] = [
        "unique_id"
    ]
    date_column: Name = "date"
    qty_column: Name = "qty"
    corrected_column: Name | None = "corrected_qty"
    timezone: str | None = None
    connect_timeout: Annotated[int, Field(ge=2, le=3600), Number] = 10  # seconds; libpq's least is 2
    lock_timeout: Annotated[float, Field(ge=0.01, le=86_400), Number] = 60  # seconds

    def today(self) -> dt.date:
        return dt.datetime.now(zoneinfo.ZoneInfo(self.timezone) if self.timezone else None).date()

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        try:
            return name and zoneinfo.ZoneInfo(name).key
        except zoneinfo.ZoneInfoNotFoundError, ValueError, OSError:
            raise ValueError("should be a time zone such as Europe/Berlin or UTC") from None

    @model_validator(mode="after")
    def _distinct_columns(self) -> Database:
        names = [*self.id_column, self.date_column, self.qty_column, self.corrected_column]
        if len(set(names)) < len(names):
            raise ValueError("id_column, date_column, qty_column and corrected_column should all differ")
        return self


class Config(Section):
    """Our sections of a config file."""

    outlier_detection: Settings = Field(default_factory=Settings)
    database: Database = Field(default_factory=Database)
