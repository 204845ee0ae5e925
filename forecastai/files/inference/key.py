"""Which columns of a demand table name a series, where the settings have a say."""

import polars as pl

from forecastai.files.inference.context import Wanted
from forecastai.files.inference.names import ID_NAMES, squashed
from forecastai.files.inference.table import Table
from forecastai.files.options import ReadOptions

ID_ADVICE = "Name it with --id-column, repeated for an id of several columns."


def stated_key(table: Table, options: ReadOptions, wanted: Wanted) -> tuple[list[int], list[str]]:
    """The columns that --id-column or `database.id_column` name, and the latter's names if they apply."""
    given, names = table.given(options.id_columns, "--id-column"), list(wanted.key)
    if len(names) < 2:
        return given, []
    called = [found[0] for found in map(table.called, names) if len(found) == 1]
    if len(called) == len(names) and not options.series_name and (not given or set(given) == set(called)):
        return called, names
    if not wanted.for_loading:
        return given, []
    if len(given) != len(names):
        raise table.sheet.error(
            f"database.id_column is {', '.join(names)}. Give the file a column of each name, or pass "
            "--id-column for each, in that order."
        )
    return given, names


def key_among_groups(
    table: Table, free: list[int], groups: list[int], dates: list[int], wanted: Wanted
) -> list[int]:
    """The usual id, and each group without which two rows would have the same id and date."""
    if ours := table.usual(ID_NAMES[:1], free):
        return table.only(ours, "the series id", ID_ADVICE)
    usual = usual_ids(table, free)
    if len(ungrouped := [column for column in usual if column not in groups]) > 1:
        return table.only(ungrouped, "the series id", ID_ADVICE)
    key = [*groups, *ungrouped]  # in the order of the config, which no export can change
    spare = [column for column in key if column not in usual]
    if not spare:
        return key
    if wanted.for_loading:  # tonight's file may have one agency only
        if ungrouped or len(usual) > 1:
            return [column for column in key if column in usual]
        return table.only(key, "the series id", ID_ADVICE)
    hashes = ({str(c): table.texts(block, [c]).hash() for c in key + dates} for block in table.blocks())
    rows = pl.concat(pl.DataFrame(block).unique() for block in hashes).unique()
    for column in sorted(spare, key=lambda column: rows[str(column)].n_unique()):
        if rows.width > 1 and rows.drop(str(column)).n_unique() == rows.height:
            rows = rows.drop(str(column))
            key.remove(column)
    return key


def usual_ids(table: Table, free: list[int]) -> list[int]:
    return [column for column in table.usual_ids(free) if not _counts_rows(table, column, free)]


def _counts_rows(table: Table, column: int, free: list[int]) -> bool:
    """Beside other columns, one called just "id" that never repeats is a row's key and not a series'."""
    cells = [row[column] for row in table.sample if row[column]]
    return squashed(table.names[column]) == "id" and len(free) > 2 and len(set(cells)) == len(cells)
