"""Tables with a key of several columns and with context, written to or only read."""

import numpy as np
import pandas as pd
import pytest

import forecastai
from forecastai.core.panel import FIRST_DAY, LAST_DAY
from forecastai.core.settings import Context, Database
from forecastai.db.connection import open_database
from forecastai.db.read import reader, scans
from forecastai.db.read.request import Request
from forecastai.db.read.sample import read_sample
from forecastai.db.read.series import stored_keys
from forecastai.db.schema.tables import inspect_tables
from forecastai.transfer.frames import read_frame
from tests.database import cli, config_file, wait_until
from tests.page import Planner, links, text
from tests.samples import sales
from tests.warehouse import CONTEXT, CREATE, LOAF, SOURCES, WEEK, Warehouse

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(params=SOURCES)
def any_source(request, bare, tmp_path):
    return Warehouse(bare, tmp_path, request.param)


@pytest.fixture
def table(bare, tmp_path):
    return Warehouse(bare, tmp_path, "keyed table")


@pytest.mark.parametrize("source", SOURCES)
def test_each_source_gives_what_a_frame_and_a_file_give(bare, tmp_path, monkeypatch, source):
    for module, name, value in (
        (reader, "BATCH_ROWS", 130),
        (scans, "ROWS_PER_CHUNK", 70),
        (scans, "PAGES_PER_RANGE", 1),
        (scans, "RANGES_PER_PIECE", 4),
    ):
        monkeypatch.setattr(module, name, value)
    rows = sales()
    rows.loc[[100, 301], ["qty", "sold_out"]] = 20, True
    warehouse = Warehouse(bare, tmp_path, source, rows.sample(frac=1, random_state=0))
    summary = warehouse.run()
    assert (summary["series"], summary["points_replaced_in_events"], summary["points_changed"] >= 11) == (
        9,
        2,
        True,
    )
    rows = rows.sort_values(["store", "item", "date"])
    wanted = forecastai.clean(rows, warehouse.config, id_column=["store", "item"]).corrected_qty
    np.testing.assert_array_equal(warehouse.results().corrected_qty, wanted)

    warehouse.ok("db", "export", tmp_path / "out.csv")
    exported = pd.read_csv(tmp_path / "out.csv")
    assert list(exported.unique_id) == list(rows.store.astype(str) + "/" + rows.item)
    np.testing.assert_array_equal(exported[["store", "item", "qty"]], rows[["store", "item", "qty"]])
    np.testing.assert_array_equal(exported.corrected_qty, wanted)
    again = warehouse.run("--series", LOAF)
    assert [again[key] for key in ("rows", "rows_written", "outliers_updated", "outliers_removed")] == [
        60,
        0,
        0,
        0,
    ]


def test_an_override_takes_effect_goes_stale_and_is_listed_with_its_key(any_source):
    row = f"(store, item, date) = (2, '1/2 loaf', '{WEEK}')"
    any_source.run()
    any_source.ok("outliers", "override", LOAF, WEEK, "--set", "7")
    assert (any_source.run()["overrides_applied"], list(any_source.results(row).corrected_qty)) == (1, [7])
    any_source.db.sql(f"UPDATE sales SET qty = qty + 1 WHERE {row}")
    for command in (["list", "--stale"], ["history"]):
        [listed] = any_source.ok("outliers", *command, "--json").json
        assert (listed["unique_id"], listed["store"], listed["item"]) == (LOAF, "2", "1/2 loaf")
    assert any_source.run()["overrides_stale"] == 1
    assert any_source.results(row).eval("corrected_qty == qty").all()
    any_source.ok("outliers", "plot", LOAF, "--output", any_source.folder / "loaf.svg")
    assert "no such series" in any_source.cli("outliers", "override", "x/tea", WEEK, "--keep").err


def test_a_list_filters_by_attributes_and_loads_back_by_its_key(table):
    table.run()
    drinks = table.ok(
        "outliers", "list", "--where", "category=drinks", "--where", "store=1", "--where", "store=3", "--json"
    )
    assert {row["unique_id"] for row in drinks.json} == {"1/tea", "3/tea"}
    assert "`colour`, which is not an attribute" in table.cli("outliers", "list", "--where", "colour=red").err
    (table.folder / "in.csv").write_text(f"store,item,date,decision\n2,1/2 loaf,{WEEK},9\n")
    table.ok("outliers", "override", "--file", table.folder / "in.csv")
    assert list(table.results("corrected_qty = 9").item) == ["1/2 loaf"]


def test_an_attribute_is_its_latest_value_and_loaded_ones_fill_the_rest(table):
    table.db.sql("""UPDATE sales SET category = CASE WHEN date < '2020-06-01' THEN 'spreads'
                    WHEN date < '2021-01-01' THEN 'drinks' END WHERE item = 'jam'""")
    assert table.load("series", "item,Aisle,category\njam,4,other\ntea,5,\n").code == 0
    assert "no demand yet: 1" in table.load("series", "unique_id,aisle\n1/jam,6\n9/jam,6\n").err
    segments = [
        {"name": "wet", "where": {"category": ["drinks"], "aisle": [4]}},
        {"name": "six", "where": {"aisle": [6]}},
    ]
    table.configure(context=CONTEXT, segments=segments)
    assert table.run()["series_by_segment"] == {"wet": 2, "six": 1}
    assert (
        len({row["unique_id"] for row in table.ok("outliers", "list", "--where", "aisle=5", "--json").json})
        == 3
    )
    assert table.load("series", "item,shelf\njam,1\n", "--replace").code == 0
    assert "`aisle`, which is not an attribute" in table.cli("outliers", "run").err


def test_events_name_a_store_a_category_or_a_whole_key(table):
    rows = f"""store,item,category,date,kind,days_after
               2,,,{WEEK},closed,\n,,drinks,2020-04-06,promotion,7\n3,jam,,2020-05-04,promotion,\n,,,2020-06-01,fair,"""
    assert "4 added" in table.load("events", rows).out
    assert table.run()["points_by_event_kind"] == {"closed": 3, "fair": 9, "promotion": 3 * 2 + 1}
    table.ok("events", "list", "--output", table.folder / "listed.csv")
    assert "0 added, 0 given" in table.ok("events", "load", table.folder / "listed.csv").out
    assert [row["kind"] for row in table.ok("events", "list", "--series", "", "--json").json] == ["fair"]
    assert "Removed 2" in table.ok("events", "remove", "--where", "store=2", "--where", "store=3").out


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"context": {"drivers": ["cost"]}}, "no column 'cost'"),
        ({"context": {"drivers": ["category"]}}, "sales.category has text that is not a number"),
        ({"context": {"events": {"closed": "item"}}}, "such as 'tea' for '1/tea' on 2020-01-06"),
        ({"context": {"drivers": ["date"]}}, "sales.date is date, but must be a number"),
        ({"context": {"events": {"closed": "shut"}}}, "no column 'shut'"),
        ({"context": {"groups": ["region"]}}, "`region`"),
        ({"context": {"id_format": "{a}_{b}"}}, "does not fit context.id_format"),
        ({"holidays": "Atlantis"}, "Atlantis"),
        ({"id_column": "store"}, "date"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(bare, tmp_path, change, words):
    warehouse = Warehouse(bare, tmp_path, "table")
    warehouse.settings |= {key: change.pop(key) for key in change.keys() & {"id_column"}}
    warehouse.configure(**change)
    done = warehouse.cli("outliers", "run")
    assert (done.code, words in done.err, done.err.count("\n")) == (2, True, 1), done.err
    assert warehouse.results().corrected_qty.isna().all()


def test_two_keys_never_share_an_id(bare, tmp_path):
    rows = sales(2).assign(store=lambda frame: frame.store.map({1: "a", 2: "a/b"}))
    bare.sql(CREATE.replace("store int", "store text") + "; CREATE INDEX ON sales (store, item, date)")
    bare.insert(rows, "sales")
    config = ("--config", config_file(tmp_path, {"table": "sales", "id_column": ["store", "item"]}))
    bare.ok("db", "upgrade", *config)
    assert bare.run(*config)["series"] == 6
    [listed, *_] = bare.ok("outliers", "list", "--series", "a/b/1/2 loaf", "--json", *config).json
    assert (listed["store"], listed["item"]) == ("a/b", "1/2 loaf")
    bare.sql("INSERT INTO sales VALUES ('a', 'b/tea', '2019-01-07', 1), (NULL, 'tea', '2019-01-07', 1)")
    done = bare.cli("outliers", "run", *config)
    assert (done.code, "would both have the id 'a/b/tea'" in done.err) == (2, True)
    bare.sql("DELETE FROM sales WHERE item = 'b/tea'")
    assert bare.run(*config)["rows_without_key"] == 1
    assert "361 rows" in bare.ok("db", "export", tmp_path / "out.csv", *config).out


def test_numbers_booleans_and_text_arrive_whole_with_their_nulls(bare, tmp_path):
    bare.sql("""CREATE TABLE sales (store bigint, item text, date date, qty int, size numeric, price numeric,
                                    promo boolean);
                INSERT INTO sales VALUES (-9223372036854775808, '?', '2020-01-06', 1, 'NaN', -1.50, true),
                    (7, 'a,b', '2020-01-06', 2, 0.50, NULL, false), (NULL, 'c', '2020-01-06', 3, 1, 1, true),
                    (8, '', '2020-01-06', 4, NULL, 'Infinity', NULL)""")
    settings = {"table": "sales", "id_column": ["store", "item"]}
    bare.ok("db", "upgrade", "--config", config_file(tmp_path, settings))
    request = Request(context=Context(groups=["size"], drivers=["price", "promo"]))
    with bare.connection.transaction():
        tables = inspect_tables(bare.connection, Database(**settings))
        panel = reader.read_series(bare.connection, tables, request).panel
    assert list(panel.ids) == ["-9223372036854775808/?", "7/a,b", "8/"]
    assert panel.attributes["size"] == ["NaN", "0.50", None]
    np.testing.assert_array_equal(panel.drivers["price"], [-1.5, np.nan, np.nan])
    np.testing.assert_array_equal(panel.drivers["promo"], [1, 0, np.nan])


@pytest.mark.parametrize("drivers", range(6))
def test_small_integers_and_any_number_of_floats_arrive_whole(bare, tmp_path, drivers):
    figures = dict(zip("abcde", [-0.1, np.inf, 5e-324, 1e308, np.nan], strict=True))
    bare.sql("""CREATE TABLE sales (store int, date date, qty real, size smallint,
                                    a float8, b float8, c float8, d float8, e float8);
                INSERT INTO sales SELECT store, day::date, 0.1, size, -0.1, 'Infinity', 5e-324, 1e308, NULL
                FROM (VALUES (-2147483648, '0001-01-01', -32768), (2147483647, '9999-12-31', NULL),
                             (NULL, '2020-01-06', 1), (1, NULL, 1), (1, 'infinity', 1), (1, '-infinity', 1),
                             (1, '4000-01-01 BC', 1), (1, '5874897-12-31', 1)) v(store, day, size)""")
    settings, names = {"table": "sales", "id_column": "store"}, list(figures)[:drivers]
    bare.ok("db", "upgrade", "--config", config_file(tmp_path, settings))
    request = Request(context=Context(groups=["size"], drivers=names))
    with bare.connection.transaction():
        tables = inspect_tables(bare.connection, Database(**settings))
        panel = reader.read_series(bare.connection, tables, request).panel
    assert (list(panel.ids), panel.attributes["size"]) == (["-2147483648", "2147483647"], ["-32768", None])
    assert (panel.dates.tolist(), panel.values.tolist()) == ([FIRST_DAY, LAST_DAY], [0.1, 0.1])
    np.testing.assert_equal(dict(panel.drivers), {name: np.full(2, figures[name]) for name in names})


def test_a_source_needs_only_select_and_is_never_written(bare, tmp_path):
    warehouse, role = Warehouse(bare, tmp_path, "read-only table"), f"{bare.name}_role"
    bare.sql(f"""CREATE ROLE {role} LOGIN; GRANT ALL ON ALL TABLES IN SCHEMA public TO {role};
                 REVOKE ALL ON sales FROM {role};
                 GRANT SELECT (store, item, date, qty, category, price, sold_out) ON sales TO {role}""")
    versions, as_role = (
        "SELECT xmin::text, * FROM sales",
        ("--config", warehouse.config, "--database-url", bare.url_for(role)),
    )
    before = bare.sql(versions)
    assert cli("outliers", "run", "--json", *as_role).json["points_changed"] >= 9
    assert cli("outliers", "override", LOAF, WEEK, "--set", "7", *as_role).code == 0
    assert bare.sql(versions) == before


def test_a_row_whose_qty_has_changed_shows_that_qty(bare, tmp_path):
    warehouse = Warehouse(bare, tmp_path, "view")
    assert warehouse.results().eval("corrected_qty == qty").all()
    changed = warehouse.run()["points_changed"]
    bare.sql("UPDATE sales SET qty = qty + 1 WHERE store = 1")
    moved = warehouse.results("corrected_qty <> qty")
    assert (set(moved.store), len(moved) < changed) == ({2, 3}, True)


def test_the_view_reaches_the_sources_index(bare, tmp_path):
    Warehouse(bare, tmp_path, "read-only table")
    bare.sql("SET enable_seqscan = off")
    plan = bare.sql("EXPLAIN SELECT * FROM corrected_demand WHERE store = 2 AND item = 'tea'")
    assert any("Index Cond: ((store = 2)" in line for (line,) in plan)


@pytest.mark.parametrize("qty", ["qty", "qty::numeric"], ids=["same types", "other types"])
def test_the_owner_can_drop_or_swap_the_source_and_the_next_run_works(bare, tmp_path, qty):
    warehouse = Warehouse(bare, tmp_path, "read-only table")
    warehouse.run()
    before = warehouse.results()
    bare.sql(f"""GRANT SELECT ON corrected_demand TO PUBLIC;
                 CREATE TABLE fresh AS SELECT store, item, date, {qty} AS qty, category, price, sold_out
                 FROM sales;
                 ALTER TABLE sales RENAME TO old; ALTER TABLE fresh RENAME TO sales; DROP TABLE old""")
    assert warehouse.results().equals(before)
    assert warehouse.run()["outliers_updated"] == 0
    assert warehouse.results().astype(before.dtypes).equals(before)
    assert bare.one("SELECT has_table_privilege('public', 'corrected_demand', 'SELECT')")
    bare.sql("DROP TABLE sales")
    assert "no table or view sales" in warehouse.cli("outliers", "run").err


def test_a_view_of_our_name_that_is_not_ours_is_left(bare, tmp_path):
    bare.sql("CREATE VIEW corrected_demand AS SELECT 7")
    with pytest.raises(AssertionError, match="corrected_demand exists but is not ours"):
        Warehouse(bare, tmp_path, "view")
    assert bare.one("TABLE corrected_demand") == 7


def test_text_in_a_flag_or_a_driver_is_read_as_in_a_frame(bare, tmp_path):
    words = ["Y", "n", " x ", "", None, "JA", "false", "2", "0.0", "-.5", "1e3"]
    rows = sales(1, ["tea"], len(words)).assign(price=words, sold_out=words)
    bare.sql(CREATE.replace("numeric(6, 2)", "text").replace("boolean", "char(5)"))
    bare.insert(rows, "sales")
    bare.sql("UPDATE sales SET (price, sold_out) = ('', '') WHERE date = %s", (rows.date[3].date(),))
    settings = Database(table="sales", id_column=["store", "item"], corrected_column=None)
    bare.ok(
        "db",
        "upgrade",
        "--config",
        config_file(tmp_path, settings.model_dump(exclude_unset=True, mode="json")),
    )
    with open_database(bare.url, settings) as target:
        panel, _ = read_sample(target, 1, 0, Context(**CONTEXT))
    for read in (panel, read_frame(rows, Context(**CONTEXT)).panel):
        np.testing.assert_array_equal(
            read.drivers["price"], [1, 0, 1, np.nan, np.nan, 1, 0, 2, 0, -0.5, 1000]
        )
        assert list(np.flatnonzero(read.flags["stockout"])) == [0, 2, 5, 7, 9, 10]


def test_the_page_shows_a_series_and_decides_on_it(any_source):
    any_source.run()
    planner = Planner(any_source.db, any_source.config)
    assert len(links(planner.get("/queue"), "/series")) >= 9
    assert LOAF in text(planner.get("/series", id=LOAF))
    planner.decide(LOAF, WEEK, "set", value="7")
    assert list(any_source.results("corrected_qty = 7").item) == ["1/2 loaf"]
    planner.undo()
    assert any_source.results("corrected_qty = 7").empty


@pytest.mark.parametrize("source", ["keyed table", "read-only table"])
def test_overrides_of_an_earlier_key_are_stale_and_stop_nothing(bare, tmp_path, source):
    warehouse = Warehouse(bare, tmp_path, source)
    warehouse.ok("outliers", "override", LOAF, WEEK, "--set", "7")
    bare.sql("DELETE FROM sales WHERE item <> 'tea'")
    warehouse.settings["id_column"] = "store"
    warehouse.configure()
    assert warehouse.run()["overrides_stale"] == 1
    assert [row["unique_id"] for row in warehouse.ok("outliers", "list", "--stale", "--json").json] == [LOAF]
    warehouse.ok("outliers", "override", LOAF, WEEK, "--clear")


def test_series_are_recorded_without_a_scan_for_each_and_forgotten_when_gone(table):
    scans_so_far = "SELECT seq_scan, n_tup_ins FROM pg_stat_user_tables WHERE relname = 'forecastai_series'"
    table.db.sql("VACUUM ANALYZE")
    table.run()
    assert wait_until(lambda: table.db.sql(scans_so_far)[0][1] == 9)
    assert table.db.sql(scans_so_far)[0][0] < 9
    table.db.sql("DELETE FROM sales WHERE store = 1 AND item = 'jam'")
    table.run("--series", LOAF)
    assert table.db.one("SELECT count(*) FROM forecastai_series") == 9
    table.run()
    assert table.db.one("SELECT count(*) FROM forecastai_series WHERE unique_id <> '1/jam'") == 8
    assert table.db.one("SELECT count(*) FROM forecastai_series") == 8


def test_an_index_that_starts_with_the_date_is_not_searched_for_each_series(bare, tmp_path):
    warehouse = Warehouse(bare, tmp_path, "table")
    bare.sql("CREATE INDEX ON sales (date, store, item)")
    with bare.connection.transaction():
        tables = inspect_tables(bare.connection, Database(**warehouse.settings))
        scans_so_far = "SELECT seq_scan + idx_scan FROM pg_stat_xact_user_tables WHERE relname = 'sales'"
        before = bare.one(scans_so_far)
        assert list(stored_keys(bare.connection, tables, [f"{store}/tea" for store in range(3, 500)])) == [
            "3/tea"
        ]
        assert bare.one(scans_so_far) - before == 1
