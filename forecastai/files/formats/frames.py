"""Tables whose columns have types: Parquet files, and frames that a program hands over."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from forecastai.files.formats.cells import as_rows
from forecastai.files.formats.sheet import BLOCK_CELLS, HEAD_ROWS, Sheet


class Frame(Sheet):
    """For a program's frame, a name stands for the path in messages, and rows count from 0."""

    typed_by_hand = False

    def __init__(
        self, source: Path | str, frame: pl.DataFrame | pl.LazyFrame, headers: list[str] | None = None
    ) -> None:
        super().__init__(Path(source))
        # The column names are no row.
        self.form, self.first_row = ("Parquet", 0) if isinstance(source, Path) else ("a frame", -1)
        names = frame.collect_schema().names()
        self.limit_columns(len(names))
        self.cells = frame.lazy().rename({name: str(column) for column, name in enumerate(names)})
        self.head = [headers or names, *as_rows(self.cells.head(HEAD_ROWS).collect())]

    def _blocks(self, skip: int, width: int) -> Iterator[pl.DataFrame]:
        yield from self.cells.slice(skip - 1).collect_batches(chunk_size=max(1, BLOCK_CELLS // width))
