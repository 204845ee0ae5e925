"""What a reader is asked for, and the scans that will get it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from psycopg import sql
from psycopg.sql import Composable

from forecastai.core.errors import InputError
from forecastai.core.series import group_columns
from forecastai.core.settings import Context
from forecastai.core.truth import TRUTH
from forecastai.db.connection import Connection
from forecastai.db.read.scans import Scan
from forecastai.db.read.wire import MOST_MARKS, Packer, Stream, Text, Whole
from forecastai.db.schema import column_types as types
from forecastai.db.schema.catalog import Column, find_relation, page_counts
from forecastai.db.schema.tables import OWN_TABLES, Tables, require_column

_NUMBER = r"^[-+]?([0-9]{1,99}[.]?|[0-9]{0,99}[.][0-9]{1,99})(e[-+]?[0-9]{1,2})?$"  # always fits a float


@dataclass(frozen=True)
class Request:
    series: Sequence[str] | None = None  # None is all
    context: Context | None = field(default_factory=Context)  # None reads no events or attributes either
    # A run gets the corrections and overrides that stand. Others get each row's corrected_qty.
    to_publish: bool = False
    shard: int = 0  # of the series, only those whose hash leaves this remainder
    shards: int = 1

    def group_columns(self, tables: Tables) -> list[str]:
        """The groups that are columns. The others were loaded, or the engine will refuse them."""
        groups = group_columns(self.context, tables.key.names) if self.context else []
        return [name for name in groups if name in tables.demand.columns]


def plan_scans(connection: Connection, tables: Tables, request: Request) -> Iterator[tuple[Scan, list[int]]]:
    """Each scan, and the pages of its table if it is best read by ranges of them."""
    whole = request.series is None
    scan = _demand_scan(tables, request)
    joined = not (tables.writable or request.to_publish)  # to the outliers, which one pass does best
    yield scan, page_counts(connection, tables.demand, tables.writable) if whole and not joined else []

    name, day = tables.key.respelled(sql.SQL("d.unique_id")), sql.SQL("d.date")
    own = []
    if request.context:
        days = {"days": sql.SQL("d.end_date - d.date")}
        own.append(([name, sql.SQL("d.kind")], Stream("events", day, days)))
    if request.to_publish:
        own.append(([name], Stream("overrides", day)))
    wanted = tables.sql(
        "d.unique_id IS NOT NULL AND {own} AND {mine}",
        own=tables.in_own(request.series),
        mine=_mine(name, request),
    )
    for label, stream in own:
        table = find_relation(connection, tables.own_schema, OWN_TABLES[stream.name])
        assert table
        scan = Scan(sql.SQL("{} d").format(table.identifier), wanted, Packer(label, [stream]))
        yield scan, page_counts(connection, table) if whole else []
    if request.context:
        source = tables.sql("{outliers} x LEFT JOIN {overrides} o USING (unique_id, date)")
        name, numbers = (
            tables.key.respelled(sql.SQL("x.unique_id")),
            {
                "qty": sql.SQL("x.original_value"),
                "suggested": tables.sql("{suggested}"),
                "margin": sql.SQL("x.upper_bound - x.lower_bound"),
            },
        )
        wanted = tables.sql(
            "x.detection_method = 'auto' AND {own} AND {mine}",
            own=tables.in_own(request.series, "x"),
            mine=_mine(name, request),
        )
        yield Scan(source, wanted, Packer([name], [Stream("outliers", sql.SQL("x.date"), numbers)])), []


def _demand_scan(tables: Tables, request: Request) -> Scan:
    source, corrected = (tables.sql("{demand} d"), None) if request.to_publish else tables.shown
    columns = {"qty": tables.qty, **(context_columns(tables, request.context) if request.context else {})}
    decimals = {name: tables.column(column) for name, column in columns.items() if column.type == "numeric"}
    booleans = [name for name, column in columns.items() if column.type == "bool"]
    marks = {name: tables.column(columns[name]) for name in booleans[:MOST_MARKS]}
    numbers = {name: _figure(tables, each) for name, each in columns.items() if name not in decimals | marks}
    numbers |= {"corrected": corrected} if corrected else {}
    groups = [tables.demand.columns[name] for name in request.group_columns(tables)]
    day, writes = tables.sql("{day}"), request.to_publish and tables.writable
    checksum = tables.sql("{row_hash}") if writes else None
    label = [_text(tables, column) for column in (*tables.key.columns, *groups)]
    streams = [Stream("demand", day, numbers, decimals, marks, checksum=checksum)]
    wanted = sql.SQL(" AND ").join([tables.in_series(request.series), _mine(tables.key.id, request)])
    if writes:  # so that publishing need not search for the rows to write
        stored = {"value": tables.sql("CASE WHEN {differs} THEN coalesce({corrected}, 'NaN') END")}
        streams.append(Stream("stored", day, stored, only_with="value", placed=True))
    return Scan(source, wanted, Packer(label, streams))


def _text(tables: Tables, column: Column) -> Text:
    return Whole(tables.column(column)) if column.type in types.SMALL_INTEGERS else tables.column(column)


def _mine(name: Composable, request: Request) -> Composable:
    if request.shards == 1:
        return sql.SQL("true")
    hashed = sql.SQL("(hashtext(coalesce({}, '')) & 2147483647) % {} = {}")
    return hashed.format(name, request.shards, request.shard)


def context_columns(tables: Tables, context: Context) -> dict[str, Column]:
    """The columns of drivers and flags, by their names in the demand stream."""
    named = {f"driver {name}": (name, "context.drivers") for name in context.drivers}
    named |= {f"flag {kind}": (name, "context.events") for kind, name in context.events.items()}
    allowed = (*types.QUANTITY_TYPES, *types.TEXT_TYPES, "bool")
    return {
        field: require_column(tables.demand, name, setting, allowed, "a number, a boolean or text")
        for field, (name, setting) in named.items()
    }


def _figure(tables: Tables, column: Column) -> Composable:
    """A quantity, driver or flag as a number. Text is read as in a file, and is infinite if it is none."""
    if column.type == "bool":
        return sql.SQL("CASE WHEN {0} THEN 1::float8 WHEN NOT {0} THEN 0 END").format(tables.column(column))
    if column.type not in types.TEXT_TYPES:
        return types.as_float(tables.column(column), column)
    words = {"1": 1.0, "0": 0.0, **TRUTH}
    false, true = ([word for word, value in words.items() if value == wanted] for wanted in (0, 1))
    text = sql.SQL('lower(trim({}::text COLLATE "default"))').format(tables.column(column))
    figure = """CASE WHEN {text} = ANY({false}::text[]) THEN 0 WHEN {text} = ANY({true}::text[]) THEN 1
                WHEN {text} ~ {number} THEN {text}::float8 WHEN {text} <> '' THEN 'Infinity' END"""
    return tables.sql(figure, text=text, false=false, true=true, number=_NUMBER)


def unreadable(connection: Connection, tables: Tables, request: Request, column: Column) -> InputError:
    """The error for a text column of which some value is no figure."""
    query = (
        "SELECT {id}, {day}::text, {text} FROM {demand} d WHERE {named} AND {keyed} AND {figure} = 'Infinity'"
    )
    values = {"text": tables.column(column), "figure": _figure(tables, column)}
    found = connection.execute(
        tables.sql(f"{query} LIMIT 1", named=tables.in_series(request.series), **values)
    )
    example = "".join(f", such as {text!r:.80} for {name!r:.80} on {day}" for name, day, text in found)
    return InputError(
        f"{tables.demand.label}.{column.name} has text that is not a number, or a word such as yes or no"
        f"{example}. Correct it, or make it NULL."
    )
