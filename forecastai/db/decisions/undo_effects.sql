-- `effects` has the event that a decision `declared`, or what its `incident` and that one's `events` were before.
-- The result is false, and nothing is done, if the incident has had a later verdict.
WITH undone AS (
    SELECT d.* FROM {decisions} d LEFT JOIN {incidents} i ON i.id = d.incident_id
    WHERE decision_id = {decision} AND (i.id IS NULL OR i.decided_at = d.decided_at)
), verdict AS (
    UPDATE {incidents} i SET (decision, decided_by, decided_at, note) = (r.decision, r.decided_by, r.decided_at, r.note)
    FROM undone u, jsonb_populate_record(NULL::{incidents}, u.effects -> 'incident') r WHERE i.id = u.incident_id
), removed AS (
    DELETE FROM {events} e USING undone u
    WHERE u.effects IS NOT NULL AND (e.incident_id = u.incident_id OR (
        e.date = (u.effects -> 'declared' ->> 'date')::date AND jsonb_strip_nulls(to_jsonb(e)) = u.effects -> 'declared'))
    RETURNING 1
), restored AS (
    INSERT INTO {events}
    SELECT r.* FROM undone u, jsonb_populate_recordset(NULL::{events}, u.effects -> 'events') r
    WHERE (SELECT count(*) FROM removed) >= 0  -- so that the deletion comes first
    ON CONFLICT DO NOTHING
)
SELECT EXISTS (TABLE undone)
