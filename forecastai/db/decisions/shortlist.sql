-- One scan counts the matches and notes where the best lie. The n-th best of a sample is no better than the n-th
-- best of all, so rows below it need no sorting. The test of units alone is the cheaper, and settles most rows.
WITH floor AS MATERIALIZED (
    SELECT unique_id, date, original_value, corrected_value, expected
    FROM {outliers} x TABLESAMPLE SYSTEM ({percent}) WHERE {where} ORDER BY {rank} OFFSET {last} LIMIT 1
), scan AS MATERIALIZED (
    SELECT count(*) AS total, array_agg(ctid) FILTER (WHERE (
               {units_moved} >= (SELECT {units_moved} FROM floor x) AND ({rank}) <= (SELECT {rank} FROM floor x)
           ) IS NOT FALSE) AS places
    FROM {outliers} x WHERE {where}
)
