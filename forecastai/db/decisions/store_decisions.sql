-- A note stays, under its own author's name, until another is written or the override is cleared.
WITH asked AS MATERIALIZED (
    SELECT a.*, s.qty, s.suggested, s.correction_method, (SELECT to_jsonb(o) FROM {overrides} o
           WHERE (o.unique_id, o.date) = (a.unique_id, a.date)) AS replaced
    FROM unnest({ids}::text[], {dates}::date[], {actions}::text[], {values}::float8[], {reasons}::text[])
         AS a(unique_id, date, action, value, reason)
    LEFT JOIN ({judged}) s ON (s.unique_id, s.date) = (a.unique_id, a.date)
), cleared AS (
    DELETE FROM {overrides} o USING asked a
    WHERE a.action = 'clear' AND (o.unique_id, o.date) = (a.unique_id, a.date)
    RETURNING o.unique_id, o.date
), noted AS (
    UPDATE {overrides} o SET reason = a.reason, noted_by = {author}, decision_id = {decision} FROM asked a
    WHERE a.action = 'note' AND (o.unique_id, o.date) = (a.unique_id, a.date) AND o.reason IS DISTINCT FROM a.reason
    RETURNING o.unique_id, o.date
), stored AS (
    INSERT INTO {overrides} AS o (unique_id, date, action, value, original_qty, reason, noted_by, author,
                                  decided_at, decision_id, suggested_value, suggested_by)
    SELECT unique_id, date, action, value, qty, reason, CASE WHEN reason IS NOT NULL THEN {author} END, {author},
           now(), {decision}, suggested, correction_method
    FROM asked WHERE action NOT IN ('clear', 'note')
    ON CONFLICT (unique_id, date) DO UPDATE
    SET (action, value, original_qty, author, decided_at, decision_id, suggested_value, suggested_by) =
        (excluded.action, excluded.value, excluded.original_qty, excluded.author, excluded.decided_at,
         excluded.decision_id, excluded.suggested_value, excluded.suggested_by),
        reason = coalesce(excluded.reason, o.reason), noted_by = coalesce(excluded.noted_by, {noted_by}),
        found_stale = NULL
    WHERE (o.action, o.value, o.original_qty, o.reason)
          IS DISTINCT FROM (excluded.action, excluded.value, excluded.original_qty, coalesce(excluded.reason, o.reason))
    RETURNING unique_id, date
)
INSERT INTO {history} (unique_id, date, action, value, original_qty, reason, author, decided_at, decision_id, replaced)
SELECT unique_id, date, action, value, qty, reason, {author}, now(), {decision}, replaced
FROM asked WHERE (unique_id, date) IN (TABLE cleared UNION ALL TABLE noted UNION ALL TABLE stored)
