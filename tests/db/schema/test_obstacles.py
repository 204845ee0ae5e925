"""Tables that a run cannot write safely are refused before any work."""

import pytest

from tests.samples import steady

COLUMNS = "(unique_id text, date date, qty float8, corrected_qty float8)"


@pytest.mark.parametrize(
    "tables",
    [
        f"""CREATE TABLE demand_actuals {COLUMNS} PARTITION BY LIST (unique_id);
            CREATE TABLE near PARTITION OF demand_actuals FOR VALUES IN ('A');
            CREATE TABLE rest PARTITION OF demand_actuals DEFAULT PARTITION BY RANGE (date);
            CREATE FOREIGN TABLE far PARTITION OF rest DEFAULT SERVER elsewhere""",
        f"""CREATE TABLE demand_actuals {COLUMNS};
            CREATE FOREIGN TABLE far () INHERITS (demand_actuals) SERVER elsewhere""",
    ],
    ids=["partition", "child"],
)
def test_a_foreign_partition_or_child_is_refused(bare, tables):
    bare.sql(f"CREATE FOREIGN DATA WRAPPER w; CREATE SERVER elsewhere FOREIGN DATA WRAPPER w; {tables}")
    bare.ok("db", "upgrade")
    bare.insert(steady(spikes=[5]))
    done = bare.cli("outliers", "run")
    assert (done.code, "foreign table far" in done.err, len(bare.outliers())) == (1, True, 0)
