SELECT file_row, {name}, date, old_qty, qty, count(*) OVER ()
FROM forecastai_changes
WHERE is_restated AND old_qty IS NOT NULL AND {condition}
ORDER BY file_row, date
LIMIT 1
