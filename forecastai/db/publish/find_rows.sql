-- The rows of these ids and dates. Only one that is alone on its date and has a quantity can be overridden.
SELECT s.unique_id, s.date, count(*) AS copies,
       CASE WHEN count(*) = 1 AND abs(min({qty})) < 'Infinity' THEN min({qty}) END AS qty
FROM unnest({ids}::text[], {dates}::date[]) s(unique_id, date)
JOIN {demand} d ON {match} AND {scope}
GROUP BY s.unique_id, s.date
