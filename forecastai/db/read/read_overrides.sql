SELECT string_agg(textsend(unique_id), '\x00'),
       string_agg(point_send(point(date - date '1970-01-01', 0)), '')
FROM {overrides} d
WHERE {wanted}
