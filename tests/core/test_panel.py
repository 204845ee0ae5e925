"""Grouping, finding and counting rows, against plain Python."""

from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from forecastai.core.panel import FIRST_DAY, LAST_DAY, Panel, by_day

ROWS = st.lists(st.tuples(st.sampled_from([0, 1, 3, 65_537]), st.integers(-3, 3)))


def columns(rows):
    series, days = np.array(rows, np.int64).reshape(-1, 2).T
    return series, days.astype(np.int32)


def panel_of(rows):
    return Panel.from_rows(range(65_539), *columns(rows), np.arange(len(rows), dtype=float))


@given(ROWS)
def test_a_panel_is_its_rows_sorted(rows):
    panel, order = panel_of(rows)
    assert list(order) == list(panel.values) == sorted(range(len(rows)), key=rows.__getitem__)
    assert list(zip(panel.series_of(np.arange(len(rows))), panel.dates, strict=True)) == sorted(rows)


@given(ROWS, st.lists(st.tuples(st.integers(-1, 3), st.integers(-4, 4))))
def test_rows_are_found_with_their_copies(rows, wanted):
    firsts, copies = panel_of(rows)[0].find(*columns(wanted))
    assert list(copies) == list(map(rows.count, wanted))
    assert list(firsts[copies > 0]) == [sorted(rows).index(row) for row in wanted if row in rows]


@given(st.lists(st.sampled_from([FIRST_DAY, LAST_DAY]) | st.integers(-3, 3)))
def test_days_are_counted_as_a_counter_would(days):
    assert by_day(np.array(days, np.int32)) == Counter(days)
