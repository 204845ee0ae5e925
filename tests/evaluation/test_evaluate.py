"""`forecastai outliers evaluate`, as a user runs it."""

import json

import numpy as np
import pandas as pd
import pytest
import yaml

import forecastai
from forecastai.core.config_file import load_config, load_settings
from forecastai.core.settings import Context, Database
from forecastai.db.connection import open_database
from forecastai.db.read.sample import read_sample
from forecastai.evaluation.sampling import draw
from forecastai.transfer.frames import read_frame
from tests import samples
from tests.database import cli, config_file, spawn


def saved(folder, *frames, name="demand.csv"):
    pd.concat(frames).to_csv(folder / name, index=False)
    return folder / name


def report(*arguments):
    outcome = cli("outliers", "evaluate", "--json", *arguments)
    assert outcome.code == 0, outcome.err
    return {key: value for key, value in outcome.json.items() if key != "source"}


def short_panel(count):
    """Two origins a series, and a spike in the first year of each."""
    frame = samples.panel(count, length=18, freq="MS")
    frame["qty"] = np.random.default_rng(0).poisson(100, len(frame))
    frame.loc[(frame["date"] == "2020-10-01"), "qty"] *= 8
    return frame


def test_the_same_seed_gives_the_same_report_whatever_the_row_order_or_workers(tmp_path):
    frame = short_panel(60)
    first = report(saved(tmp_path, frame), "--sample", 40, "--seed", 7, "--workers", 1)
    shuffled = saved(tmp_path, frame.sample(frac=1, random_state=0))
    process = spawn("outliers", "evaluate", shuffled, "--json", "--sample", 40, "--seed", 7, "--workers", 2)
    out, err = process.communicate()
    assert json.loads(out) == {"source": str(shuffled), **first}
    assert "Warning" not in err
    assert report(shuffled, "--sample", 40, "--seed", 8, "--workers", 1)["groups"] != first["groups"]


def test_the_table_fits_and_ends_in_yaml_that_cleans(tmp_path):
    frame = pd.concat([short_panel(12), samples.series([0, 3, 0] * 6, "007")])
    segments = [{"name": "spares", "ids": ["007"], "missing_periods": "zero", "iqr": {"multiplier": 9}}]
    config = config_file(
        tmp_path, correction_method="none", segments=segments, guardrail={"hold_on_shrink": True}
    )
    outcome = cli("outliers", "evaluate", saved(tmp_path, frame), "--config", config)
    assert max(map(len, outcome.out.splitlines()[1:])) <= 100  # the first line holds the path
    assert "Cleaning helps" in outcome.out and "Intermittent demand: 1 series" in outcome.out
    config.write_text(outcome.out[outcome.out.index("outlier_detection:") :])
    settings = load_config(config).outlier_detection
    assert settings.guardrail.hold_on_shrink and settings.segments[0].ids == ["007"]
    assert (settings.rule_sets[0].missing_periods, settings.rule_sets[0].iqr.multiplier) == ("zero", 1.5)
    assert forecastai.clean(frame, config)["corrected_qty"].max() < 200


def test_each_candidates_config_gives_that_candidates_figures(tmp_path):
    path = saved(tmp_path, samples.panel(2, length=15, freq="MS"))
    first = report(path, "--config", config_file(tmp_path, detection_method="iqr", iqr={"multiplier": 0.2}))
    assert load_settings(yaml.safe_load(first["recommendation"]["yaml"])).iqr.multiplier == 0.2
    for name, section in first["configs"].items():
        again = report(path, "--config", config_file(tmp_path, **section))["groups"]["all"]["candidates"]
        for measure in ("error", "error_left", "volume_moved"):
            assert again["current"][measure] == first["groups"]["all"]["candidates"][name][measure]


def test_the_current_config_includes_its_segments_and_events(tmp_path):
    path = saved(tmp_path, samples.steady(15, spikes=[5], name="PROMO-1"))
    events = tmp_path / "events.csv"
    events.write_text("unique_id,date,kind\nPROMO-1,2020-06-01,promo\n")

    def moved(*arguments):
        found = report(path, *arguments)["groups"]["all"]["candidates"]
        return [found[name]["volume_moved"]["value"] > 0.2 for name in ("current", "auto")]

    flag_only = config_file(tmp_path, segments=[{"match": "PROMO-*", "correction_method": "none"}])
    assert moved() == [True, True]
    assert moved("--config", flag_only) == [False, True]
    assert moved("--events", events) == [False, False]
    assert moved("--events", events, "--config", config_file(tmp_path, events={"promo": "replace"})) == [
        True,
        True,
    ]


def test_a_read_only_role_gets_the_report_of_the_same_data_in_a_file(db, tmp_path):
    frame = short_panel(30).replace({"S001": "Ünï 'q'", "S002": "s002"})
    db.insert(frame)
    db.sql("INSERT INTO forecastai_events (unique_id, date, end_date, kind) "
           "SELECT unique_id, date, date, 'promo' FROM demand_actuals WHERE qty > 800 "
           "UNION SELECT NULL, '2020-03-01', '2020-03-05', 'stockout'")  # fmt: skip
    events = saved(tmp_path, db.frame("SELECT * FROM forecastai_events"), name="events.csv")
    role = f"reader_{db.name}"
    db.sql(f"CREATE ROLE {role} LOGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role}")
    db.sql(f"REVOKE TEMPORARY ON DATABASE {db.name} FROM PUBLIC")
    stored, path = report("--database-url", db.url_for(role), "--sample", 12), saved(tmp_path, frame)
    assert stored == report(path, "--events", events, "--sample", 12)
    assert stored != report(path, "--sample", 12)
    assert (
        db.one("SELECT count(*) FROM forecastai_runs")
        == db.one("SELECT count(corrected_qty) FROM demand_actuals")
        == 0
    )


@pytest.mark.parametrize("key", ["item, day", "day, item"])
def test_only_the_sample_is_read_from_an_adopted_table(bare, tmp_path, key):
    bare.sql(f"CREATE TABLE sales (item int, day date, units int, PRIMARY KEY ({key}))")
    bare.sql(
        "INSERT INTO sales SELECT n, date '2024-01-01' + d, n "
        "FROM generate_series(1, 900) n, generate_series(0, 1) d"
    )
    names = {"table": "sales", "id_column": "item", "date_column": "day", "qty_column": "units"}
    bare.ok("db", "upgrade", "--config", config_file(tmp_path, names))
    bare.sql("INSERT INTO forecastai_events (unique_id, date, end_date, kind) "
             "SELECT item, day, day, 'kind ' || item % 3 FROM sales WHERE day = '2024-01-01'")  # fmt: skip
    with open_database(bare.url, Database(**names)) as target:
        panel, events = read_sample(target, 600, 3, Context())
    everything = read_frame(
        bare.frame("SELECT item AS unique_id, day AS date, units AS qty FROM sales")
    ).panel
    assert sorted(panel.ids) == sorted(draw(everything, 600, seed=3).ids)
    assert panel.values.tolist() == [int(name) for name in panel.ids for _ in range(2)]
    found = [
        (events.ids[at], events.kinds[kind]) for at, kind in zip(events.series, events.kind, strict=True)
    ]
    assert sorted(found) == sorted((name, f"kind {int(name) % 3}") for name in panel.ids)


@pytest.mark.filterwarnings("error")
def test_odd_series_never_stop_the_rest(bare, tmp_path):
    usual = samples.steady(18)["qty"].to_numpy()
    irregular = samples.steady(18, name="irregular")
    irregular["date"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(18) ** 2 * 3, "D")
    frames = [
        samples.series(usual, "usual"),
        samples.series(np.where(np.isin(np.arange(18), [0, 7, 16]), np.nan, usual), "nulls"),
        samples.series(usual, "gaps").drop(index=[3, 4]),
        samples.series(usual - 101, "returns"),
        samples.series(usual * 1e-300, "tiny"),
        irregular,
        samples.series([5] * 18, "constant"),
        samples.series([0] * 18, "zero"),
        samples.series([np.nan] * 18, "empty"),
        samples.series([1], "single"),
        samples.series(usual, "future", start="2100-01-01"),
        samples.series(usual * 1e306, "huge"),
        samples.series(usual, "twice").iloc[[*range(18)] * 2],
    ]
    bare.sql("CREATE TABLE demand_actuals (unique_id text, date date, qty float8)")
    bare.ok("db", "upgrade")
    bare.insert(pd.concat(frames))
    found = report("--database-url", bare.url)
    assert found["groups"]["all"]["series"] == 6
    assert found["skipped"] == {"too_short": 3, "constant": 2, "repeated_dates": 1, "not_forecastable": 1}
    assert found["recommendation"]["finding"] == "too_few_series"


@pytest.mark.parametrize(
    ("length", "options", "message"),
    [
        (14, [], "it takes 15 months (12 to learn from and 3 to forecast), and the longest has 14"),
        (36, ["--as-of", "2020-11-15"], "the longest has 10 before 2020-11-15"),
        (36, ["--as-of", "2019-01-01"], "too little history: no quantity in a period that ended before"),
        (36, ["--database-url", "postgresql:///unused"], "not both"),
    ],
)
def test_too_little_history_and_bad_usage_get_a_clear_message(tmp_path, length, options, message):
    outcome = cli("outliers", "evaluate", saved(tmp_path, samples.steady(length)), *options)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err


def test_an_empty_database_says_so(db):
    assert "has no demand" in db.cli("outliers", "evaluate").err


def test_every_candidate_keeps_the_context_and_the_scoped_events(tmp_path):
    frame = short_panel(4).assign(region=lambda rows: np.where(rows.unique_id < "S002", "north", "south"))
    frame["price"], frame["fair"] = 1.5, (frame.date == "2020-10-01") & (frame.region == "south")
    context = {"groups": ["region"], "drivers": ["price"], "events": {"fair": "fair"}}
    segments = [{"where": {"region": ["north"]}, "holidays": "NO"}]
    config = config_file(tmp_path, context=context, segments=segments)
    (tmp_path / "events.csv").write_text("region,date,kind\nnorth,2020-10-01,promo\n")
    arguments = (saved(tmp_path, frame), "--config", config, "--workers", 1)
    undeclared, declared = report(*arguments), report(*arguments, "--events", tmp_path / "events.csv")
    chosen = declared["configs"]["zscore"]
    assert (chosen["context"], chosen["segments"]) == (context, segments)
    moved = [
        found["groups"]["all"]["candidates"]["zscore"]["total_volume_moved"]["value"]
        for found in (undeclared, declared)
    ]
    assert 0.1 < moved[0] < 0.2 and moved[1] < 0.02
