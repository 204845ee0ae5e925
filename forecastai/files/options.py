"""What a user may say about a file. Whatever is left unsaid is worked out, or asked for."""

from dataclasses import dataclass

DATE_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first", "yw": "year and week"}
DECIMAL_MARKS = ("point", "comma")
PERIODS = {"day": "1d", "week": "1w", "month": "1mo", "quarter": "1q"}  # as Polars spells them


@dataclass(frozen=True)
class ReadOptions:
    """A column is given by its header, or by its position as in "#3"."""

    id_columns: tuple[str, ...] = ()  # several are joined with "/"
    date_columns: tuple[str, ...] = ()  # several are the parts of one date, such as year and month
    qty_columns: tuple[str, ...] = ()  # several are one series each
    series_name: str | None = None  # the file is one series, with this id
    sheet: str | None = None
    encoding: str = "utf-8"
    date_order: str | None = None  # a key of DATE_ORDERS
    timezone: str | None = None  # in which a time has its day
    decimal: str | None = None  # one of DECIMAL_MARKS
    aggregate: str | None = None  # a key of PERIODS
    keep_partial: bool = False  # take the first and last of those periods as whole

    def for_events(self) -> ReadOptions:
        """What carries over from a demand file to the file of events beside it."""
        return ReadOptions(encoding=self.encoding, date_order=self.date_order, timezone=self.timezone)
