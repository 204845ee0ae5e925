-- Corrections that have changed, written where their rows were read and in page order, which takes a third of
-- the time of finding each by its key. The key is compared too, since partitions repeat each other's places.
WITH due AS MATERIALIZED (
    SELECT unique_id, date, qty, target,
           CASE WHEN place >= 0 THEN ('(' || (place >> 16) || ',' || (place & 65535) || ')')::tid END AS at
    FROM ({decided}) s
    WHERE target IS DISTINCT FROM stored
    ORDER BY place DESC  -- the pages that were read last are still in the server's cache
), written AS (
    UPDATE {demand} d SET {corrected_column} = coalesce(s.target::{corrected_type}, {copy})
    FROM due s
    WHERE d.ctid = s.at AND {id} = s.unique_id AND {day} = s.date AND {qty} = s.qty
    RETURNING 1
)
SELECT (SELECT count(*) FROM written), count(at), count(*) FROM due
