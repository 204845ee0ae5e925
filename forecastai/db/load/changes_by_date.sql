-- Two zeros are no sign that the file and the table agree.
SELECT date, sum(compared)::int, sum(changed)::int, sum(lowered)::int
FROM (
    SELECT date, count(*) AS compared, 0 AS changed, 0 AS lowered FROM forecastai_loaded WHERE qty <> 0 GROUP BY date
    UNION ALL
    SELECT date,
           count(*) FILTER (WHERE qty = 0 AND old_qty <> 0) - count(*) FILTER (WHERE qty <> 0 AND old_qty IS NULL),
           count(*) FILTER (WHERE is_restated AND old_qty IS NOT NULL),
           count(*) FILTER (WHERE is_restated AND qty < old_qty)
    FROM forecastai_changes
    GROUP BY date
) counts
GROUP BY date
