-- Count overrides, and keep the engine's own verdict beside each, so that clearing one can restore it at once.
WITH seen AS MATERIALIZED (
    SELECT d.ctid AS at, s.suggested, s.correction_method,
           s.qty IS DISTINCT FROM d.original_qty AS stale,
           s.qty IS NOT NULL AND (d.action = 'keep' OR d.original_qty = s.qty) AS applies,
           (d.suggested_value, d.suggested_by) IS DISTINCT FROM (s.suggested, s.correction_method) AS differs
    FROM {overrides} d
    LEFT JOIN {staging} s ON {ours} AND (s.unique_id, s.date) = (d.unique_id, d.date)
    WHERE {scope}
), noted AS (
    UPDATE {overrides} o SET suggested_value = seen.suggested, suggested_by = seen.correction_method
    FROM seen WHERE o.ctid = seen.at AND seen.differs
)
SELECT count(*) FILTER (WHERE applies), count(*) FILTER (WHERE stale) FROM seen
