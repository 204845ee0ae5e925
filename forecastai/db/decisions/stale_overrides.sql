-- Overrides whose qty has changed or gone, in the shape of detected_outliers and with today's values.
SELECT s.unique_id, s.date, nullif({qty}, 'NaN') AS original_value, nullif({corrected}, 'NaN') AS corrected_value,
       x.detection_method, x.correction_method, x.z_score, x.lower_bound, x.upper_bound, x.expected,
       x.reason, x.run_id
FROM {overrides} s
LEFT JOIN {demand} d ON {match}
LEFT JOIN LATERAL (  -- few are stale, so LIMIT makes this a look-up for each and not a scan
    SELECT * FROM {outliers} x WHERE (x.unique_id, x.date, x.original_value) = (s.unique_id, s.date, {qty}) LIMIT 1
) x ON true
WHERE {qty} IS DISTINCT FROM s.original_qty
