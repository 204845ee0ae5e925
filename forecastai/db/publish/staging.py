"""Handing a run's findings to PostgreSQL, where they wait unseen until the run publishes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from threading import Lock

import numpy as np

from forecastai.core.panel import Days, Floats, Ints
from forecastai.db import locks
from forecastai.db.connection import Connection, Target, transaction
from forecastai.db.packing import Coded, copy_binary, postgres_days
from forecastai.db.schema.tables import Tables


@dataclass(frozen=True)
class Findings:
    """The rows that are flagged, overridden or to be put back, named as the staging table's columns are."""

    date: Days
    qty: Floats
    stored: Floats  # corrected_qty as it was read, where it differed from qty
    place: Ints  # where such a row was: 65,536 times its page, plus its line. Else -1.
    suggested: Floats  # the engine's correction; NaN where the row is not flagged
    z_score: Floats
    lower_bound: Floats
    upper_bound: Floats
    expected: Floats
    unique_id: Coded
    detection_method: Coded
    correction_method: Coded
    reason: Coded


class Stage:
    def __init__(self, connection: Connection, tables: Tables, run_id: int, share: int) -> None:
        self.connection, self.run_id, self.share = connection, run_id, share
        self.lock = Lock()  # not every version of psycopg holds its own for the whole of a COPY
        self.names = [field.name for field in fields(Findings)]
        columns = ", ".join(["run_id", "share", *self.names])
        self.copy = tables.sql(f"COPY {{staging}} ({columns}) FROM STDIN (FORMAT binary)")

    def add(self, findings: Findings) -> None:
        """Safe from several threads."""
        rows = len(findings.date)
        run, share = np.full(rows, self.run_id, np.int64), np.full(rows, self.share, np.int32)
        rest = [getattr(findings, name) for name in self.names[1:]]
        data = copy_binary([run, share, postgres_days(findings.date), *rest])
        with self.lock, self.connection.cursor().copy(self.copy) as copy:
            copy.write(data)


@contextmanager
def staging(target: Target, tables: Tables, run_id: int, share: int) -> Iterator[Stage]:
    """Stage one share, all or nothing, in place of whatever an earlier try at it left."""
    with transaction(target) as connection:
        hold_share(connection, tables, run_id, share)
        connection.execute("SELECT pg_current_xact_id()")  # counts as one writer, even with nothing to stage
        clear = "DELETE FROM {staging} WHERE run_id = {run} AND share = {share}"
        connection.execute(tables.sql(clear, run=run_id, share=share))
        yield Stage(connection, tables, run_id, share)


def hold_share(connection: Connection, tables: Tables, run_id: int, share: int) -> None:
    """Keep every other try at this share out of the staging table until the transaction ends."""
    locks.wait_for(connection, locks.STAGING, f"{tables.own_schema}/{run_id}/{share}")
