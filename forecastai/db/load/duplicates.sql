WITH repeated AS (
    SELECT {key}, date, count(*) OVER () AS pairs
    FROM forecastai_loaded
    GROUP BY {key}, date
    HAVING count(*) > 1
    LIMIT 1
)
SELECT {name}, date, (array_agg(file_row))[:5], pairs
FROM repeated JOIN forecastai_loaded USING ({key}, date)
GROUP BY {key}, date, pairs
