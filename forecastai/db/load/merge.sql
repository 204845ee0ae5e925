WITH inserted AS (
    INSERT INTO {demand} ({id_column}, {date_column}, {qty_column}, {corrected_column})
    SELECT s.unique_id, s.date, {new_qty}, {uncorrected} FROM forecastai_changes s WHERE s.is_new
), updated AS (
    -- A correction belongs to the quantity that it was made for.
    UPDATE {demand} d
    SET {qty_column} = {new_qty}, {corrected_column} = {uncorrected}
    FROM forecastai_changes s
    WHERE NOT s.is_new AND {match}
)
-- A table without a key may have two rows for one row of the file.
SELECT (SELECT count(*) FROM forecastai_changes WHERE is_new),
       (SELECT count(*) FROM (SELECT DISTINCT unique_id, date FROM forecastai_changes WHERE NOT is_new) changed)
