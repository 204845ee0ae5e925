-- Judged by value, so that it also holds when the table was emptied before the load.
DELETE FROM {outliers} o
USING {demand} d
WHERE o.date BETWEEN {first} AND {last}
  AND o.unique_id = {id} AND o.date = {day}
  AND o.original_value IS DISTINCT FROM {qty}
  AND {is_uncorrected}
