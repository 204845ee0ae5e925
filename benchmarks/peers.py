"""What a team would write for itself: IQR fences and clipping, in SQL or in a pandas loop."""

import time

import pandas as pd
import psycopg

# It is given memory to sort in, writes changed rows only, and records no outliers.
SQL = """
SET work_mem = '1GB';
WITH quartiles AS (
    SELECT unique_id, percentile_cont(ARRAY[0.25, 0.75]) WITHIN GROUP (ORDER BY qty) AS q
    FROM demand_actuals GROUP BY unique_id HAVING count(qty) >= 6
), fences AS MATERIALIZED (
    SELECT unique_id, q[1] - 1.5 * (q[2] - q[1]) AS low, q[2] + 1.5 * (q[2] - q[1]) AS high FROM quartiles
)
UPDATE demand_actuals d SET corrected_qty = least(greatest(qty, low), high)
FROM fences f
WHERE f.unique_id = d.unique_id AND corrected_qty IS DISTINCT FROM least(greatest(qty, low), high)
"""

SELECT = "SELECT date, qty, corrected_qty FROM demand_actuals WHERE unique_id = %s ORDER BY date"
UPDATE = "UPDATE demand_actuals SET corrected_qty = %s WHERE unique_id = %s AND date = %s"


def pandas_loop(url: str, ids: list[str], changed_only: bool) -> float:
    """Seconds to clean these series one by one. The work is rolled back."""
    with psycopg.connect(url) as connection, connection.transaction(force_rollback=True):
        start, cursor = time.perf_counter(), connection.cursor()
        for name in ids:
            rows = pd.DataFrame(cursor.execute(SELECT, (name,)).fetchall(), columns=["date", "qty", "stored"])
            low, high = rows.qty.quantile([0.25, 0.75])
            rows["corrected"] = rows.qty.clip(low - 1.5 * (high - low), high + 1.5 * (high - low))
            if changed_only:
                rows = rows[rows.corrected != rows.stored]
            cursor.executemany(
                UPDATE, [(v, name, day) for v, day in zip(rows.corrected, rows.date, strict=True)]
            )
        return time.perf_counter() - start
