-- The one pass over the demand table. ON CONFLICT would need a unique key, which an adopted table may lack.
CREATE TEMP TABLE forecastai_changes ON COMMIT DROP AS
SELECT s.*, {d_id} IS NULL AS is_new
FROM forecastai_loaded s
LEFT JOIN {demand} d ON {match}
WHERE {d_id} IS NULL OR nullif({qty}, 'NaN') IS DISTINCT FROM {new_float}
