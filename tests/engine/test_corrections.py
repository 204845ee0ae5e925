"""What flagged values become."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from forecastai.core.settings import Rules
from forecastai.engine.corrections import correct
from tests.grids import awkward_panels, grid_of, judge, lines, seeded
from tests.twins import corrections as twins

MOVING = ["clip", "interpolate", "median", "series_median", "expected"]


def corrected(values, slots, corrector, detector="iqr", line=None, **options):
    """`values` corrected at `slots`, with `line` for the expected value and both bounds if given."""
    found = replace(judge([values], "iqr"), flagged=np.isin(np.arange(len(values)), slots))
    if line is not None:
        found = replace(found, **dict.fromkeys(("expected", "lower", "upper"), np.full(len(values), line)))
    rules = Rules(detection_method=detector, correction_method=corrector, correction=options)
    return correct(grid_of([values]), found, rules).tolist()


@pytest.mark.parametrize(
    ("corrector", "options"),
    [
        *((corrector, {}) for corrector in (*MOVING, "none")),
        ("interpolate", {"interpolation_method": "nearest"}),
        ("interpolate", {"interpolation_method": "pchip"}),
        *(("median", {"median_window": width}) for width in (1, 2, 4, 10_000)),
    ],
)
@seeded
@given(awkward_panels, st.sampled_from([0.1, 0.5, 1]))
def test_a_correction_equals_its_twin(corrector, options, series, share):
    grid, found = grid_of(series), judge(series, "iqr")
    chosen = np.random.default_rng(0).random(len(grid.values)) < share
    found = replace(found, flagged=chosen & ~np.isnan(grid.values + found.upper))
    rules = Rules(detection_method="iqr", correction_method=corrector, correction=options)
    twin = [
        twins.correct(values, (verdict[0] > 0, *verdict[1:]), corrector, **options)
        for values, verdict in zip(series, np.hsplit(lines(found), grid.offsets[1:-1]), strict=True)
    ]
    assert_allclose(correct(grid, found, rules), np.hstack(twin), rtol=1e-10, atol=1e-10)


def test_interpolation_reaches_past_flagged_and_unknown_neighbours():
    values = [99, 10, 99, np.nan, 99, 18, 99]
    assert_allclose(corrected(values, [0, 2, 4, 6], "interpolate"), [10, 10, 12, np.nan, 16, 18, 18])


def test_the_window_includes_the_flagged_point():
    assert corrected([9, 1, 2, 99, 3, 4, 9], [3], "median")[3] == 3


@pytest.mark.parametrize("corrector", ["clip", "expected"])
def test_only_a_series_with_returns_can_be_corrected_below_zero(corrector):
    assert corrected([4, 5, 50], [2], corrector, line=-2.5) == [4, 5, 0]
    assert corrected([-4, 5, 50], [2], corrector, line=-2.5) == [-4, 5, -2.5]


@pytest.mark.parametrize("corrector", MOVING)
def test_auto_never_corrects_below_zero(corrector):
    assert corrected([-4, -5, -50, -6], [2], corrector, "auto", line=-2.5) == [-4, -5, 0, -6]


@pytest.mark.parametrize("corrector", MOVING)
def test_only_auto_keeps_whole_numbers_whole(corrector):
    whole, fractional = [4, 50, 7, 2, np.nan], [4, 50, 7.2, 2, np.nan]
    assert corrected(whole, [1], corrector, "auto", line=5.5)[1] == 6
    assert corrected(whole, [1], corrector, "iqr", line=5.5)[1] == 5.5
    assert corrected(fractional, [1], corrector, "auto", line=5.6)[1] == pytest.approx(5.6)


def test_none_changes_nothing_even_under_auto():
    assert corrected([4, -50.5, 7], [1], "none", "auto") == [4, -50.5, 7]
