-- Corrections that are new or different. qty is checked again under the row's lock.
WITH due AS MATERIALIZED (
    SELECT staged_at, unique_id, date, qty, target FROM ({decided}) s
    WHERE target IS DISTINCT FROM stored
), written AS (
    UPDATE {demand} d
    SET {corrected_column} = coalesce(CASE WHEN {qty} = s.qty THEN s.target::{corrected_type} END, {copy})
    FROM due s
    WHERE {match} AND {scope}
    RETURNING s.staged_at, {qty} = s.qty AS same
), voided AS (
    UPDATE {staging} SET qty = NULL
    WHERE ctid = ANY (ARRAY(SELECT staged_at FROM due EXCEPT SELECT staged_at FROM written WHERE same))
)
SELECT count(*) FROM written
