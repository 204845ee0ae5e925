-- Count the overrides, and keep the run's own suggestion beside each, so that clearing one restores it at once.
WITH seen AS MATERIALIZED (
    SELECT o.unique_id, o.date, s.suggested, s.correction_method, {applies} AS applies, {stale} AS stale,
           (o.suggested_value, o.suggested_by, coalesce(o.found_stale, false))
           IS DISTINCT FROM (s.suggested, s.correction_method, {stale}) AS differs
    FROM {overrides} o
    LEFT JOIN ({judged}) s ON (s.unique_id, s.date) = (o.unique_id, o.date)
    WHERE {own}
), noted AS (
    UPDATE {overrides} o
    SET suggested_value = seen.suggested, suggested_by = seen.correction_method, found_stale = seen.stale
    FROM seen WHERE (o.unique_id, o.date) = (seen.unique_id, seen.date) AND seen.differs
)
SELECT count(*) FILTER (WHERE applies), count(*) FILTER (WHERE stale) FROM seen
