-- Corrections that are new or different. qty is checked again under the row's lock. A row is looked for
-- where we read it, in page order, and only failing that by its key, which takes three times as long.
WITH due AS MATERIALIZED (
    SELECT staged_at, unique_id, date, qty, target,
           CASE WHEN place >= 0 THEN ('(' || (place >> 16) || ',' || (place & 65535) || ')')::tid END AS at
    FROM ({decided}) s
    WHERE target IS DISTINCT FROM stored
    ORDER BY place
), by_place AS (
    UPDATE {demand} d SET {corrected_column} = coalesce(s.target::{corrected_type}, {copy})
    FROM due s
    -- The key is compared in a form that no index serves, so that the place is what finds the row.
    WHERE {lookups} AND d.ctid = s.at AND ({match} AND {qty} = s.qty) IS TRUE
    RETURNING s.staged_at
), rest AS MATERIALIZED (
    SELECT * FROM due WHERE staged_at NOT IN (SELECT staged_at FROM by_place)
), by_key AS (
    UPDATE {demand} d
    SET {corrected_column} = coalesce(CASE WHEN {qty} = s.qty THEN s.target::{corrected_type} END, {copy})
    FROM rest s
    WHERE {match} AND {scope}
    RETURNING s.staged_at, {qty} = s.qty AS same
), voided AS (
    UPDATE {staging} SET qty = NULL
    WHERE ctid = ANY (ARRAY(SELECT staged_at FROM rest EXCEPT SELECT staged_at FROM by_key WHERE same))
)
SELECT (SELECT count(*) FROM by_place) + (SELECT count(*) FROM by_key)
