-- One scan counts the matches and notes where the best lie. The n-th best of a sample is no better than the n-th
-- best of all, so rows below it need no sorting.
WITH scan AS MATERIALIZED (
    SELECT count(*) AS total, array_agg(ctid) FILTER (WHERE ({rank}) <= (
               SELECT {rank} FROM {outliers} x TABLESAMPLE SYSTEM ({percent})
               WHERE {where} ORDER BY {rank} OFFSET {last} LIMIT 1) IS NOT FALSE) AS places
    FROM {outliers} x WHERE {where}
)
