"""What people call the columns of their tables."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

# Whole headers, as `squashed` spells them. An earlier group of names beats a later one.
Names = Sequence[Sequence[str]]

_ITEMS = ("sku", "item", "product", "article", "material", "part", "series", "artikel")
_PLACES = ("store", "location", "site", "plant", "warehouse")
_CODES = ("id", "code", "no", "nr", "number", "nummer")
ID_NAMES: Names = (
    ["uniqueid"],
    [*_ITEMS, *_PLACES, *(thing + code for thing in (*_ITEMS, *_PLACES, "stock") for code in _CODES)],
    ["id", "code"],
)
# A year or week with any other adjective, such as fiscal, may not be the calendar's.
DATE_PARTS = {
    part: [
        before + name + after
        for before in ("", "calendar", "cal", "iso", "kalender")
        for name in (part, *others)
        for after in ("", "no", "nr", "num", "number", "name")
    ]
    for part, *others in (
        ("year", "jahr", "jaar", "année", "año", "ano", "anno"),
        ("month", "monat", "maand", "mois", "mes", "mês", "mese"),
        ("day", "tag", "dag", "jour", "día", "dia", "giorno"),
        ("week", "wk", "woche", "kw", "semaine", "semana", "settimana"),
        ("quarter", "qtr", "quartal", "kwartaal", "trimestre"),
    )
}
DATE_NAMES: Names = (
    ["date", "ds"],
    ["datum", "data", "fecha", "timestamp", "datetime", "orderdate", "invoicedate", "salesdate"],
    [
        *("period", "weekstart", "weekending", "yearmonth", "yearweek"),
        *(name for part, names in DATE_PARTS.items() if part != "year" for name in names),
    ],
    DATE_PARTS["year"],
)
_QUANTITIES = ("quantity", "units", "demand", "cases", "pieces", "pcs", "menge", "absatz")
QTY_NAMES: Names = (
    ["qty", "y"],
    [*_QUANTITIES, "unitssold", "qtysold", "sales", "volume", "actuals"],
    ["value"],
)

# Patterns for longer headers, as `words` spells them.
_ID_ENDING = rf" ?({'|'.join(_CODES)}|name|description|desc)?$"
_BARCODES = "upc|ean|gtin|barcode"
CODE_WORDS = rf"({'|'.join(_CODES)}|{_BARCODES})$"
ITEM_WORDS = rf"\b({'|'.join(_ITEMS)}|{_BARCODES}){_ID_ENDING}"
PLACE_WORDS = rf"\b({'|'.join(_PLACES)}){_ID_ENDING}"
_GROUPINGS = (
    "category subcategory group family class brand department dept division segment channel customer account "
    "supplier vendor agency branch shop outlet depot region area zone market country state city chain banner"
)
ATTRIBUTE_WORDS = rf"{ITEM_WORDS}|{PLACE_WORDS}|\b({_GROUPINGS.replace(' ', '|')}){_ID_ENDING}"
NOTE_WORDS = r"\b(notes?|comments?|remarks?|description|name|title|label|reason|source|holiday|event)$"
QTY_WORDS = rf"qty|quantity|menge\b|\b({'|'.join(_QUANTITIES)})\b"
# These choose no column by themselves, but they put one called sales or value in doubt.
COUNT_WORDS = r"\b(sold|ordered|shipped|count|anzahl|stück|aantal|quantité|cantidad|quantidade|quantità)$"
PERIOD_SALES_WORDS = r"^(daily|weekly|monthly|quarterly) (sales|volume|actuals)$"
PRICE_WORDS = r"price|preis|prijs|prix|precio|preço|prezzo"
WEEK_WORDS = rf"\b({'|'.join(DATE_PARTS['week'])}|yearweek)\b"

_OTHER_WORDS = (
    "qty sales volume actuals sold ordered order shipped total net gross daily weekly monthly quarterly "
    "name description customer delivery week"
)
_VOCABULARY = {*_ITEMS, *_PLACES, *_CODES, *_QUANTITIES, *_OTHER_WORDS.split()}
_KNOWN = re.compile("|".join(sorted(_VOCABULARY, key=len, reverse=True)))


def spaced(header: str) -> str:
    """A header in lower case, with one space between its words: OrderQty is "order qty"."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", header))
    return re.sub(r"[\W_]+", " ", parted.casefold()).strip()


def words(header: str) -> str:
    """The same, and ORDERQTY is "order qty" too."""
    return " ".join(map(_taken_apart, spaced(header).split()))


def _taken_apart(word: str) -> str:
    """UNITSSOLD is "units sold", but only a word that is wholly made of known ones is parted."""
    parts = _KNOWN.findall(word)
    return " ".join(parts) if "".join(parts) == word else word


def squashed(header: str) -> str:
    """A header without case, spaces and punctuation."""
    return spaced(header).replace(" ", "")


def has_name(cells: Iterable[str], names: Names) -> bool:
    return not {squashed(cell) for cell in cells}.isdisjoint(name for group in names for name in group)
