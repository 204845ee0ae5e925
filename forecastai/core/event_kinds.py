"""When two spellings name one kind of event."""

import re

STOCKOUT = "stockout"


def plain_kind(kind: str) -> str:
    """A kind without its case and punctuation, so that Stock-out is stockout."""
    plain = re.sub(r"[\W_]+", "", kind.lower())
    return STOCKOUT if plain in ("stockouts", "outofstock", "oos") else plain
