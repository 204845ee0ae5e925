-- Overrides, in the shape of detected_outliers and with the values that their rows have now.
SELECT o.unique_id, o.date, o.qty AS original_value, o.corrected AS corrected_value,
       x.detection_method, x.correction_method, x.z_score, x.lower_bound, x.upper_bound, x.expected,
       x.reason, x.run_id
FROM (
    SELECT s.*, nullif({qty}, 'NaN') AS qty, nullif({shown}, 'NaN') AS corrected
    FROM {overrides} s LEFT JOIN {source} ON {match}
    WHERE s.found_stale OR NOT {only_found}
) o
CROSS JOIN LATERAL (SELECT o.qty) s
LEFT JOIN LATERAL (  -- few rows get this far, so LIMIT makes this a look-up for each and not a scan
    SELECT * FROM {outliers} x WHERE (x.unique_id, x.date, x.original_value) = (o.unique_id, o.date, o.qty) LIMIT 1
) x ON true
WHERE {stale} OR NOT {only_stale}
