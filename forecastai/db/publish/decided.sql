-- Each judged row with the override that applies to it. `target` is NULL where corrected_qty is just qty.
SELECT s.unique_id, s.date, s.qty, s.stored, s.place, s.suggested, s.detection_method, s.correction_method,
       s.z_score, s.lower_bound, s.upper_bound, s.expected, s.reason, o.action, o.reason AS note,
       CASE WHEN chosen.value <> s.qty THEN nullif({chosen_as_stored}, s.qty) END AS target
FROM ({judged}) s
LEFT JOIN {overrides} o ON (o.unique_id, o.date) = (s.unique_id, s.date) AND {applies},
LATERAL (SELECT CASE WHEN o.action IS NULL THEN s.suggested ELSE o.value END AS value) chosen
