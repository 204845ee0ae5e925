-- One index probe for each series, where DISTINCT would read every row.
WITH RECURSIVE found AS (
    (SELECT d.{key} FROM {demand} d ORDER BY d.{key} LIMIT 1)
    UNION ALL
    SELECT (SELECT d.{key} FROM {demand} d WHERE d.{key} > found.{key} ORDER BY d.{key} LIMIT 1)
    FROM found
    WHERE found.{key} IS NOT NULL
)
SELECT * FROM found
