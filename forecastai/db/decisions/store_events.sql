-- In the incoming rows, an empty id stands for every series, or for those of the scope if there is one.
WITH differing AS MATERIALIZED (
    SELECT n.*, e.tableoid AS member, e.ctid AS at
    FROM (SELECT unique_id, scope::jsonb, date, max(end_date) AS end_date, kind
          FROM incoming_events GROUP BY 1, 2, 3, 5) n
    LEFT JOIN {events} e ON (coalesce(e.unique_id, ''), coalesce(e.scope, '{{}}'), e.date, e.kind)
                          = (n.unique_id, coalesce(n.scope, '{{}}'), n.date, n.kind)
    WHERE e.end_date IS DISTINCT FROM n.end_date
), changed AS (
    UPDATE {events} e SET end_date = n.end_date FROM differing n WHERE (e.tableoid, e.ctid) = (n.member, n.at)
), added AS (
    INSERT INTO {events} (unique_id, scope, date, end_date, kind, incident_id)
    SELECT nullif(unique_id, ''), scope, date, end_date, kind, {incident}::bigint
    FROM differing WHERE at IS NULL ORDER BY unique_id, date
)
SELECT count(*) FILTER (WHERE at IS NULL), count(at) FROM differing
