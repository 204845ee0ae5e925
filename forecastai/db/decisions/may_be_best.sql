-- The n-th best of a sample is no better than the n-th best of all, so rows below it need no sorting.
({rank}) <= (SELECT {rank} FROM {outliers} x TABLESAMPLE SYSTEM ({percent})
             WHERE {where} ORDER BY {rank} OFFSET {last} LIMIT 1) IS NOT FALSE
