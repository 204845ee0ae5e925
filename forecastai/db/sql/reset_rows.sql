-- The one scan of the demand table. It copies qty to new rows, takes back corrections that no longer
-- stand, and notices staged rows that someone changed after we read them.
WITH reset AS (
    UPDATE {demand} d SET {corrected_column} = {copy}
    WHERE {d_corrected} IS DISTINCT FROM {copy} AND {keyed} AND {scope}
      AND NOT EXISTS (
          SELECT FROM ({decided}) s
          WHERE {match} AND s.qty = {qty}
            AND (s.stored = {corrected} OR s.target IS DISTINCT FROM s.stored))  -- right, or written next
    RETURNING {id} AS unique_id, {day} AS date, {qty} AS qty
), noted AS (
    -- A staged row with no qty is void: its flag was for a value that is gone.
    UPDATE {staging} s SET stored = NULL, qty = CASE WHEN reset.qty = s.qty THEN s.qty END
    FROM reset
    WHERE {ours} AND (s.unique_id, s.date) = (reset.unique_id, reset.date)
      AND (s.stored IS NOT NULL OR reset.qty IS DISTINCT FROM s.qty)
)
SELECT count(*) FROM reset
