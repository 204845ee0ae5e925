WITH asked AS MATERIALIZED (
    SELECT a.*, s.qty, s.suggested, s.correction_method
    FROM unnest({ids}::text[], {dates}::date[], {actions}::text[], {values}::float8[], {reasons}::text[])
         AS a(unique_id, date, action, value, reason)
    LEFT JOIN ({judged}) s ON (s.unique_id, s.date) = (a.unique_id, a.date)
), cleared AS (
    DELETE FROM {overrides} o USING asked a
    WHERE a.action = 'clear' AND (o.unique_id, o.date) = (a.unique_id, a.date)
    RETURNING o.unique_id, o.date, a.action, a.value, a.qty, a.reason
), stored AS (
    INSERT INTO {overrides} AS o (unique_id, date, action, value, original_qty, reason, author, decided_at,
                                  suggested_value, suggested_by)
    SELECT unique_id, date, action, value, qty, reason, {author}, now(), suggested, correction_method
    FROM asked WHERE action <> 'clear'
    ON CONFLICT (unique_id, date) DO UPDATE
    SET (action, value, original_qty, reason, author, decided_at, suggested_value, suggested_by) =
        (excluded.action, excluded.value, excluded.original_qty, excluded.reason, excluded.author,
         excluded.decided_at, excluded.suggested_value, excluded.suggested_by)
    WHERE (o.action, o.value, o.original_qty, o.reason)
          IS DISTINCT FROM (excluded.action, excluded.value, excluded.original_qty, coalesce(excluded.reason, o.reason))
    RETURNING unique_id, date, action, value, original_qty, reason
)
INSERT INTO {history} (unique_id, date, action, value, original_qty, reason, author, decided_at)
SELECT *, {author}, now() FROM (TABLE cleared UNION ALL TABLE stored) changes
