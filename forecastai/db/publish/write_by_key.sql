-- The corrections that had no place, and all the others too if a row has left its place since it was read.
WITH due AS MATERIALIZED (
    SELECT unique_id, date, qty, target FROM ({decided}) s
    WHERE target IS DISTINCT FROM stored AND (place < 0 OR {some_moved})
)
UPDATE {demand} d SET {corrected_column} = coalesce(s.target::{corrected_type}, {copy})
FROM due s
WHERE {match} AND {scope} AND {qty} = s.qty
  AND d.{corrected_column} IS DISTINCT FROM coalesce(s.target::{corrected_type}, {copy})
