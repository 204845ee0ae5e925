"""Wording that the commands, the readers and the page share."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 or noun.endswith('s') else 's'}"


def exactly(value: float) -> str:
    """A quantity with every digit that a person can have typed."""
    return f"{value + 0.0:,.15g}"
