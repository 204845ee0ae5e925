-- An earlier override, back as it was, beside the last run's suggestion. The history names who undid.
WITH restored AS (
    INSERT INTO {overrides} (unique_id, date, action, value, original_qty, reason, author, decided_at,
                             suggested_value, suggested_by)
    SELECT asked.*, {action}, {value}::float8, {original_qty}::float8, {reason}, {author}, {decided_at},
           s.suggested, s.correction_method
    FROM (SELECT {name}::text AS unique_id, {on} AS date) asked
    LEFT JOIN ({judged}) s ON (s.unique_id, s.date) = (asked.unique_id, asked.date)
    ON CONFLICT (unique_id, date) DO UPDATE
    SET (action, value, original_qty, reason, author, decided_at, suggested_value, suggested_by) =
        (excluded.action, excluded.value, excluded.original_qty, excluded.reason, excluded.author,
         excluded.decided_at, excluded.suggested_value, excluded.suggested_by)
    RETURNING unique_id, date, action, value, original_qty, reason
)
INSERT INTO {history} (unique_id, date, action, value, original_qty, reason, author, decided_at)
SELECT *, {undone_by}, now() FROM restored
