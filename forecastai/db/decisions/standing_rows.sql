-- The rows that planners are deciding on, judged as the last run judged them, in the staging table's columns.
-- A stored value of NaN equals no correction, and so forces a write.
SELECT coalesce(jsonb_agg(judged), '[]')::text
FROM (
    SELECT s.*, 'NaN' AS stored, -1 AS place, {suggested} AS suggested, {suggested_by} AS correction_method,
           x.detection_method, x.z_score, x.lower_bound, x.upper_bound, x.expected,
           CASE WHEN {suggested} IS NOT NULL THEN x.reason END AS reason
    FROM ({found}) s
    -- An earlier tool's rows have no reason.
    LEFT JOIN {outliers} x ON (x.unique_id, x.date, x.original_value) = (s.unique_id, s.date, s.qty) AND x.reason IS NOT NULL
    LEFT JOIN {overrides} o ON (o.unique_id, o.date) = (x.unique_id, x.date)
) judged
