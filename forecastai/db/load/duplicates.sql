WITH repeated AS (
    SELECT unique_id, date, count(*) OVER () AS pairs
    FROM forecastai_loaded
    GROUP BY unique_id, date
    HAVING count(*) > 1
    LIMIT 1
)
SELECT r.unique_id::text,
       r.date,
       ARRAY(SELECT file_row FROM forecastai_loaded s WHERE s.unique_id = r.unique_id AND s.date = r.date LIMIT 5),
       r.pairs
FROM repeated r
