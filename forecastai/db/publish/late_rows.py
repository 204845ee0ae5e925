"""Publishing to a table that is never still, such as one that takes each sale as it is made.

Judging again would never catch up with it. So on a run's last try, rows that came after the snapshot get
their qty and are left to the next run, provided that all else is as the run meant it.
"""

from psycopg import sql

from forecastai.core.errors import ForecastaiError
from forecastai.core.settings import Database
from forecastai.db.connection import Connection, prepare
from forecastai.db.publish.checking import DEMAND_SUM, Extent, demand_checksum, outliers_without_rows, refusal
from forecastai.db.publish.publishing import Publisher, plan

MOST_LATE_ROWS = 100_000  # more is a load, which should be judged


def admit_late_rows(publisher: Publisher, spare: Connection, settings: Database) -> int:
    """Returns how many there were. The transaction may not be in a savepoint.

    `spare` is a second connection, in a repeatable-read transaction that it has finished with.
    """
    connection, tables, extent = publisher.connection, publisher.tables, publisher.extent
    find = "SELECT DISTINCT {id}, {day} FROM {demand} d WHERE {among} AND {loose} LIMIT {most}"
    values = {"loose": publisher.loose, "most": MOST_LATE_ROWS + 1}
    late = connection.execute(tables.sql(find, among=extent.demand, **values)).fetchall()
    plan(connection, lookups=tables.indexed)
    if len(late) > MOST_LATE_ROWS or outliers_without_rows(connection, tables, extent, exact=True):
        raise ForecastaiError(
            f"{tables.demand.label} changed each time that it was judged, so nothing was published. "
            "Run again when the ETL has finished."
        )
    rows = Extent.of_rows(tables, late).demand
    written = publisher.copy_qty(rows)
    if connection.execute(tables.sql(find, among=rows, **values)).rowcount:
        raise refusal(connection, tables, "corrections")

    # One snapshot, seen with our writes and without them, tells what they did from what others did.
    ours = f"SELECT pg_export_snapshot(), {DEMAND_SUM} FROM {{demand}} d WHERE {{among}}"
    [(snapshot, checksum)] = connection.execute(tables.sql(ours, among=extent.demand))
    spare.execute(sql.SQL("COMMIT AND CHAIN; SET TRANSACTION SNAPSHOT {}").format(snapshot))
    prepare(spare, settings)
    if demand_checksum(spare, tables, extent.series) != checksum:
        raise refusal(connection, tables, "demand")
    return written
