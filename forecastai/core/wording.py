"""Wording that the commands, the readers and the page share."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 or noun.endswith('s') else 's'}"


def exactly(value: float) -> str:
    """A quantity with every digit that a person can have typed."""
    return f"{value + 0.0:,.15g}"


def two_figures(number: float) -> str:
    """Such as 0.083, 2.0, 12 and 1,000."""
    rounded = float(f"{number:.2g}")
    return f"{rounded:,.0f}" if 10 <= abs(rounded) < 1e9 else f"{rounded:#.2g}"
