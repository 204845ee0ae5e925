-- Each staged row with its planner's override laid over it. A keep holds whatever qty is now; a set or
-- accept holds only for the qty that the planner saw. `target` is NULL where corrected_qty is just qty.
SELECT s.*, o.reason AS note, held.action,
       CASE WHEN chosen.value <> s.qty THEN nullif({chosen_as_stored}, s.qty) END AS target
FROM (SELECT ctid AS staged_at, * FROM {staging} s WHERE {ours}) s
-- A full join is always hashed, whatever the planner expects. A plain IS NOT NULL below would undo that.
FULL JOIN (SELECT * FROM {overrides} d WHERE {own}) o ON (o.unique_id, o.date) = (s.unique_id, s.date),
LATERAL (SELECT CASE WHEN o.action = 'keep' OR o.original_qty = s.qty THEN o.action END AS action) held,
LATERAL (SELECT CASE WHEN held.action IS NULL THEN s.suggested ELSE o.value END AS value) chosen
WHERE num_nonnulls(s.qty) = 1
