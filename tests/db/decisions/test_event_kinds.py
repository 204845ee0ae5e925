"""A filter finds every event that a run takes for the same kind."""


def test_a_kind_is_listed_and_removed_in_any_spelling(db):
    for kind in ("Stock-out", "stockout", "Out of stock", "stocktake"):
        db.sql("INSERT INTO forecastai_events VALUES ('A', '2020-01-01', '2020-01-01', %s)", (kind,))
    assert len(db.ok("events", "list", "--kind", "STOCK_OUT", "--json").json) == 3
    assert db.ok("events", "list", "--kind", "promotion", "--json").json == []
    db.ok("events", "remove", "--kind", "stockout")
    assert db.sql("SELECT kind FROM forecastai_events") == [("stocktake",)]
