"""When two spellings name one kind of event."""

import re

STOCKOUT, CLOSED = "stockout", "closed"
PUBLIC_HOLIDAY = "public holiday"  # the kind of the periods that the setting `holidays` finds


def plain_kind(kind: str) -> str:
    """A kind without its case and punctuation, so that Stock-out is stockout."""
    plain = re.sub(r"[\W_]+", "", kind.lower())
    return STOCKOUT if plain in ("stockouts", "outofstock", "oos") else plain
