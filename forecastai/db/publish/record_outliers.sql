-- Make detected_outliers equal to the decided rows, touching only the rows that differ.
WITH standing AS NOT MATERIALIZED (
    SELECT unique_id, date, qty AS original_value, coalesce(target, qty) AS corrected_value,
           coalesce(detection_method, 'manual') AS detection_method,
           coalesce('override_' || action, correction_method) AS correction_method,
           z_score, lower_bound, upper_bound, expected,
           CASE WHEN suggested IS NULL THEN coalesce(note, 'decided by a planner') ELSE reason END AS reason,
           CASE WHEN suggested IS NOT NULL THEN {run}::bigint END AS run_id
    FROM ({decided}) s
    WHERE suggested IS NOT NULL OR action IS NOT NULL
), differing AS MATERIALIZED (
    SELECT o.member, o.at, unique_id, date, n.run_id,
           n.original_value, n.corrected_value, n.detection_method, n.correction_method,
           -- A settled outlier comes with no reason, and keeps the figures that it has.
           CASE WHEN n.reason IS NULL THEN o.z_score ELSE n.z_score END AS z_score,
           CASE WHEN n.reason IS NULL THEN o.lower_bound ELSE n.lower_bound END AS lower_bound,
           CASE WHEN n.reason IS NULL THEN o.upper_bound ELSE n.upper_bound END AS upper_bound,
           CASE WHEN n.reason IS NULL THEN o.expected ELSE n.expected END AS expected,
           coalesce(n.reason, o.reason, 'settled by an earlier run') AS reason
    FROM standing n
    -- A ctid is unique only within one child of a table.
    FULL JOIN (SELECT tableoid AS member, ctid AS at, * FROM {outliers} d WHERE {own}) o USING (unique_id, date)
    WHERE (n.original_value, n.corrected_value, n.detection_method, n.correction_method)
          IS DISTINCT FROM (o.original_value, o.corrected_value, o.detection_method, o.correction_method)
       OR n.reason IS NOT NULL AND (n.z_score, n.lower_bound, n.upper_bound, n.expected, n.reason)
          IS DISTINCT FROM (o.z_score, o.lower_bound, o.upper_bound, o.expected, o.reason)
), removed AS (
    -- The array spares a scan of the table, here and below, and with it a quarter of this statement's time.
    DELETE FROM {outliers} o USING differing n
    WHERE (o.tableoid, o.ctid) = (n.member, n.at) AND n.original_value IS NULL
      AND o.ctid = ANY(ARRAY(SELECT at FROM differing WHERE original_value IS NULL))
), updated AS (
    UPDATE {outliers} o
    SET (original_value, corrected_value, detection_method, correction_method,
         z_score, lower_bound, upper_bound, expected, reason, run_id) =
        (n.original_value, n.corrected_value, n.detection_method, n.correction_method,
         n.z_score, n.lower_bound, n.upper_bound, n.expected, n.reason,
         CASE WHEN n.detection_method <> 'manual' THEN coalesce(o.run_id, n.run_id) END)
    FROM differing n
    WHERE (o.tableoid, o.ctid) = (n.member, n.at) AND n.original_value IS NOT NULL
      AND o.ctid = ANY(ARRAY(SELECT at FROM differing WHERE at IS NOT NULL))
), added AS (
    INSERT INTO {outliers} (unique_id, date, original_value, corrected_value, detection_method,
                            correction_method, z_score, lower_bound, upper_bound, expected, reason, run_id)
    SELECT unique_id, date, original_value, corrected_value, detection_method,
           correction_method, z_score, lower_bound, upper_bound, expected, reason, run_id
    FROM differing WHERE at IS NULL
)
SELECT count(*) FILTER (WHERE at IS NULL),
       count(*) FILTER (WHERE at IS NOT NULL AND original_value IS NOT NULL),
       count(*) FILTER (WHERE original_value IS NULL),
       (SELECT {checksum} FROM standing)
FROM differing
