-- The same draw as evaluation/sampling.py makes from a file. Only the chosen ids leave the server.
SELECT {id}
FROM ({keys}) d
WHERE {id} IS NOT NULL
ORDER BY sha256(convert_to({seed} || ':' || {id}, 'UTF8'))
LIMIT {size}
