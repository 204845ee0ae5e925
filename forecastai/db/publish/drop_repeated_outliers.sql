-- An adopted table may hold an earlier tool's row for each night.
DELETE FROM {outliers} d
WHERE {own} AND EXISTS (
    SELECT FROM {outliers} later
    WHERE (later.unique_id, later.date) = (d.unique_id, d.date) AND (later.tableoid, later.ctid) > (d.tableoid, d.ctid))
