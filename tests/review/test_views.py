"""What the overview, the queue, a series and the comparison show."""

from itertools import pairwise
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pandas as pd
import pytest

from forecastai.core.settings import Database
from forecastai.db.decisions.listing import Filters, Place, list_outliers
from forecastai.db.schema.tables import inspect_tables
from tests import samples
from tests.database import config_file
from tests.page import Planner, charts, links, queued, text, words_in


def test_before_any_run(db):
    db.insert(samples.steady(spikes=[5]))
    planner = Planner(db)
    assert "No run has published yet" in planner.get("/")
    assert queued(planner.get("/queue")) == []
    page = planner.get("/series", id="A", date="2020-06-01")
    assert "the next run would flag it" in page
    assert "Goes to the forecast Nothing until the next run" in text(page)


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
    assert "the next run would flag it" in planner.get("/series", id="A", date="2022-07-01")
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


def test_bad_addresses_and_a_broken_database_are_explained(db, server):
    db.insert(samples.steady())
    planner = Planner(db)
    for path in ("/queue?since=May", "/queue?page=x", "/queue?show=x", "/queue?search=%00", "/next?place=1"):
        assert "The address has a bad" in planner.get(path, 400)
    for setting in ("-1", "nan"):
        assert "multiplier should be" in planner.get("/compare/card", 400, id="A", method="iqr", iqr=setting)
    for path in ("/series", "/series?id=B", "/other"):
        planner.get(path, 404)
    assert "no detector" in planner.get("/compare/yaml", 400, id="A", method="other")
    db.sql("ALTER TABLE demand_actuals DROP COLUMN corrected_qty")
    said = "changed since this page was started. public.demand_actuals has no column corrected_qty"
    assert said in text(planner.get("/series", 503, id="A"))
    db.ok("db", "upgrade")
    server.execute(f"ALTER DATABASE {db.name} ALLOW_CONNECTIONS false")
    server.execute(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", (db.name,)
    )
    assert "The database does not answer" in planner.get("/queue", 503)
    server.execute(f"ALTER DATABASE {db.name} ALLOW_CONNECTIONS true")
    planner.get("/series", id="A")


def test_figures_that_a_planner_typed_are_shown_whole(db, iqr):
    db.insert(samples.steady(spikes=[5]))
    db.run("--config", iqr)
    page = text(Planner(db).decide("A", "2020-06-01", "set", value="1250.75"))
    assert "Goes to the forecast 1,250.75" in page
    assert "1,250.8" not in page


def test_an_edited_config_is_taken_up(db, iqr):
    db.insert(samples.steady(spikes=[5]))
    db.run("--config", iqr)
    planner = Planner(db, iqr)
    assert "iqr, as in run 1" in text(planner.get("/series", id="A"))
    iqr.write_text("outlier_detection: {detection_method: zscore}")
    assert "zscore, by settings that no run has published" in text(planner.get("/series", id="A"))
    iqr.write_text("outlier_detection: {detection_method: zcore}")
    page = text(planner.get("/series", id="A"))
    assert "still uses the earlier config" in page
    assert "zscore, by settings" in page
    iqr.write_text("database: {table: other}")
    assert "Restart the page" in planner.get("/")


def test_search_ignores_case_in_any_script_and_offers_the_exact_id(db, iqr):
    names = ["SKU", "SKU-1", "MÜLLER", "Straße", "ΟΔΟΣ", "чай"]
    db.insert(pd.concat([samples.steady(spikes=[5] * (name != "SKU"), name=name) for name in names]))
    db.run("--config", iqr)
    planner = Planner(db)
    for search, name in {
        "müL": "MÜLLER",
        "straß": "Straße",
        "οδος": "ΟΔΟΣ",
        "ЧАЙ": "чай",
        "sku": "SKU-1",
    }.items():
        assert queued(planner.get("/queue", search=search)) == [(name, "2020-06-01")]
    assert "Open the series SKU" in text(planner.get("/queue", search="SKU"))
    assert "Open the series" not in planner.get("/queue", search="SKU-")


def test_a_long_history_of_decisions_says_that_there_is_more(db):
    db.insert(samples.steady())
    db.sql("""INSERT INTO forecastai_override_history (unique_id, date, action, value, author, decided_at)
              SELECT 'A', '2020-01-01', 'set', n, 'ann', now() FROM generate_series(1, 25) n""")
    planner = Planner(db)
    page = planner.get("/series", id="A")
    assert (page.count("Set to"), "These are the latest 20" in page) == (20, True)
    page = planner.get(next(link for link in links(page, "/series") if "changes" in link))
    assert (page.count("Set to"), "These are the latest" in page) == (25, False)
