"""A file of attributes, such as each item's category."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from forecastai.files import planner
from forecastai.files.formats.cells import quoted
from forecastai.files.inference.names import ID_NAMES, has_name, spaced, squashed
from forecastai.files.inference.table import Table
from forecastai.files.options import ReadOptions

BY_ID = ("unique_id",)


@dataclass(frozen=True)
class AttributeRows:
    by: tuple[str, ...]  # BY_ID, or the parts of the id that the rows name, such as ("item",)
    keys: list[tuple[str, ...]]  # each row's values of those, all distinct
    values: dict[str, list[str | None]]  # by attribute, for each row


def read_attributes(
    path: Path,
    options: ReadOptions,
    parts: Sequence[str] = (),
    key: Sequence[str] = (),
    tell: planner.Tell = str,
) -> AttributeRows:
    """`parts` are the attributes that an id itself gives, and `key` its columns if it has several."""
    parts = list(dict.fromkeys([*key, *parts]))
    known = [[squashed(name) for name in (*parts, *options.id_columns)], *ID_NAMES]
    need = f"a header row with {' or '.join([*BY_ID, *parts])}, and a column for each attribute"
    table = planner.open_table(
        path, options, lambda row: has_name(row, known) and sum(map(bool, row)) > 1, need
    )
    rows, columns = table.rows(), range(len(table.names))
    named = planner.named_columns(table, parts, columns)
    # Beside a single id, `store` is an attribute as any other.
    ids = planner.id_columns(table, options, columns, has_parts=bool(parts))
    if options.id_columns and set(ids) <= set(named.values()):
        ids, named = [], {name: column for name, column in named.items() if column in ids}
    if not ids and not named:
        table.only([], "the series id", f"Call one column {' or '.join([*BY_ID, *parts])}.")

    by: tuple[str, ...] = BY_ID
    if ids or (key and set(key) <= set(named)):
        cells = [planner.series_ids(table, rows, ids, key, named)]
    else:
        by, cells = tuple(named), [table.ids(rows, [column]) for column in named.values()]
    for name, column in zip(by, cells, strict=True):
        planner.refuse(table, rows, column == "", f"the {name} is empty. Fill it in, or remove the row.")

    others = [column for column in columns if column not in [*ids, *named.values()]]
    attributes = _attributes(table, others)
    if unnamed := [c for c in others if c not in attributes.values() and any(row[c] for row in table.sample)]:
        tell(f"{path.name}: not using {table.label(*unnamed)}, which has no header.")
    values = zip(*(table.texts(rows, [c]).replace("", None) for c in attributes.values()), strict=True)
    found: dict[tuple[str, ...], tuple[int, tuple]] = {}
    for row, whom, own in zip(rows["row"], zip(*cells, strict=True), values, strict=True):
        earlier, theirs = found.setdefault(whom, (row, own))
        if theirs != own:
            problem = f"row {earlier} gives {quoted(', '.join(whom))} other attributes. Keep one."
            raise table.sheet.error(problem, row)
    by_name = {name: [own[at] for _, own in found.values()] for at, name in enumerate(attributes)}
    return AttributeRows(by, list(found), by_name)


def _attributes(table: Table, columns: list[int]) -> dict[str, int]:
    """The header Product Group is the attribute product_group."""
    names = {column: name for column in columns if (name := spaced(table.names[column]).replace(" ", "_"))}
    if not names:
        raise table.sheet.error("there is no attribute beside the id. Add a column, such as category.")
    name, count = Counter(names.values()).most_common(1)[0]
    if count > 1:
        raise table.sheet.error(f"{count} columns are headed {quoted(name)}. Rename all but one.")
    return {name: column for column, name in names.items()}
