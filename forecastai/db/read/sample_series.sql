-- The same draw as evaluation/sampling.py makes from a file. Only the chosen ids leave the server.
SELECT {id}
FROM ({ids}) d
WHERE {d_id} IS NOT NULL
ORDER BY sha256(convert_to({seed} || ':' || {id}, 'UTF8'))
LIMIT {size}
