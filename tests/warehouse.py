"""A table of store x item with context, as each kind of source."""

from tests.database import config_file
from tests.samples import sales

CREATE = """CREATE TABLE sales (store int, item text, date date, qty float8, category text,
                                price numeric(6, 2), sold_out boolean)"""
CONTEXT = {"groups": ["store", "category"], "drivers": ["price"], "events": {"stockout": "sold_out"}}
# For each kind of source: what makes it from the table, and its settings.
SOURCES = {
    "table": ("SELECT", {"table": "sales"}),
    "keyed table": ("ALTER TABLE sales ADD PRIMARY KEY (item, store, date)", {"table": "sales"}),
    "read-only table": (
        "CREATE INDEX ON sales (store, item, date)",
        {"table": "sales", "corrected_column": None},
    ),
    "view": ("CREATE VIEW v AS SELECT DISTINCT * FROM sales", {"table": "v", "corrected_column": None}),
}
LOAF, WEEK = "2/1/2 loaf", "2020-03-02"


class Warehouse:
    def __init__(self, db, folder, source, rows=None):
        self.db, self.folder, (make, settings) = db, folder, SOURCES[source]
        self.settings = settings | {"id_column": ["store", "item"]}
        db.sql(CREATE)
        db.insert(sales() if rows is None else rows, "sales")
        db.sql(make)
        self.configure(context=CONTEXT)
        self.ok("db", "upgrade")

    def configure(self, **rules):
        self.config = config_file(self.folder, self.settings, **rules)

    def cli(self, *arguments):
        return self.db.cli(*arguments, "--config", self.config)

    def ok(self, *arguments):
        return self.db.ok(*arguments, "--config", self.config)

    def run(self, *arguments):
        return self.ok("outliers", "run", "--json", *arguments).json

    def load(self, what, rows, *more):
        (self.folder / "in.csv").write_text(rows)
        return self.cli(what, "load", self.folder / "in.csv", *more)

    def results(self, where="true"):
        shown = "corrected_demand" if "corrected_column" in self.settings else "sales"
        columns = "store, item, date, qty, corrected_qty"
        return self.db.frame(
            f'SELECT {columns} FROM {shown} WHERE {where} ORDER BY store, item COLLATE "C", date'
        )
