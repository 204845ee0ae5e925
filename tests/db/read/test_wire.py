"""What a scan packs comes back as it was stored, by ranges of pages and in chunks."""

from itertools import combinations, product
from math import comb

import numpy as np
import pytest

from forecastai.core.panel import FIRST_DAY, LAST_DAY
from forecastai.core.settings import Context, Database
from forecastai.db.read import reader, scans
from forecastai.db.read.request import Request
from forecastai.db.read.wire import MOST_MARKS
from forecastai.db.schema.tables import inspect_tables
from tests.database import config_file


@pytest.fixture(params=["sales", "sold"])
def read(request, bare, tmp_path, monkeypatch):
    """Reads the table `sales`, in many pieces and statements, or a view of it."""
    sizes = {"PAGES_PER_RANGE": 1, "RANGES_PER_PIECE": 2, "PIECES_PER_QUERY": 2, "ROWS_PER_CHUNK": 50}
    for name, value in sizes.items():
        monkeypatch.setattr(scans, name, value)

    def panel_of(key, **context):
        settings = {"table": request.param, "id_column": key}
        if request.param == "sold":
            bare.sql("CREATE VIEW sold AS SELECT * FROM sales")
            settings["corrected_column"] = None
        bare.ok("db", "upgrade", "--config", config_file(tmp_path, settings))
        with bare.connection.transaction():
            tables = inspect_tables(bare.connection, Database(**settings))
            return reader.read_series(bare.connection, tables, Request(context=Context(**context))).panel

    return panel_of


@pytest.mark.parametrize("odd", ["\x1f", "a\x1fb", "\x1f\x1f?", "?", ""])
@pytest.mark.parametrize("column", ["item", "category"])
def test_a_text_may_hold_what_parts_the_texts_of_a_column(bare, read, column, odd):
    bare.sql("""CREATE TABLE sales AS
                SELECT 'item ' || s AS item, date '2020-01-06' + 7 * w AS date, 100.0 * s + w AS qty,
                       CASE WHEN s > 1 THEN 'kind ' || s END AS category
                FROM generate_series(1, 30) s, generate_series(0, 49) w ORDER BY s, w""")
    bare.sql(f"UPDATE sales SET {column} = %s WHERE item = 'item 17'", (odd,))
    panel = read("item", groups=["category"])
    totals = np.add.reduceat(panel.values, panel.offsets[:-1])
    wanted = bare.sql("SELECT item, category, sum(qty)::float8 FROM sales GROUP BY 1, 2")
    assert set(zip(panel.ids, panel.attributes["category"], totals, strict=True)) == set(wanted)


@pytest.mark.parametrize("count", [1, MOST_MARKS, MOST_MARKS + 1])
def test_booleans_arrive_with_their_days(bare, read, count):
    names = [f"flag_{at}" for at in range(count)]
    bare.sql(f"CREATE TABLE sales (item text, date date, qty int, {' boolean, '.join(names)} boolean)")
    days = {"0001-01-01": FIRST_DAY, "1969-12-31": -1, "1970-01-01": 0, "9999-12-31": LAST_DAY}
    never = [None, "infinity", "-infinity", "0001-12-31 BC", "4000-01-01 BC", "10000-01-01", "5874897-12-31"]
    flags = list(product([None, False, True], repeat=count))
    with bare.connection.cursor().copy("COPY sales FROM STDIN") as copy:
        for (item, each), day in product(enumerate(flags), [*days, *never]):
            copy.write_row((item, day, 1, *each))
    panel = read("item", drivers=names)
    assert panel.dates.tolist() == [*days.values()] * len(flags)
    wanted = np.array([flags[int(item)] for item in panel.ids], float).repeat(len(days), axis=0)
    np.testing.assert_array_equal(np.column_stack([panel.drivers[name] for name in names]), wanted)


@pytest.mark.parametrize("item", ["int", "smallint", "bigint", "text"])
@pytest.mark.parametrize("qty", ["float8", "numeric"])
def test_no_two_rows_add_the_same_to_the_checksum(bare, tmp_path, item, qty):
    bare.sql(f"""CREATE TABLE sales AS
                 SELECT store, item::{item}, date '1970-01-01' + day AS date, qty::{qty}
                 FROM unnest(ARRAY[-2147483648, -1, 0, 1, 2, 2147483647]) store, generate_series(-1, 2) item,
                      unnest(ARRAY[{FIRST_DAY}, -1, 0, 1, 2, {LAST_DAY}]) day,
                      unnest(ARRAY[NULL, -1, 0, 1, 2]) qty""")
    settings = {"table": "sales", "id_column": ["store", "item"]}
    bare.ok("db", "upgrade", "--config", config_file(tmp_path, settings))
    tables = inspect_tables(bare.connection, Database(**settings))
    hashes = [each for (each,) in bare.sql(tables.sql("SELECT {row_hash} FROM {demand} d"))]
    # Rows that trade quantities would leave the sum alone if two differences were equal.
    assert len({first - second for first, second in combinations(hashes, 2)}) == comb(len(hashes), 2)


def test_the_server_needs_no_temporary_file(bare, read):
    bare.sql("""CREATE TABLE sales AS SELECT s AS item, date '2020-01-06' + 7 * w AS date, 1 AS qty
                FROM generate_series(1, 100) s, generate_series(0, 49) w""")
    bare.sql("SET work_mem = '64kB'; SET temp_file_limit = 0")
    assert len(read("item").values) == 5000
