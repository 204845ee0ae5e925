"""What `outliers evaluate` says that the current config would catch and cut."""

import datetime as dt

import numpy as np

from forecastai.core.config_file import load_settings
from forecastai.core.settings import Settings
from forecastai.evaluation.candidates import cleaners
from forecastai.evaluation.outlook import outlook
from forecastai.evaluation.trials import run_trials
from forecastai.transfer.frames import read_frame
from tests import samples
from tests.database import cli
from tests.nightly.nights import CONTEXT, chain

AS_OF = dt.date(2030, 1, 1)


def tried(rows, **config):
    settings = load_settings(config)
    trials = run_trials(read_frame(rows).panel, None, settings, AS_OF, 1)
    return trials, " ".join(outlook(trials, settings))


def with_peak(rows):
    return rows.assign(qty=rows.qty.mask(rows.date == "2022-12-19", 1.8 * rows.qty))


def test_quiet_stores_have_small_faults_caught_and_broken_feeds_reported():
    trials, said = tried(chain(), context=CONTEXT)
    assert "at least 80% of sales at 2x their true size or more" in said or "1.5x their" in said
    assert "the feed of one store" in said and "would help most" not in said
    assert [(one["factor"], one["reported"]) for one in trials["feed_faults"]] == [(0, 4), (2, 4), (12, 4)]
    assert min(one["repaired"] for one in trials["feed_faults"]) > 0.85


def test_a_config_that_catches_little_says_so():
    _, said = tried(chain(noise=0.5), detection_method="iqr", iqr={"multiplier": 30})
    assert "catches only" in said and "only 0% of sales lost altogether" in said
    assert "help most: `detection_method: auto`" in said


def test_a_shared_peak_that_is_cut_is_named_with_what_would_save_it():
    trials, said = tried(with_peak(chain()), detection_method="iqr")
    worst = trials["dates_most_cut"][0]
    assert (worst["date"], worst["series"]) == ("2022-12-19", 1) and 0.3 < worst["volume"] < 0.45
    assert "most on 2022-12-19" in said and "a country in `holidays`" in said


def test_too_few_sales_give_no_verdict():
    trials, said = tried(samples.steady(15))
    assert trials["feed_faults"] == [] and "too few sales" in said


def test_a_sample_is_judged_beside_the_other_series_but_not_their_future():
    panel = read_frame(with_peak(chain())).panel
    one, others = panel.between(0, 1), panel.between(1, len(panel.ids))
    alone, beside = (cleaners(Settings(), None, 1, rest)["auto"] for rest in (None, others))
    assert (alone(one, AS_OF) != one.values).sum() == 1
    assert np.array_equal(beside(one, AS_OF), one.values)

    past, _ = one.take([0], np.array([60]))
    past.values[30] *= 5
    before = beside(past, AS_OF)
    others.values[others.dates > past.dates[-1]] *= np.arange(1, 1 + 30 * len(others.ids)) % 7
    assert before[30] < past.values[30] and np.array_equal(beside(past, AS_OF), before)


def test_the_report_opens_with_those_sentences(tmp_path):
    chain(periods=40).to_csv(tmp_path / "in.csv", index=False)
    out = cli("outliers", "evaluate", tmp_path / "in.csv", "--sample", 2).out
    assert out.split("\n\n")[1].startswith("The current config catches at least 80% of sales")
