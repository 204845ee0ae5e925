-- Many rows as a few long values: a Python object per row would cost more than the whole scan.
-- `point` is the cheapest way to send a day and a quantity together.
SELECT string_agg(coalesce(textsend({id}), ''), '\x00'),
       string_agg(point_send(point(CASE WHEN {keyed} THEN {day} - date '1970-01-01' ELSE float8 'NaN' END,
                                   coalesce({qty}, 'NaN'))), ''),
       -- The corrections that stand now, and their rows' places: publishing need not look those up again.
       string_agg(textsend({id}), '\x00') FILTER (WHERE {d_corrected} <> {copy} AND {keyed}),
       string_agg(point_send(point({day} - date '1970-01-01', coalesce({corrected}, 'NaN'))) || tidsend(d.ctid), '')
           FILTER (WHERE {d_corrected} <> {copy} AND {keyed}),
       tidsend(min(d.ctid) FILTER (WHERE ({d_corrected} IS NULL) <> ({d_qty} IS NULL) AND {keyed}))
FROM {demand} d
WHERE {wanted}
