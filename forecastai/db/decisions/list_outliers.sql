SELECT x.unique_id, x.date, x.original_value AS qty, x.corrected_value AS corrected_qty, x.units_moved,
       x.expected, x.lower_bound, x.upper_bound, x.z_score, x.detection_method, x.correction_method,
       x.reason, x.run_id, o.action AS override, o.value AS override_value, o.original_qty AS override_qty,
       o.reason AS override_reason, o.author AS override_by, o.decided_at AS override_at,
       o.action IS NOT NULL AND o.original_qty IS DISTINCT FROM x.original_value AS stale
FROM (
    SELECT *, abs(original_value - corrected_value) AS units_moved, abs(original_value - expected) AS gap
    FROM {source} d
    WHERE {where}
    ORDER BY units_moved DESC NULLS LAST, gap DESC NULLS LAST, unique_id, date
    LIMIT {limit} OFFSET {offset}
) x
LEFT JOIN {overrides} o USING (unique_id, date)
ORDER BY x.units_moved DESC NULLS LAST, x.gap DESC NULLS LAST, x.unique_id, x.date
