"""Every demand row, by series and date, a few series at a time."""

from collections.abc import Generator

import numpy as np

from forecastai.core.panel import Floats
from forecastai.db.connection import Connection, set_local
from forecastai.db.schema.tables import Tables, statement

SERIES_AT_A_TIME = 250  # 20 MB if each has ten years of days


def read_series(connection: Connection, tables: Tables) -> Generator[tuple[list[str], list[int], Floats]]:
    """Ids, their numbers of rows, and three columns: days since 1970, quantity, corrected. NULL is NaN."""
    set_local(connection, cursor_tuple_fraction=1)  # plan for reading everything
    with connection.cursor("forecastai_export", binary=True) as cursor:
        cursor.execute(tables.sql(statement("read/export")))
        while series := cursor.fetchmany(SERIES_AT_A_TIME):
            ids, lengths, packed = zip(*series, strict=True)
            columns = np.frombuffer(b"".join(packed), ">f8").reshape(-1, 3).T
            yield list(ids), list(lengths), columns.astype(np.float64, order="C")
