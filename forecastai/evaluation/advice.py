"""From the figures to a recommendation, by the rule that docs/how-to/evaluate.md states."""

from collections.abc import Mapping
from typing import Literal, TypedDict

from forecastai.evaluation.candidates import CURRENT, NONE
from forecastai.evaluation.intervals import FEWEST_SERIES, Figure, Figures

ALL = "all"
SMALLEST_GAIN = 0.01  # of forecast error: less is not worth changing a config for
NOTABLE_BIAS = 0.05  # of demand, added to the bias of no cleaning
# A method that moves more of intermittent demand, or adds more to its bias, is erasing sales.
MOST_SPARSE_VOLUME = MOST_SPARSE_BIAS = 0.10
SPARSE_SHARE = 0.2  # of a small sample: below it, one intermittent series would decide for all

Finding = Literal["cleaning_helps", "within_noise", "no_cleaning_is_best", "too_few_series"]


class Group(TypedDict):
    series: int
    candidates: Figures


class Advice(TypedDict):
    candidate: str
    finding: Finding
    explanation: str
    ruled_out: dict[str, str]


def advise(groups: Mapping[str, Group]) -> Advice:
    """`groups` holds ALL and each demand class that occurs."""
    figures, count = groups[ALL]["candidates"], groups[ALL]["series"]
    if count < FEWEST_SERIES:
        why = f"{count} series cannot tell a real difference from noise: that takes {FEWEST_SERIES} or more."
        return Advice(candidate=CURRENT, finding="too_few_series", explanation=why, ruled_out={})

    def least(measure: str, names: list[str]) -> str:
        return min(names, key=lambda name: _value(figures[name][measure]))

    ruled_out = {name: objection for name in figures if (objection := _objection(name, groups))}
    safe = [name for name in figures if name not in ruled_out]
    helpful = [name for name in safe if _clearly(figures[name]["error_vs_none"]) < 0]
    ahead = [name for name in safe if _clearly(figures[name]["error_vs_current"]) < 0]
    choices = safe if CURRENT in ruled_out else ahead or [CURRENT]
    proven = [name for name in choices if name in helpful]
    level = [name for name in choices if _value(figures[name]["error_vs_none"]) < SMALLEST_GAIN] or choices
    # Where forecasts cannot decide, the best guard against future faults does.
    chosen = least("error", proven) if proven else least("error_left", level)

    finding: Finding
    if helpful:
        finding, best = "cleaning_helps", least("error", helpful)
        gain = -_value(figures[best]["error_vs_none"])
        said = [f"Cleaning helps: {_title(best)} lowers forecast error by {gain:.1%}."]
    elif any(figures[name]["precision"]["value"] is not None for name in safe):  # it changes something
        finding = "within_noise"
        said = [
            "No safe method forecasts clearly better than no cleaning: "
            f"the differences are within noise, or under {SMALLEST_GAIN:.0%}."
        ]
    else:
        finding, said = "no_cleaning_is_best", ["No cleaning is best: every method that acts does harm here."]
    said.append(_against_current(chosen, ruled_out, figures))
    if not proven and len(level) > 1:
        said.append(f"Of the safe choices, {_title(chosen)} leaves the least error when faults are planted.")
    before, after = (_value(figures[name]["bias"]) for name in (NONE, chosen))
    if abs(after) - abs(before) > NOTABLE_BIAS:
        said.append(
            f"Mind that it takes the bias from {before:+.0%} to {after:+.0%}: "
            "if what it removes is real demand, plan for that separately."
        )
    return Advice(candidate=chosen, finding=finding, explanation=" ".join(said), ruled_out=ruled_out)


def _objection(name: str, groups: Mapping[str, Group]) -> str | None:
    versus = groups[ALL]["candidates"][name]["error_vs_none"]
    if _clearly(versus) > 0:
        return f"raises forecast error by {_value(versus):.1%}"
    sparse = groups.get("intermittent")
    if sparse is None or sparse["series"] < min(FEWEST_SERIES, SPARSE_SHARE * groups[ALL]["series"]):
        return None
    if (moved := _value(sparse["candidates"][name]["volume_moved"])) > MOST_SPARSE_VOLUME:
        return f"moves {moved:.0%} of intermittent demand"
    before, after = (_value(sparse["candidates"][which]["bias"]) for which in (NONE, name))
    if abs(after) - abs(before) > MOST_SPARSE_BIAS:
        return f"takes the bias on intermittent demand from {before:+.0%} to {after:+.0%}"
    return None


def _against_current(chosen: str, ruled_out: Mapping[str, str], figures: Figures) -> str:
    if chosen == CURRENT:
        return "Nothing safe is clearly better than the current config."
    if CURRENT in ruled_out:
        return f"The current config {ruled_out[CURRENT]}."
    gain = -_value(figures[chosen]["error_vs_current"])
    return f"With {_title(chosen)}, error is {gain:.1%} below the current config's."


def _title(name: str) -> str:
    return {NONE: "no cleaning", CURRENT: "the current config"}.get(name, name)


def _clearly(change: Figure) -> int:
    """The sign of a change in error that is beyond noise and large enough to matter, else 0."""
    low, high, value = change["low"], change["high"], _value(change)
    if low is None or high is None or low <= 0 <= high or abs(value) < SMALLEST_GAIN:
        return 0
    return 1 if value > 0 else -1


def _value(figure: Figure) -> float:
    return figure["value"] or 0.0
