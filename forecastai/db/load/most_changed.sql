-- The series whose overwritten quantities move most, with their dates in the file and around those in the table.
WITH chosen AS MATERIALIZED (
    SELECT {key}, min(date) AS first, sum(abs(old_qty)) AS before, sum(abs(qty)) AS after
    FROM forecastai_changes
    WHERE is_restated AND abs(old_qty) < 1e290 AND abs(qty) < 1e290
    GROUP BY {key}
    ORDER BY abs(ln(sum(abs(qty)) + 1) - ln(sum(abs(old_qty)) + 1)) DESC, {key}
    LIMIT {count}
), loaded AS (
    SELECT {key}, array_agg(date) AS loaded_dates FROM forecastai_loaded JOIN chosen USING ({key}) GROUP BY {key}
), stored AS (
    SELECT {staged_key}, array_agg(DISTINCT {day}) AS stored_dates
    FROM chosen s JOIN {demand} d ON {same_series} AND {day} BETWEEN s.first - 400 AND s.first + 400
    WHERE {keyed}
    GROUP BY {staged_key}
)
SELECT {name}, before, after, stored_dates, loaded_dates
FROM chosen JOIN loaded USING ({key}) JOIN stored USING ({key})
ORDER BY 1
