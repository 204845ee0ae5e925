"""The state of the database that one try of a run judges."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from forecastai.db.connection import Connection, Target, transaction
from forecastai.db.publish.checking import DEMAND_SUM, Checksum
from forecastai.db.schema.tables import Tables

# TRUNCATE ignores snapshots, so it is locked out first. LOCK TABLE would not take every kind of source.
LOCK = "SELECT FROM {demand} LIMIT 0"


@dataclass(frozen=True)
class Snapshot:
    name: str  # for other connections to import
    connection: Connection  # one that has
    oldest_writer: str  # every transaction before this one had ended

    def is_current(
        self, connection: Connection, tables: Tables, series: Sequence[str] | None, checksum: Checksum
    ) -> bool:
        """Whether `connection` sees these series, which had this checksum, with no row written since."""
        query = f"""SELECT {DEMAND_SUM} = {{checksum}} AND NOT bool_or(age(d.xmin) <= age({{oldest}}::xid))
                    FROM {{demand}} d WHERE {{named}}"""
        values = {"checksum": checksum, "oldest": self.oldest_writer, "named": tables.in_series(series)}
        [(current,)] = connection.execute(tables.sql(query, **values))
        return bool(current)


@contextmanager
def take_snapshot(target: Target, connection: Connection, tables: Tables) -> Iterator[Snapshot]:
    """`connection` may not be in a savepoint, and keeps the snapshot alive until its transaction ends."""
    connection.execute(tables.sql(LOCK))
    [(name, oldest)] = connection.execute(
        "SELECT pg_export_snapshot(), pg_snapshot_xmin(pg_current_snapshot())::xid::text"
    )
    with transaction(target, name) as reading:
        reading.execute(tables.sql(LOCK))  # now, before a TRUNCATE can queue ahead of it
        yield Snapshot(name, reading, oldest)
