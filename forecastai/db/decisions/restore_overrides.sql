-- Put back what a decision replaced, as it was, beside the last run's suggestion. Deciding afresh would revive
-- a stale override, and give an accept today's suggestion.
WITH earlier AS MATERIALIZED (
    SELECT h.unique_id, h.date, h.standing, s.qty, s.suggested, s.correction_method, r.action, r.value,
           r.original_qty, r.reason, r.noted_by, r.author, r.decided_at, r.decision_id, r.found_stale
    FROM ({changes}) h
    LEFT JOIN ({judged}) s ON (s.unique_id, s.date) = (h.unique_id, h.date),
    LATERAL jsonb_populate_record(NULL::{overrides}, h.replaced) r
), cleared AS (
    DELETE FROM {overrides} o USING earlier e WHERE e.action IS NULL AND (o.unique_id, o.date) = (e.unique_id, e.date)
), restored AS (
    INSERT INTO {overrides} (unique_id, date, action, value, original_qty, reason, noted_by, author, decided_at,
                             decision_id, found_stale, suggested_value, suggested_by)
    SELECT unique_id, date, action, value, original_qty, reason, noted_by, author, decided_at,
           decision_id, found_stale, suggested, correction_method
    FROM earlier WHERE action IS NOT NULL
    ON CONFLICT (unique_id, date) DO UPDATE
    SET (action, value, original_qty, reason, noted_by, author, decided_at, decision_id, found_stale,
         suggested_value, suggested_by) =
        (excluded.action, excluded.value, excluded.original_qty, excluded.reason, excluded.noted_by, excluded.author,
         excluded.decided_at, excluded.decision_id, excluded.found_stale, excluded.suggested_value,
         excluded.suggested_by)
)
INSERT INTO {history} (unique_id, date, action, value, original_qty, author, decided_at, decision_id, replaced)
SELECT unique_id, date, coalesce(action, 'clear'), value, coalesce(original_qty, qty), {author}, now(), {undoing},
       standing
FROM earlier
