"""The snapshot that a run reads, and whether anyone has written since."""

from dataclasses import dataclass

from forecastai.db.connection import Connection
from forecastai.db.schema.tables import Tables

# Transactions that have ended: all that were given a number, less those still open.
ENDED = """pg_snapshot_xmax(pg_current_snapshot())::text::bigint
           - (SELECT count(*) FROM pg_snapshot_xip(pg_current_snapshot()))"""


@dataclass(frozen=True)
class Snapshot:
    name: str  # for other connections to import, until the transaction that took it ends
    ended: int

    def writers_since(self, connection: Connection) -> int:
        """How many writing transactions, anywhere on the server, have ended since it was taken."""
        [(ended,)] = connection.execute(f"SELECT {ENDED}")
        return ended - self.ended


def take_snapshot(connection: Connection, tables: Tables) -> Snapshot:
    # TRUNCATE ignores snapshots, so it is locked out first.
    connection.execute(tables.sql("LOCK TABLE {demand} IN ACCESS SHARE MODE"))
    [(name, ended)] = connection.execute(f"SELECT pg_export_snapshot(), {ENDED}")
    return Snapshot(name, ended)
