-- One pass over the demand table. ON CONFLICT would need a unique key, which an adopted table may lack.
CREATE TEMP TABLE forecastai_changes ON COMMIT DROP AS
SELECT s.*, {day} IS NULL AS is_new, nullif({qty}, 'NaN') AS old_qty,
       nullif({qty}, 'NaN') IS DISTINCT FROM {new_float} AS is_restated
FROM forecastai_loaded s
LEFT JOIN {demand} d ON {same_row}
WHERE {day} IS NULL OR nullif({qty}, 'NaN') IS DISTINCT FROM {new_float} OR {context_differs}
