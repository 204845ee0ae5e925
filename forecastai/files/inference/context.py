"""The columns beside the quantity that the `context` settings name: groups, drivers and flags."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from forecastai.core.errors import nearest
from forecastai.core.series import id_parts
from forecastai.core.settings import Context
from forecastai.core.truth import TRUTH
from forecastai.files.formats.cells import as_text, quoted
from forecastai.files.inference.numbers import NumberReader
from forecastai.files.inference.table import Table

# In a frame of rows, these go before the name of an attribute, a driver, a kind of event or another column.
ATTRIBUTE, DRIVER, FLAG, OTHER = "attribute:", "driver:", "flag:", "other:"
CLOSED = "closed"


@dataclass(frozen=True)
class Wanted:
    """What the settings expect of a demand file."""

    context: Context = field(default_factory=Context)
    key: Sequence[str] = ()  # `database.id_column`, which counts if it names several columns
    # A load needs all of that key but none of the context, and ids that stay the same from file to file.
    for_loading: bool = False


@dataclass(frozen=True)
class ContextColumns:
    """Positions in the table, under the names that the settings use."""

    groups: dict[str, int] = field(default_factory=dict)
    drivers: dict[str, int] = field(default_factory=dict)
    flags: dict[str, int] = field(default_factory=dict)  # by kind of event

    @property
    def measures(self) -> list[int]:
        """These are neither the id, the date nor the quantity."""
        return [*self.drivers.values(), *self.flags.values()]

    @property
    def names(self) -> dict[int, str]:
        """What `read` calls each column."""
        roles = {FLAG: self.flags, DRIVER: self.drivers, ATTRIBUTE: self.groups}
        return {column: role + name for role, columns in roles.items() for name, column in columns.items()}

    def read(self, table: Table, block: pl.DataFrame, numbers: NumberReader) -> Iterator[pl.Series]:
        for name, column in self.groups.items():
            yield table.texts(block, [column]).replace("", None).alias(ATTRIBUTE + name)
        for name, column in self.drivers.items():
            yield _figures(table, block, column, numbers, "a number").alias(DRIVER + name)
        for kind, column in self.flags.items():
            figures = _figures(table, block, column, numbers, "true or false, yes or no, 1 or 0")
            yield (figures.fill_null(0) != 0).alias(FLAG + kind)


def find_context(table: Table, wanted: Wanted) -> ContextColumns:
    def column(name: str, setting: str) -> int:
        found = table.called(name)
        if len(found) > 1:
            raise table.sheet.error(f"several columns are called {quoted(name)}. Rename all but one.")
        if not found:
            raise table.sheet.error(
                f"context.{setting} names {quoted(name)}, but no column is called so. "
                f"The nearest is {quoted(nearest(name, table.names))}."
            )
        return found[0]

    def is_read(name: str) -> bool:
        return not wanted.for_loading or bool(table.called(name))

    context, parts = wanted.context, id_parts(wanted.context)
    groups = [name for name in context.groups or [] if name not in parts or table.called(name)]
    return ContextColumns(
        {name: column(name, "groups") for name in groups if is_read(name)},
        {name: column(name, "drivers") for name in context.drivers if is_read(name)},
        {kind: column(name, "events") for kind, name in context.events.items() if is_read(name)},
    )


def _figures(table: Table, block: pl.DataFrame, column: int, numbers: NumberReader, wanted: str) -> pl.Series:
    cells = block[str(column)]
    values, unreadable = numbers.read(cells.cast(pl.Int8) if cells.dtype == pl.Boolean else cells)
    if len(rows := unreadable.arg_true()):
        words = as_text(cells.gather(rows)).str.strip_chars().str.to_lowercase()
        truths = words.replace_strict(TRUTH, default=None, return_dtype=pl.Float64)
        if len(wrong := rows.filter(truths.is_null())):
            problem = f"{quoted(as_text(cells)[wrong[0]])} in {table.label(column)} is not {wanted}."
            raise table.sheet.error(f"{problem} Correct it, or leave it empty.", block["row"][wrong[0]])
        values = values.scatter(rows, truths)
    return values
