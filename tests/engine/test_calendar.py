"""Frequencies, absent periods and unfinished periods."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import forecastai
from forecastai.core.frequency import Frequency
from forecastai.core.panel import Panel, to_day
from forecastai.core.settings import Rules
from forecastai.engine import calendar
from tests.samples import series, steady

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# pandas' name for the labels -> our frequency, and pandas' name for the periods.
CALENDARS = {
    "D": ("DAILY", "D"),
    "B": ("BUSINESS_DAILY", "D"),
    "W-MON": ("WEEKLY", "W-SUN"),
    "W-THU": ("WEEKLY", "W-WED"),
    "MS": ("MONTHLY", "M"),
    "ME": ("MONTHLY", "M"),
    "BMS": ("MONTHLY", "M"),
    "BME": ("MONTHLY", "M"),
    "QS": ("QUARTERLY", "Q"),
    "QE": ("QUARTERLY", "Q"),
    "QS-FEB": ("QUARTERLY", "Q-JAN"),
    "QE-JAN": ("QUARTERLY", "Q-JAN"),
}


def days(dates):
    return pd.DatetimeIndex(dates).to_numpy().astype("datetime64[D]").astype(np.int32)


def surveyed(dates, as_of=dt.date(9000, 1, 1), **rules):
    panel = Panel(["A"], np.array([0, len(dates)]), days(dates), np.arange(len(dates), dtype=float))
    return panel, calendar.survey(
        panel, np.array([0]), Rules(**rules), to_day(as_of), calendar.TableCalendar()
    )


@given(
    st.sampled_from(list(CALENDARS)),
    st.dates(dt.date(1890, 1, 1), dt.date(2110, 1, 1)),
    st.sets(st.integers(8, 28), max_size=10),
    st.integers(0, 120),
)
def test_periods_are_those_of_pandas(labels, start, absent, days_back):
    frequency, period = CALENDARS[labels]
    every = pd.date_range(start, periods=45, freq=labels)
    as_of = every[-1].date() - dt.timedelta(days=days_back % (1 + (every[-1] - every[-5]).days))
    panel, found = surveyed(every.delete(list(absent)), as_of)
    assert Frequency(found.frequency[0]).name == frequency
    periods = every.to_period(period)
    periods = periods[periods.end_time.date < as_of]
    layout = calendar.lay(panel, found, Rules())
    assert list(layout.grid.dates) == list(days(periods.start_time))
    assert list(layout.grid.last_days) == list(days(periods.end_time))
    assert set(np.flatnonzero(np.isnan(layout.grid.values))) == absent
    assert list(layout.rows[layout.rows >= 0]) == list(range(found.finished[0]))


def moved(dates, at, by):
    return dates.delete(at).insert(at, dates[at] + pd.Timedelta(days=by))


@pytest.mark.parametrize(
    ("dates", "frequency"),
    [
        (moved(pd.date_range("2020-01-06", periods=20, freq="W-MON"), 0, 1), "WEEKLY"),
        (moved(pd.date_range("2020-01-31", periods=20, freq="ME"), 19, -17), "MONTHLY"),
        (pd.date_range("2020-01-01", periods=20, freq="MS") + pd.Timedelta(days=14), "MONTHLY"),
        (pd.bdate_range("2020-01-01", periods=40, freq="C", weekmask="Mon Tue Wed Thu Fri Sat"), "DAILY"),
        (pd.date_range("2020-01-06", periods=20, freq="14D"), "FORTNIGHTLY"),
        (pd.date_range("2020-01-06", periods=20, freq="28D"), "FOUR_WEEKLY"),
        (pd.date_range("2000-01-01", periods=20, freq="YS"), "IRREGULAR"),
        (pd.date_range("2020-01-01", periods=20, freq="SMS"), "SEMI_MONTHLY"),
        (
            pd.Timestamp("2020-01-01") + pd.to_timedelta(np.cumsum([3, 11, 1, 40, 9, 17, 2, 30]), "D"),
            "IRREGULAR",
        ),
        (pd.date_range("2020-01-01", periods=40).insert(0, pd.Timestamp("1900-01-01")), "DAILY"),
        (pd.date_range("1950-01-01", periods=8, freq="10YS"), "IRREGULAR"),
        (pd.date_range("2020-01-01", periods=4, freq="14D"), "FORTNIGHTLY"),
        (pd.date_range("2020-01-01", periods=40, freq="MS")[[0, 4, 8, 9, 13, 17, 23, 27]], "MONTHLY"),
        (pd.date_range("2020-01-01", periods=40, freq="QS")[[0, 4, 8, 9, 13, 17, 23, 27]], "QUARTERLY"),
    ],
)
def test_untidy_dates_get_the_calendar_that_a_person_would_see(dates, frequency):
    assert Frequency(surveyed(dates)[1].frequency[0]).name == frequency


MONTHS, MONDAYS = (
    pd.date_range("2020-01-01", periods=48, freq="MS"),
    pd.date_range("2020-01-06", periods=208, freq="7D"),
)
UNTIDY = {
    "a stray row": MONTHS.union([pd.Timestamp("2021-06-15")]),
    "first days, then last days": MONTHS[:24].append(MONTHS[24:] + pd.offsets.MonthEnd()),
    "Mondays, then Sundays": MONDAYS[:100].append(MONDAYS[100:] - pd.Timedelta(days=1)),
    "weeks from 1 January": pd.DatetimeIndex(
        [day for year in range(2020, 2024) for day in pd.date_range(str(year), f"{year}-12-31", freq="7D")]
    ),
    "4-4-5": MONDAYS[np.cumsum([0] + [4, 4, 5] * 15 + [4, 4])] - pd.Timedelta(days=7),
    "fortnights": MONDAYS[::2],
    "four weeks": MONDAYS[::4],
}


@pytest.mark.parametrize("missing", ["unknown", "zero"])
@pytest.mark.parametrize("name", UNTIDY)
def test_untidy_calendars_keep_their_season(name, missing):
    dates = UNTIDY[name]
    frame = steady(len(dates), spikes=[14]).assign(date=dates)
    for year in range(2020, 2024):
        frame.loc[np.argmin(abs(dates - pd.Timestamp(year, 11, 16))), "qty"] = 400
    cleaned = forecastai.clean(frame, {"missing_periods": missing})
    assert list(np.flatnonzero(cleaned.is_outlier)) == [14]
    assert cleaned.corrected_qty[14] == pytest.approx(100, abs=10)


def test_rows_that_share_a_period_are_not_judged():
    frame = steady(49).assign(date=UNTIDY["a stray row"], qty=lambda rows: rows.qty.mask(rows.index == 18, 3))
    with pytest.warns(UserWarning, match="rows on several dates: 1"):
        assert list(np.flatnonzero(forecastai.clean(frame).upper_bound.isna())) == [17, 18]


def test_one_table_may_mix_frequencies_and_irregular_dates_are_cleaned_too():
    frame = pd.concat(
        [
            steady(spikes=[9], name=freq, freq=freq, start="2010-01-01")
            for freq in ("D", "B", "W", "ME", "QS", "10D")
        ]
    )
    detector = forecastai.OutlierDetector()
    assert list(detector.clean(frame).query("is_outlier").index) == [9] * 6
    assert set(detector.summary["series_by_frequency"].values()) == {1}


def test_a_stated_frequency_is_used_and_a_series_that_contradicts_it_is_left():
    frame = pd.concat([steady(spikes=[9], freq="14D"), steady(spikes=[9], name="daily", freq="D")])
    detector = forecastai.OutlierDetector({"frequency": "weekly"})
    assert list(detector.clean(frame).query("is_outlier").unique_id) == ["A"]
    assert detector.summary["series_by_frequency"] == {"weekly": 1}
    assert detector.summary["series_skipped"] == {"off_calendar": 1}


@pytest.mark.parametrize("method", ["auto", "iqr", "stl_residuals", "hampel"])
@pytest.mark.parametrize(("missing", "stands_for"), [("unknown", np.nan), ("zero", 0)])
def test_an_absent_period_is_the_same_as_a_null_or_a_zero(method, missing, stands_for):
    whole, absent = steady(60, spikes=[30]), [3, 4, 17, 40]
    whole.loc[absent, "qty"] = stands_for
    cleaned = forecastai.clean(whole.drop(absent), {"detection_method": method, "missing_periods": missing})
    assert cleaned.equals(forecastai.clean(whole, {"detection_method": method}).drop(absent))


@pytest.mark.parametrize(
    ("freq", "label", "judged_from"),
    [
        ("D", "start", 1),
        ("W-MON", "start", 7),
        ("W-SUN", "end", 1),
        ("MS", "start", 31),
        ("ME", "start", 1),
        ("QS", "start", 92),
        ("14D", "start", 14),
        ("10D", "start", 10),
    ],
)
def test_the_last_period_is_judged_from_the_day_after_it_ends(freq, label, judged_from):
    frame = steady(spikes=[35], freq=freq)
    for wait, judged in ((judged_from - 1, False), (judged_from, True)):
        last = forecastai.clean(
            frame, {"week_label": label}, as_of=frame.date[35] + pd.Timedelta(days=wait)
        ).iloc[-1]
        assert (last.is_outlier, np.isnan(last.upper_bound)) == (judged, not judged)


def test_stl_warns_when_its_period_does_not_fit_the_dates():
    frame = series(np.random.default_rng(0).poisson(100, 200), freq="W")
    for period, warned in ((12, True), (52, False), ("auto", False)):
        detector = forecastai.OutlierDetector(
            {"detection_method": "stl_residuals", "stl_residuals": {"seasonal_period": period}}
        )
        detector.clean(frame)
        assert any("does not fit the dates" in warning for warning in detector.summary["warnings"]) == warned
