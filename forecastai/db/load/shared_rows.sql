-- A row of the file that would change several stored ones: its number, series, date, and how many.
SELECT s.file_row, s.name, s.date, count(*)
FROM (SELECT DISTINCT file_row, {name} AS name, date, {key} FROM forecastai_changes WHERE NOT is_new) s
JOIN {demand} d ON {same_row}
GROUP BY 1, 2, 3
HAVING count(*) > 1
ORDER BY 1
LIMIT 1
