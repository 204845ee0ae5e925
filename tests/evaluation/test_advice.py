"""The recommendation rule of docs/how-to/evaluate.md, on made-up figures."""

import pytest

from forecastai.evaluation.advice import advise


def candidate(change=0.0, noise=0.02, left=0.5, bias=0.0, moved=0.01):
    """`change` is its error against no cleaning."""
    return {"change": change, "noise": noise, "error_left": left, "bias": bias, "volume_moved": moved}


def advice(series=100, sparse=0, **candidates):
    candidates = {"none": candidate(noise=0, left=1, moved=0), **candidates}
    figures = {}
    for name, own in candidates.items():
        plain = {**own, "error": 1 + own["change"], "precision": 0.5 if own["volume_moved"] else None}
        figures[name] = {key: {"value": value, "low": None, "high": None} for key, value in plain.items()}
        for base in ("none", "current"):
            change = (1 + own["change"]) / (1 + candidates[base]["change"]) - 1
            noise = max(own["noise"], candidates[base]["noise"])
            figures[name][f"error_vs_{base}"] = {
                "value": change,
                "low": change - noise,
                "high": change + noise,
            }
    sizes = {"all": series, "intermittent": sparse}
    return advise({kind: {"series": size, "candidates": figures} for kind, size in sizes.items() if size})


CASES = {
    "a clear gain": ({"auto": candidate(-0.08), "iqr": candidate(-0.05)}, "auto", "cleaning_helps"),
    "a gain within noise": ({"auto": candidate(-0.08, noise=0.1)}, "current", "within_noise"),
    "a sure but tiny gain": (
        {"current": candidate(noise=0), "auto": candidate(-0.005, noise=0.001)},
        "current",
        "within_noise",
    ),
    "level with the current config": (
        {"current": candidate(-0.07), "auto": candidate(-0.08)},
        "current",
        "cleaning_helps",
    ),
    "every method hurts": (
        {"current": candidate(0.1), "auto": candidate(0.05)},
        "none",
        "no_cleaning_is_best",
    ),
    "already correcting nothing": (
        {"current": candidate(noise=0, left=1, moved=0), "auto": candidate(0.05)},
        "current",
        "no_cleaning_is_best",
    ),
    "the current config hurts, and recovery breaks the tie": (
        {"current": candidate(0.1), "auto": candidate(left=0.3), "iqr": candidate(0.09, noise=0.1, left=0.1)},
        "auto",
        "within_noise",
    ),
    "erasing sparse volume": ({"sparse": 10, "iqr": candidate(-0.2, moved=0.3)}, "current", "within_noise"),
    "biasing sparse demand": ({"sparse": 10, "iqr": candidate(-0.2, bias=-0.2)}, "current", "within_noise"),
    "a small sample that is mostly sparse": (
        {"series": 12, "sparse": 8, "iqr": candidate(-0.2, moved=0.3)},
        "current",
        "within_noise",
    ),
    "too few series": ({"series": 9, "auto": candidate(-0.5)}, "current", "too_few_series"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_rule(case):
    given, chosen, finding = CASES[case]
    found = advice(**{"current": candidate(), **given})
    assert (found["candidate"], found["finding"]) == (chosen, finding)
    assert ("within noise" in found["explanation"]) == (finding == "within_noise")
    assert ("No cleaning is best" in found["explanation"]) == (finding == "no_cleaning_is_best")


def test_added_bias_is_pointed_out():
    found = advice(current=candidate(), auto=candidate(-0.1, bias=-0.12))
    assert found["candidate"] == "auto" and "bias from +0% to -12%" in found["explanation"]
