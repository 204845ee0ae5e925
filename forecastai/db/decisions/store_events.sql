-- In the incoming rows, an empty id stands for every series.
WITH differing AS MATERIALIZED (
    SELECT n.*, e.ctid AS at
    FROM (SELECT unique_id, date, max(end_date) AS end_date, kind FROM incoming_events GROUP BY 1, 2, 4) n
    LEFT JOIN {events} e ON (coalesce(e.unique_id, ''), e.date, e.kind) = (n.unique_id, n.date, n.kind)
    WHERE e.end_date IS DISTINCT FROM n.end_date
), changed AS (
    UPDATE {events} e SET end_date = n.end_date FROM differing n WHERE e.ctid = n.at
), added AS (
    INSERT INTO {events} (unique_id, date, end_date, kind)
    SELECT nullif(unique_id, ''), date, end_date, kind FROM differing WHERE at IS NULL ORDER BY unique_id, date
)
SELECT count(*) FILTER (WHERE at IS NULL), count(at) FROM differing
