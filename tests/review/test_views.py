"""What the overview, the queue, a series and the comparison show."""

import html
import re
from itertools import pairwise
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pandas as pd
import pytest

from forecastai.core.config_file import load_config
from forecastai.core.settings import Database
from forecastai.db.decisions.listing import Filters, Place, list_outliers
from forecastai.db.schema.tables import inspect_tables
from tests import samples
from tests.database import config_file
from tests.page import ODD_IDS, Planner, charts, links, text, words_in


def queued(page):
    """The id and date of each row of a queue."""
    queries = (parse_qs(urlsplit(link).query) for link in links(page, "/series"))
    return [(query["id"][0], query["date"][0]) for query in queries if "place" in query]


def yaml_in(card, scope):
    return html.unescape(re.search(f'data-scope="{scope}">(.*?)</pre>', card, re.S)[1])


@pytest.fixture
def iqr(tmp_path):
    return config_file(tmp_path, detection_method="iqr")


def test_before_any_run(db):
    db.insert(samples.steady(spikes=[5]))
    planner = Planner(db)
    assert "No run has published yet" in planner.get("/")
    assert queued(planner.get("/queue")) == []
    page = planner.get("/series", id="A", date="2020-06-01")
    assert "the next run would flag it" in page
    assert "Goes to the forecast 1,000" in text(page)


def test_overview(db, iqr, tmp_path):
    db.insert(pd.concat([samples.steady(spikes=[5], name=f"S{n}") for n in range(6)]))
    db.run("--config", iqr)
    db.ok("outliers", "override", "S1", "2020-06-01", "--set", 7)
    db.sql("UPDATE demand_actuals SET qty = 900 WHERE unique_id = 'S1' AND qty = 1000")
    strict = config_file(tmp_path, detection_method="zscore", guardrail={"max_changed_share": 0})
    assert db.cli("outliers", "run", "--config", strict).code == 3
    planner = Planner(db)
    page = planner.get("/")
    for said in ("Run 2 was held back", "5 outliers to review", "6 of 6 series", "was 1,000, now 900"):
        assert said in text(page)
    assert len(charts(page)) == 2
    [crowded] = [link for link in links(page, "/queue") if "since=2020-06-01" in link]
    assert len(queued(planner.get(crowded))) == 6
    assert queued(planner.get("/queue", show="stale")) == [("S1", "2020-06-01")]


def test_queue_ranks_and_filters(db, iqr):
    def with_value(name, at, value):
        frame = samples.steady(name=name)
        frame.loc[at, "qty"] = value
        return frame

    db.insert(pd.concat([with_value("milk", 3, 500), with_value("Tea", 20, 900), with_value("salt", 9, 0)]))
    db.run("--config", iqr)
    db.insert(with_value("rice", 30, 700))
    db.run("--config", iqr)
    db.ok("outliers", "override", "milk", "2020-04-01", "--accept")
    planner = Planner(db)

    def names(**query):
        page = planner.get("/queue", **query)
        assert len(charts(page)) == len(queued(page))
        return [name for name, _ in queued(page)]

    assert names() == ["Tea", "rice", "salt"]
    assert names(show="all") == ["Tea", "rice", "milk", "salt"]
    assert names(new=1) == ["rice"]
    assert names(direction="down") == ["salt"]
    assert names(search="tE") == ["Tea"]
    assert names(search="%") == []
    assert names(since="2021-01-01", until="2021-12-31") == ["Tea"]
    assert names(page=10**30) == names()


def test_pages_and_next_visit_every_outlier_once(db, iqr):
    db.insert(pd.concat([samples.steady(spikes=[5, 9], name=f"S{n}") for n in range(9)]))  # all tied
    db.run("--config", iqr)
    planner = Planner(db)
    paged = queued(planner.get("/queue")) + queued(planner.get("/queue", page=2))
    assert len(set(paged)) == len(paged) == 18
    page, visited = planner.get("/next"), []
    while "That was the last" not in page:
        [decide] = links(page, "/decide")
        query = parse_qs(urlsplit(decide).query)
        visited.append((query["id"][0], query["date"][0]))
        if len(visited) % 2:
            page = planner.post(decide, {"action": "keep"})
        page = planner.get(links(page, "/next")[0])
    assert visited == paged


def test_sampling_never_changes_the_ranking(db):
    db.sql("""INSERT INTO detected_outliers (unique_id, date, original_value, corrected_value, expected,
                                             detection_method, correction_method)
              SELECT 'S' || n, '2020-01-01', abs(hashint4(n) % 3000), 50, nullif(n % 5, 0), 'iqr', 'clip'
              FROM generate_series(1, 20000) n""")
    tables = inspect_tables(db.connection, Database())
    for chosen in ({}, {"direction": "down"}, {"search": "77"}):
        whole = list_outliers(db.connection, tables, Filters(**chosen))
        for offset in (0, 1, 15, 40):
            assert list_outliers(db.connection, tables, Filters(**chosen), 15, offset) == whole[offset:][:15]
        for before, row in pairwise(whole[:10]):
            assert list_outliers(db.connection, tables, Filters(**chosen, after=Place.of(before)), 1) == [row]


def test_series_shows_what_the_last_run_on_it_saw(db, iqr, tmp_path):
    db.insert(pd.concat([samples.steady(spikes=[5, 30]), samples.steady(spikes=[5], name="B")]))
    wide = {"name": "wide", "ids": ["A"], "iqr": {"multiplier": 10}}
    db.run(
        "--config", config_file(tmp_path, detection_method="iqr", segments=[wide]), "--as-of", "2022-01-01"
    )
    db.run("--config", config_file(tmp_path, detection_method="zscore"), "--series", "B")
    low, high = db.sql("SELECT lower_bound, upper_bound FROM detected_outliers WHERE unique_id = 'A'")[0]
    planner = Planner(db)
    page = text(planner.get("/series", id="A", date="2020-01-01"))
    assert "segment wide · iqr, as in run 1" in page
    assert f"Usual range {low:.0f} to {high:.0f}" in page
    assert "Not judged" in planner.get("/series", id="A", date="2022-07-01")
    assert "zscore, as in run 2" in text(planner.get("/series", id="B"))

    only_database = tmp_path / "database.yaml"
    only_database.write_text("database: {lock_timeout: 5}")
    assert "as in run 1" in Planner(db, only_database).get("/series", id="A")
    tried = Planner(db, iqr).get("/series", id="A", date="2022-07-01")
    assert "settings that no run has published" in tried
    assert "the next run would flag it" in tried


def test_series_marks_events_and_overrides(db, iqr):
    db.insert(samples.steady(spikes=[5, 9, 12, 15, 20]))
    db.sql("INSERT INTO forecastai_events VALUES (NULL, '2020-06-10', '2020-06-12', 'fair <b>')")
    db.run("--config", iqr)
    db.ok("outliers", "override", "A", "2020-10-01", "--keep", "--reason", "a <i>contract</i>")
    db.ok("outliers", "override", "A", "2021-01-01", "--set", 90)
    db.ok("outliers", "override", "A", "2021-04-01", "--set", 90)
    db.sql("DELETE FROM demand_actuals WHERE date = '2021-04-01'")
    planner = Planner(db)
    page = planner.get("/series", id="A", date="2020-06-01")
    assert "Event fair <b>" in text(page)
    assert "a <i>contract</i>" in text(page)
    legend = {"Actual", "Expected", "Usual range", "Event: fair <b>", "Outlier", "Kept", "Set or accepted"}
    assert legend <= set(words_in(charts(page)[0]))
    gone = planner.get("/series", id="A", date="2021-04-01")
    assert "That no longer applies" in gone
    planner.post(links(gone, "/decide")[0], {"action": "clear"})
    assert db.one("SELECT count(*) FROM forecastai_overrides") == 2


def test_a_flag_that_a_new_event_explains_is_pointed_out(db, iqr):
    db.insert(samples.steady(spikes=[5]).replace(1000, 200))
    db.run("--config", iqr)
    planner = Planner(db)
    assert "the next run would not flag it" not in planner.get("/series", id="A")
    db.sql("INSERT INTO forecastai_events VALUES ('A', '2020-06-01', '2020-06-01', 'promo')")
    assert "the next run would not flag it" in planner.get("/series", id="A")


def test_any_id_is_text_and_its_yaml_picks_just_that_series(db, iqr, tmp_path):
    db.insert(pd.concat([samples.steady(spikes=[5], name=name) for name in ODD_IDS]))
    db.run("--config", iqr)
    planner = Planner(db)
    queue = planner.get("/queue")
    assert sorted(name for name, _ in queued(queue)) == sorted(ODD_IDS)
    for link, (name, _) in zip(links(queue, "/series"), queued(queue), strict=True):
        page = planner.post(links(planner.get(link), "/decide")[0], {"action": "keep"})
        assert html.unescape(re.search("<h1><bdi>([^<]*)</bdi>", page)[1]) == name
        card = planner.get("/compare/zscore", id=name, setting=1e-5)
        assert "<script>" not in queue + page + card
        pasted = tmp_path / "pasted.yaml"
        pasted.write_text(yaml_in(card, "series"), encoding="utf-8")
        settings = load_config(pasted).outlier_detection
        assert (settings.segments[0].ids, settings.rule_sets[0].zscore.threshold) == ([name], 1e-5)
    assert db.one("SELECT count(*) FROM demand_actuals WHERE corrected_qty = 1000") == len(ODD_IDS)


@pytest.mark.parametrize(
    "method, setting",
    {
        "auto": 2,
        "iqr": 0.5,
        "zscore": 1.2,
        "hampel": 1,
        "stl_residuals": 2,
        "grubbs": 0.2,
        "esd": 0.1,
    }.items(),
)
def test_a_run_with_the_pasted_yaml_does_what_compare_showed(db, tmp_path, method, setting):
    db.insert(samples.panel(count=1, length=130))
    segment = {"match": "S*", "correction_method": "series_median", "hampel": {"window": 2}}
    db.run("--config", config_file(tmp_path, detection_method="iqr", segments=[segment]))
    card = Planner(db).get(f"/compare/{method}", id="S000", setting=setting)
    pasted = tmp_path / "pasted.yaml"
    pasted.write_text(yaml_in(card, "series"))
    summary = db.run("--config", pasted)
    shown = "{points_flagged} flagged · {points_changed} changed · {units_moved:,.0f} units"
    assert shown.format_map(summary) in text(card)
    assert db.sql("SELECT DISTINCT detection_method FROM detected_outliers") == [(method,)]
    pasted.write_text(yaml_in(card, "all"))
    assert load_config(pasted).outlier_detection.detection_method == method


def test_compare_leaves_unused_detectors_for_later(db, iqr):
    db.insert(samples.steady(spikes=[5]))
    db.run("--config", iqr)
    planner = Planner(db)
    page = planner.get("/compare", id="A")
    assert (len(charts(page)), page.count("Preparing this detector")) == (1, 6)
    planner.get("/compare/zscore", id="A")
    assert len(charts(planner.get("/compare", id="A"))) == 2


@pytest.mark.filterwarnings("error")
def test_odd_series_are_drawn(db, iqr):
    odd = {
        "one": samples.series([5]),
        "empty": samples.series([np.nan] * 12),
        "zeros": samples.series([0] * 12),
        "returns": samples.series([-5, -4, -6, -5, -90, -4, -5, -6]),
        "huge": samples.series([1, 2, 1, 1e308, 2, np.inf, 1, 2, -1e307, 1, 2, 1]),
        "tiny": samples.series([1e-300, 2e-300] * 6),
        "long": samples.steady(2000, spikes=[700], freq="D", start="2015-01-01"),
        "future": samples.steady(start="2200-01-01"),
    }
    db.insert(pd.concat([frame.assign(unique_id=name) for name, frame in odd.items()]))
    db.sql("INSERT INTO demand_actuals VALUES ('ages', '0001-01-01', 1), ('ages', '9999-12-31', 2)")
    db.sql("INSERT INTO forecastai_events VALUES (NULL, '2020-02-01', '2020-02-01', 'promo')")
    db.run("--config", iqr)
    planner = Planner(db)
    assert len(charts(planner.get("/queue"))) == 4
    for name in [*odd, "ages"]:
        for path in ("/series", "/compare"):
            for whole in (None, 1):
                assert words_in(charts(planner.get(path, id=name, whole=whole))[0])
    assert "↑ 1e+308" in words_in(charts(planner.get("/series", id="huge"))[0])


def test_an_adopted_table(bare, tmp_path):
    bare.sql("CREATE TABLE sales (item int, sold_at timestamp, units int)")
    bare.insert(samples.steady(spikes=[5], name=7).astype({"qty": int}), "sales")
    names = {"table": "sales", "id_column": "item", "date_column": "sold_at", "qty_column": "units"}
    config = config_file(tmp_path, names, detection_method="iqr")
    bare.ok("db", "upgrade", "--config", config)
    bare.run("--config", config)
    planner = Planner(bare, config)
    assert queued(planner.get("/queue")) == [("7", "2020-06-01")]
    assert "as in run 1" in planner.decide("7", "2020-06-01", "set", value=111)
    planner.decide("7", "2020-06-01", "keep")
    planner.undo()
    assert bare.one("SELECT corrected_qty FROM sales WHERE units = 1000") == 111
    assert "There is no series" in planner.get("/series", 404, id="seven")


def test_bad_addresses_and_a_broken_database_are_explained(db):
    db.insert(samples.steady())
    planner = Planner(db)
    for path in ("/queue?since=May", "/queue?page=x", "/queue?show=x", "/queue?search=%00", "/next?place=1"):
        assert "The address has a bad" in planner.get(path, 400)
    for setting in ("-1", "nan"):
        assert "multiplier should be" in planner.get("/compare/iqr", 400, id="A", setting=setting)
    for path in ("/series", "/series?id=B", "/compare/other?id=A", "/other"):
        planner.get(path, 404)
    db.sql("DROP TABLE detected_outliers")
    assert "does not exist" in planner.get("/queue", 503)
