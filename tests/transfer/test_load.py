"""forecastai db load, and db export"""

import datetime as dt
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from forecastai.core.settings import Database
from forecastai.db.connection import open_database
from forecastai.files.formats import delimited
from forecastai.files.inference.context import Wanted
from forecastai.files.options import ReadOptions
from forecastai.files.stream import DemandFile
from forecastai.transfer import export
from forecastai.transfer import load as transfer
from tests import samples
from tests.database import cli, config_file

JANUARY, FEBRUARY = dt.date(2024, 1, 1), dt.date(2024, 2, 1)


@pytest.fixture
def file(tmp_path):
    def file(*rows):
        (tmp_path / "in.csv").write_text("\n".join(["unique_id,date,qty", *rows]), encoding="utf-8")
        return tmp_path / "in.csv"

    return file


@pytest.fixture
def adopted(bare, tmp_path):
    """Another team's table with these columns and no key, and the options that name it."""

    def adopted(columns):
        bare.sql(f'CREATE TABLE "Sales %" ({columns})')
        names = {"table": "Sales %", "id_column": "sku", "date_column": "at", "qty_column": "units"}
        config = config_file(tmp_path, database=names | {"timezone": "Asia/Tokyo"})
        bare.ok("db", "upgrade", "--config", config)
        return "--config", config

    return adopted


def load(db, *arguments):
    said = db.ok("db", "load", "--json", *arguments).json
    return said["inserted"], said["updated"], said["unchanged"]


@pytest.mark.parametrize("block", [delimited.BLOCK_CHARS, 10], ids=["known at once", "found after appending"])
def test_rows_are_inserted_updated_or_left(db, file, monkeypatch, block):
    monkeypatch.setattr(delimited, "BLOCK_CHARS", block)
    assert load(db, file("A,2024-01-01,1", "B,2024-01-01,", "C,2024-01-01,3", "D,2024-01-01,4")) == (4, 0, 0)
    db.sql("UPDATE demand_actuals SET corrected_qty = 9")
    untouched = "SELECT xmin::text FROM demand_actuals WHERE unique_id IN ('A', 'B', 'D')"
    before = db.sql(untouched)
    assert load(db, file("E,2024-01-01,5", "A,2024-01-01,1", "B,2024-01-01,", "C,2024-01-01,0")) == (1, 1, 2)
    assert db.sql(untouched) == before
    assert db.sql("SELECT unique_id, qty, corrected_qty FROM demand_actuals ORDER BY 1") == [
        ("A", 1, 9),
        ("B", None, 9),
        ("C", 0, None),
        ("D", 4, 9),
        ("E", 5, None),
    ]


@pytest.mark.parametrize("emptied", [False, True])
def test_a_flag_goes_with_its_quantity(db, tmp_path, emptied):
    demand = samples.steady(spikes=[3, 20])
    db.insert(demand)
    db.run("--config", config_file(tmp_path, detection_method="iqr", correction_method="clip"))
    if emptied:
        db.sql("TRUNCATE demand_actuals")
    demand.loc[3, "qty"] = 100
    demand.to_csv(tmp_path / "in.csv", index=False)
    db.ok("db", "load", tmp_path / "in.csv")
    assert db.sql("SELECT date FROM detected_outliers") == [(dt.date(2021, 9, 1),)]
    assert db.one("SELECT corrected_qty FROM demand_actuals WHERE date = '2020-04-01'") is None


@pytest.mark.parametrize("first", ["A,2024-01-01,2", "Z,2024-01-01,2"], ids=["merging", "appending"])
@pytest.mark.parametrize(
    ("last", "message"),
    [("B,2024-01-01,4", "'B' has more than one quantity for 2024-01-01, in rows 3, 4"), ("C,x,1", "row 4")],
)
def test_a_bad_file_changes_nothing(db, file, monkeypatch, first, last, message):
    monkeypatch.setattr(delimited, "BLOCK_CHARS", 10)
    load(db, file("A,2024-01-01,1"))
    done = db.cli("db", "load", file(first, "B,2024-01-01,3", last))
    assert done.code == 2
    assert message in done.err
    assert db.sql("SELECT unique_id, qty FROM demand_actuals") == [("A", 1)]


def test_an_adopted_table_with_other_types_and_no_key(bare, adopted, file, tmp_path):
    config = adopted("sku int, at timestamptz, units numeric(8, 2), corrected_qty numeric NOT NULL DEFAULT 0")
    bare.sql("""INSERT INTO "Sales %" VALUES (7, '2024-01-01 06:00+09', 1)""")
    path = file("007,2024-01-01,2.1", "7,2024-02-01,0.1", "7,2024-02-01,0.2")
    assert load(bare, path, "--aggregate", "day", *config) == (1, 1, 0)
    assert load(bare, path, "--aggregate", "day", *config) == (0, 0, 2)
    bare.sql('INSERT INTO "Sales %" VALUES (NULL, NULL, 5)')
    bare.ok("db", "export", tmp_path / "out.csv", *config)
    rows = (tmp_path / "out.csv").read_text().splitlines()
    assert rows[1:] == ["7,2024-01-01,2.1,2.1", "7,2024-02-01,0.3,0.3", ",,5.0,0.0"]


@pytest.mark.parametrize(
    ("columns", "rows", "message"),
    [
        (
            "sku text, units int",
            ["A,2024-01-01,1.5"],
            "row 2: public.Sales %.units (integer) cannot hold 1.5",
        ),
        ("sku text, units smallint", ["A,2024-01-01,40000"], "cannot hold 40000"),
        ("sku text, units numeric(6, 1)", ["A,2024-01-01,1.25"], "cannot hold 1.25"),
        ("sku text, units real NOT NULL", ["A,2024-01-01,"], "cannot hold an empty quantity"),
        ("sku varchar(2), units real", ["ABC,2024-01-01,1"], "An id does not fit"),
        ("sku numeric(8, 0), units real", ["1001.5,2024-01-01,1"], "sku (numeric(8,0)) cannot hold 1001.5"),
        ("sku numeric(2, 0), units real", ["1001,2024-01-01,1"], "An id does not fit"),
        ("sku int, units real", ["A,2024-01-01,1"], "An id does not fit"),
        ("sku int, units real", ["7,2024-01-01,1", "07,2024-01-01,1"], "in rows 2, 3"),
    ],
)
def test_nothing_is_rounded_or_cut_to_fit(bare, adopted, file, columns, rows, message):
    done = bare.cli("db", "load", file(*rows), *adopted(f"at date, {columns}"))
    assert (done.code, bare.one('SELECT count(*) FROM "Sales %"')) == (2, 0)
    assert message in done.err


@pytest.mark.parametrize(("kind", "stored"), [("real", "0.3"), ("numeric", "0.30000000000000004")])
def test_a_second_load_rewrites_nothing(bare, adopted, file, kind, stored):
    arguments = file("A,2024-01-01,0.30000000000000004"), *adopted(f"sku char(4), at timestamp, units {kind}")
    assert [load(bare, *arguments), load(bare, *arguments)] == [(1, 0, 0), (0, 0, 1)]
    assert bare.one('SELECT units::text::numeric FROM "Sales %"') == Decimal(stored)


def test_loads_at_once_double_nothing_without_a_key(db, tmp_path):
    db.sql("ALTER TABLE demand_actuals DROP CONSTRAINT demand_actuals_pkey")
    samples.panel().to_csv(tmp_path / "in.csv", index=False)
    files = [DemandFile(tmp_path / "in.csv", ReadOptions(), Wanted(for_loading=True)) for _ in range(4)]
    with open_database(db.url, Database()) as target, ThreadPoolExecutor(4) as pool:
        loads = list(pool.map(transfer.load_file, files, [target] * 4))
    assert sorted(loaded.inserted for loaded in loads) == [0, 0, 0, 1200]


@pytest.mark.parametrize("ending", [".csv", ".csv.gz", ".xlsx", ".parquet"])
def test_an_export_loads_back_unchanged(db, tmp_path, monkeypatch, ending):
    monkeypatch.setattr(export, "EXPORT_ROWS", 3)
    for name in ("007", "=1+1", " a ", 'x,"y"\n\\.\n', "\\.", "NA", "Café"):
        db.sql("INSERT INTO demand_actuals VALUES (%s, %s, 0.1::float8 + 0.2, 1)", (name, FEBRUARY))
        db.sql("INSERT INTO demand_actuals VALUES (%s, %s, 'NaN')", (name, JANUARY))
    assert "14 rows" in db.ok("db", "export", tmp_path / f"out{ending}").out
    assert load(db, tmp_path / f"out{ending}") == (0, 0, 14)


def test_the_documented_grants_are_enough(db, file):
    role = f"{db.name}_loader"
    db.sql(f"""CREATE ROLE {role} LOGIN;
               GRANT SELECT, INSERT, UPDATE ON demand_actuals TO {role};
               GRANT SELECT, DELETE ON detected_outliers TO {role};
               GRANT SELECT ON forecastai_alembic_version TO {role}""")
    for qty in (1, 2):
        assert cli(
            "db", "load", file(f"A,2024-01-01,{qty}"), "--database-url", db.url_for(role)
        ).err.startswith("Read")
    assert db.one("SELECT qty FROM demand_actuals") == 2


def test_an_empty_table_exports_its_header(db, tmp_path):
    db.ok("db", "export", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "unique_id,date,qty,corrected_qty\n"


def test_only_the_embedded_database_is_set_up_by_a_load(bare, file, tmp_path):
    path = file("A,2024-01-01,1")
    assert "forecastai db upgrade" in bare.cli("db", "load", path).err
    assert cli("db", "export", tmp_path / "out.csv").code == 1
    assert "1 inserted, 0 updated, 0 unchanged" in cli("db", "load", path).out


@pytest.fixture
def warehouse(bare, tmp_path):
    """A table with a key of two columns and some context, and the options that name it."""

    def warehouse(key="", **database):
        columns = "store int, item text, date date, qty float8, kind text, price numeric(6, 2), oos bool"
        bare.sql(f"CREATE TABLE sales ({columns} {key})")
        context = {"groups": ["kind"], "drivers": ["price"], "events": {"stockout": "oos"}}
        database = {"table": "sales", "id_column": ["store", "item"], **database}
        config = config_file(tmp_path, database=database, context=context)
        bare.ok("db", "upgrade", "--config", config)
        return "--config", config

    return warehouse


@pytest.mark.parametrize("key", ["", ", PRIMARY KEY (date, item, store)"])
@pytest.mark.parametrize("corrected", ["corrected_qty", None])
def test_a_key_of_several_columns_with_its_context(bare, warehouse, tmp_path, key, corrected):
    config, path = warehouse(key, corrected_column=corrected), tmp_path / "in.csv"
    path.write_text("Item,Store,date,qty\nA/B,1,2024-01-01,5\nA/B,2,2024-01-01,6\n")
    assert load(bare, path, *config) == (2, 0, 0)
    path.write_text(
        "sku,shop,date,qty,kind,price,oos\nA/B,1,2024-01-01,7,toys,2.5,yes\nC,1,2024-01-01,1,,,\n"
    )
    assert "database.id_column is store, item" in bare.cli("db", "load", path, *config).err
    named = (path, "--id-column", "shop", "--id-column", "sku", *config)
    assert [load(bare, *named), load(bare, *named)] == [(1, 1, 0), (0, 0, 2)]
    assert bare.sql("SELECT store, item, qty, kind, price, oos FROM sales ORDER BY 1, 2") == [
        (1, "A/B", 7, "toys", Decimal("2.5"), True),
        (1, "C", 1, None, None, False),
        (2, "A/B", 6, None, None, None),
    ]


def test_new_context_keeps_a_correction_and_an_empty_cell_keeps_the_context(bare, warehouse, tmp_path):
    config, path = warehouse(), tmp_path / "in.csv"
    bare.sql("INSERT INTO sales VALUES (1, 'A', '2024-01-01', 5, 'toys', 2, false, 4)")
    path.write_text("store,item,date,qty,kind,price\n1,A,2024-01-01,5,,3\n")
    assert load(bare, path, *config) == (0, 1, 0)
    assert bare.sql("SELECT kind, price, corrected_qty FROM sales") == [("toys", 3, 4)]
    path.write_text("store,item,date,qty\n1,,2024-01-01,5\n")
    assert "row 2: the item is empty" in bare.cli("db", "load", path, *config).err


def test_a_view_takes_no_load(db, file, tmp_path):
    db.sql("CREATE VIEW sales AS SELECT unique_id, date, qty FROM demand_actuals")
    config = config_file(tmp_path, database={"table": "sales", "corrected_column": None})
    done = db.cli("db", "load", file("A,2024-01-01,1"), "--config", config)
    assert (done.code, db.one("SELECT count(*) FROM sales")) == (2, 0)
    assert "public.sales is not a plain table" in done.err


def test_a_load_asks_for_a_key_that_only_the_rows_would_show(db, tmp_path):
    (tmp_path / "in.csv").write_text("agency,sku,date,qty\nX,A,2024-01-01,5\n")
    config = config_file(tmp_path, context={"groups": ["agency", "sku"]})
    assert "--id-column" in db.cli("db", "load", tmp_path / "in.csv", "--config", config).err


def test_a_new_table_has_the_columns_that_the_config_names(bare, tmp_path):
    context = {"groups": ["store", "kind"], "drivers": ["price"], "events": {"stockout": "oos"}}
    config = "--config", config_file(tmp_path, database={"id_column": ["store", "item"]}, context=context)
    rows = [f"7,a,2023-{month:02}-01,{100 + month},toys,2.5,no" for month in range(1, 13)]
    (tmp_path / "in.csv").write_text("\n".join(["store,item,date,qty,kind,price,oos", *rows]))
    bare.ok("db", "upgrade", *config)
    load(bare, tmp_path / "in.csv", *config)
    assert bare.sql("SELECT DISTINCT kind, price, oos FROM demand_actuals") == [("toys", 2.5, False)]
    assert bare.run(*config)["rows"] == 12
