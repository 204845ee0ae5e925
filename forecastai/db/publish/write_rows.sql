-- Corrections that are new or different. qty is checked again under the row's lock. A row is looked for
-- where we read it, in page order, and only failing that by its key, which takes three times as long.
WITH due AS MATERIALIZED (
    SELECT staged_at, unique_id, date, qty, target, at
    FROM (
        SELECT *, CASE WHEN place >= 0 THEN ('(' || (place >> 16) || ',' || (place & 65535) || ')')::tid END AS at
        FROM ({decided}) s
        WHERE target IS NOT NULL OR stored IS NOT NULL
        ORDER BY place OFFSET 0
    ) s
    -- A row that has left its place was updated or deleted after we read it.
    WHERE CASE WHEN target IS DISTINCT FROM stored THEN true
               WHEN {undisturbed} THEN false
               ELSE (SELECT true FROM {demand} d WHERE d.ctid = s.at AND {match} LIMIT 1) IS NULL END
), by_place AS (
    UPDATE {demand} d SET {corrected_column} = coalesce(s.target::{corrected_type}, {copy})
    FROM due s
    WHERE {lookups} AND d.ctid = s.at AND {match} AND {qty} = s.qty
    RETURNING s.staged_at, {corrected} IS DISTINCT FROM s.target AND s.target IS NOT NULL AS undone
), rest AS MATERIALIZED (
    SELECT * FROM due WHERE staged_at NOT IN (SELECT staged_at FROM by_place)
), by_key AS (
    UPDATE {demand} d
    SET {corrected_column} = coalesce(CASE WHEN {qty} = s.qty THEN s.target::{corrected_type} END, {copy})
    FROM rest s
    WHERE {match} AND {scope}
    RETURNING s.staged_at, {qty} = s.qty AS same,
              {corrected} IS DISTINCT FROM s.target AND s.target IS NOT NULL AND {qty} = s.qty AS undone
), voided AS (
    UPDATE {staging} SET qty = NULL
    WHERE ctid = ANY (ARRAY(SELECT staged_at FROM rest EXCEPT SELECT staged_at FROM by_key WHERE same))
)
SELECT count(*), bool_or(undone) FROM (SELECT undone FROM by_place UNION ALL SELECT undone FROM by_key) written
