"""The rules of overrides and of review, as the SQL that every statement shares.

`o` is an override, `s.qty` the quantity that its row has now (NULL if it is gone), and `x` a row of
detected_outliers.
"""

STALE = "(o.action IS NOT NULL AND o.original_qty IS DISTINCT FROM s.qty)"
# A keep holds whatever the quantity is now. A set or an accept holds only for the one that the planner saw.
APPLIES = f"(s.qty IS NOT NULL AND (o.action = 'keep' OR NOT {STALE}))"
# The decision that left an override as it is, and who wrote its note. Release 0.1.0 stored neither.
DECISION_OF = "CASE WHEN o.action IS NOT NULL THEN coalesce(o.decision_id, 0) END"
NOTED_BY = "CASE WHEN o.reason IS NOT NULL THEN coalesce(o.noted_by, o.author) END"
UNREVIEWED = "x.correction_method NOT LIKE 'override%'"

# What the last run made of an outlier. An override takes its place in `x`, and keeps it until it is cleared.
SUGGESTED = "CASE WHEN o.action IS NULL THEN x.corrected_value ELSE o.suggested_value END"
SUGGESTED_BY = "CASE WHEN o.action IS NULL THEN x.correction_method ELSE o.suggested_by END"

UNITS_MOVED = "abs(x.original_value - x.corrected_value)"
UNITS_IN_ALL = f"coalesce(sum(least(coalesce({UNITS_MOVED}, 0), 1e300)), 0)"  # cannot overflow
# The largest move first, and among equal moves the farthest from expected. It has no NULL and only
# ascends, so that two ranks can be compared as rows.
RANK = f"-coalesce({UNITS_MOVED}, -1), -coalesce(abs(x.original_value - x.expected), -1), x.unique_id, x.date"
