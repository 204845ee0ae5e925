-- A scan of the demand table. It copies qty to new rows, takes back corrections that have lapsed,
-- and notices staged rows that someone changed after we read them.
--
-- NOT IN is a hashed filter, so rows are updated in page order. As NOT EXISTS, PostgreSQL 16 and later
-- hash the demand table instead, and a first run is ten times slower. No side of it may be NULL.
WITH decided AS MATERIALIZED (
    SELECT unique_id, date, qty, stored, target IS DISTINCT FROM stored AS due FROM ({decided}) s
), reset AS (
    UPDATE {demand} d SET {corrected_column} = {copy}
    WHERE {d_corrected} IS DISTINCT FROM {copy} AND {keyed} AND {scope} AND {storable}
      AND ({id}, {day}, coalesce({qty}, 'NaN')) NOT IN (SELECT unique_id, date, qty FROM decided WHERE due)
      AND ({d_corrected} IS NULL OR ({id}, {day}, coalesce({qty}, 'NaN'), coalesce({corrected}, 'NaN'))
           NOT IN (SELECT unique_id, date, qty, stored FROM decided WHERE stored IS NOT NULL AND NOT due))
    RETURNING {id} AS unique_id, {day} AS date, {qty} AS qty
), noted AS (
    -- A staged row with no qty is void: its flag was for a value that is gone.
    UPDATE {staging} s SET stored = NULL, qty = CASE WHEN reset.qty = s.qty THEN s.qty END
    FROM reset
    WHERE {ours} AND (s.unique_id, s.date) = (reset.unique_id, reset.date)
      AND (s.stored IS NOT NULL OR reset.qty IS DISTINCT FROM s.qty)
)
SELECT count(*) FROM reset
