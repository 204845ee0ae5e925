{scan}
SELECT x.unique_id, x.date, s.qty, x.corrected_value AS corrected_qty, {units_moved} AS units_moved,
       x.expected, x.lower_bound, x.upper_bound, x.z_score, x.detection_method, x.correction_method,
       x.reason, x.run_id, o.action AS override, o.value AS override_value, o.original_qty AS override_qty,
       o.reason AS override_reason, o.author AS override_by, o.decided_at AS override_at, {stale} AS stale,
       {noted_by} AS override_reason_by, {decision_of} AS decision_id,
       {suggested} AS suggested, {suggested_by} AS suggested_by, {total} AS total
FROM (SELECT * FROM {source} x WHERE {where} ORDER BY {rank} LIMIT {limit} OFFSET {offset}) x
LEFT JOIN {overrides} o USING (unique_id, date),
LATERAL (SELECT x.original_value AS qty) s
ORDER BY {rank}
