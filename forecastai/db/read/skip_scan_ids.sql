-- One index probe for each series, where DISTINCT would read every row.
WITH RECURSIVE found AS (
    (SELECT {d_id} FROM {demand} d ORDER BY {d_id} LIMIT 1)
    UNION ALL
    SELECT (SELECT {d_id} FROM {demand} d WHERE {d_id} > found.{id_column} ORDER BY {d_id} LIMIT 1)
    FROM found
    WHERE found.{id_column} IS NOT NULL
)
SELECT * FROM found
