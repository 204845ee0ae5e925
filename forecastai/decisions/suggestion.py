"""What a planner who accepts an outlier agrees to."""


def suggestion(
    qty: float | None, corrected: float | None, expected: float | None, correction_method: str | None
) -> float | None:
    """The correction, or the expected value where outliers are only flagged."""
    if correction_method != "none" or corrected != qty or qty is None or expected is None:
        return corrected
    return expected if qty < 0 else max(expected, 0)
