SELECT string_agg(textsend(unique_id), '\x00'),
       string_agg(point_send(point(date - date '1970-01-01', end_date - date)), ''),
       kind
FROM {events} d
WHERE unique_id IS NOT NULL AND {wanted}
GROUP BY kind
