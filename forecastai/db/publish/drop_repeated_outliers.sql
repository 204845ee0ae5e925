-- An adopted table may hold an earlier tool's row for each night. Ours always have a reason.
WITH dropped AS (
    DELETE FROM {outliers} WHERE ctid = ANY (ARRAY(
        SELECT at FROM (SELECT ctid AS at, row_number() OVER (PARTITION BY unique_id, date ORDER BY ctid DESC) AS age
                        FROM {outliers} d WHERE reason IS NULL AND {scope}) theirs
        WHERE age > 1))
    RETURNING 1
)
SELECT count(*) FROM dropped
