-- Stage the rows that planners have decided on, with the engine's standing verdict as a run would give it.
-- A stored value of NaN forces a write.
WITH found AS (
    SELECT s.unique_id, s.date, min({qty}) AS qty, count(*) AS copies
    FROM unnest({ids}::text[], {dates}::date[]) AS s(unique_id, date)
    JOIN {demand} d ON {match} AND {scope}
    GROUP BY s.unique_id, s.date
), staged AS (
    INSERT INTO {staging} (run_id, share, unique_id, date, qty, stored, suggested, correction_method,
                           detection_method, z_score, lower_bound, upper_bound, expected, reason)
    SELECT {run}, 0, found.unique_id, found.date, found.qty, 'NaN', verdict.value, verdict.method,
           x.detection_method, x.z_score, x.lower_bound, x.upper_bound, x.expected,
           CASE WHEN verdict.value IS NOT NULL THEN x.reason END
    FROM found
    LEFT JOIN {outliers} x ON (x.unique_id, x.date, x.original_value) = (found.unique_id, found.date, found.qty)
                          AND x.reason IS NOT NULL
    LEFT JOIN {overrides} o ON (o.unique_id, o.date) = (x.unique_id, x.date),
    LATERAL (SELECT CASE WHEN o.action IS NULL THEN x.corrected_value ELSE o.suggested_value END AS value,
                    CASE WHEN o.action IS NULL THEN x.correction_method ELSE o.suggested_by END AS method) verdict
    WHERE copies = 1 AND abs(found.qty) < 'Infinity'
    RETURNING unique_id, date, qty, suggested, correction_method, expected
)
SELECT unique_id, date, 1, qty, suggested, expected, correction_method FROM staged
UNION ALL
SELECT unique_id, date, copies, NULL, NULL, NULL, NULL FROM found
WHERE copies > 1 OR (abs(qty) < 'Infinity') IS NOT TRUE
