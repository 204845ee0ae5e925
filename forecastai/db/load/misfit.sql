SELECT file_row, qty
FROM forecastai_loaded
WHERE (qty IS NULL AND {required}) OR abs(qty) > {largest} OR abs({stored} - qty) > {noise} * abs(qty)
LIMIT 1
