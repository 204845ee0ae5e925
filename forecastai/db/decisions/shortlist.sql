-- One scan counts the matches, and notes where those lie that may be among the best.
WITH scan AS MATERIALIZED (
    SELECT count(*) AS total, array_agg(ctid) FILTER (WHERE {may_be_best}) AS places
    FROM {outliers} x WHERE {where}
)
