-- Overrides that were made after the run took its snapshot. A stored value of NaN forces a write.
INSERT INTO {staging} (run_id, share, unique_id, date, qty, stored)
SELECT {run}, 0, s.unique_id, s.date, min({qty}), 'NaN'
FROM unnest({ids}::text[], {dates}::date[]) AS s(unique_id, date)
JOIN {demand} d ON {match}
GROUP BY s.unique_id, s.date
HAVING count(*) = 1 AND abs(min({qty})) < 'Infinity'
