"""A key that the database holds equal in two spellings is one series."""

import psycopg
import pytest

from tests.database import config_file
from tests.samples import steady

SPIKE, OTHER_SPIKE = "2020-06-01", "2021-10-01"
KINDS = {
    "citext": ("CREATE EXTENSION citext", "citext", "SKU", "sku", "Sku"),
    "case-blind": (
        "CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false)",
        "text COLLATE blind",
        *("SKU", "sku", "Sku"),
    ),
    "numeric": ("SELECT", "numeric", "1.0", "1.00", "1.000"),
}


@pytest.fixture(params=KINDS)
def spellings(request, bare):
    prepare, kind, *names = KINDS[request.param]
    try:
        bare.sql(prepare)
    except psycopg.errors.FeatureNotSupported, psycopg.errors.UndefinedFile:
        pytest.skip(f"this server is built without {request.param} text")
    bare.sql(f"CREATE TABLE demand_actuals (unique_id {kind}, date date, qty float8, store int DEFAULT 7)")
    bare.insert(steady(spikes=[5, 21]).assign(unique_id=names[:2] * 18))
    return names


@pytest.mark.parametrize("key", [["item"], ["store", "item"]])
@pytest.mark.parametrize("indexed", [False, True])
def test_two_spellings_are_judged_together_and_either_names_the_series(
    bare, tmp_path, spellings, key, indexed
):
    config = ("--config", config_file(tmp_path, {"id_column": key}))
    first, second, third = ("7/" * (len(key) - 1) + name for name in spellings)
    bare.sql("ALTER TABLE demand_actuals RENAME unique_id TO item")
    bare.sql(f"CREATE UNIQUE INDEX ON demand_actuals ({', '.join(key)}, date)" if indexed else "SELECT")
    bare.ok("db", "upgrade", *config)
    summary = bare.run(*config)
    assert (summary["series"], summary["series_by_frequency"]) == (1, {"monthly": 1})
    assert list(bare.outliers().unique_id) == [first, first]
    bare.ok("outliers", "override", second, SPIKE, "--set", "55", *config)
    (tmp_path / "events.csv").write_text(f"unique_id,date,kind\n{third},{OTHER_SPIKE},promotion\n")
    bare.ok("events", "load", tmp_path / "events.csv", *config)
    summary = bare.run("--series", third, *config)
    assert (summary["rows"], summary["overrides_applied"], summary["points_in_events"]) == (36, 1, 1)
    assert bare.ok("outliers", "list", "--stale", "--json", *config).json == []

    bare.sql(f"UPDATE demand_actuals SET item = '{spellings[2]}'")
    assert bare.run(*config)["overrides_applied"] == 1
    assert bare.sql("SELECT corrected_qty FROM demand_actuals WHERE corrected_qty <> qty") == [(55,)]
    assert [row["unique_id"] for row in bare.ok("outliers", "history", "--json", *config).json] == [third]
