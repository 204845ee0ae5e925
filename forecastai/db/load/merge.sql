WITH inserted AS (
    INSERT INTO {demand} ({columns}) SELECT {new_row} FROM forecastai_changes s WHERE s.is_new
), updated AS (
    UPDATE {demand} d SET {assignments} FROM forecastai_changes s WHERE NOT s.is_new AND {same_row}
)
SELECT count(*) FILTER (WHERE is_new), count(*) FILTER (WHERE NOT is_new) FROM forecastai_changes
