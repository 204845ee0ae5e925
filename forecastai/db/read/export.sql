-- One packed row a series, because the driver makes a Python object of every value it fetches.
SELECT {id},
       count(*),
       string_agg(
           float8send(CASE WHEN isfinite({day}) THEN {day} - '1970-01-01' ELSE 'NaN'::float8 END)
               || float8send(coalesce({qty}, 'NaN'))
               || float8send(coalesce({corrected}, 'NaN')),
           '' ORDER BY {d_date})
FROM {demand} d
GROUP BY {d_id}
ORDER BY {d_id}
