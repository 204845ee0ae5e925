-- The rows that should have their qty as corrected_qty and do not: new ones, and those whose correction has lapsed.
{keyed} AND {differs} AND (d.{corrected_column} IS NULL OR NOT EXISTS (
    SELECT FROM {outliers} x WHERE (x.unique_id, x.date) = ({id}, {day}) AND x.corrected_value <> x.original_value))
