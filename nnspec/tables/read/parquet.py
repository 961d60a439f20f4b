"""Parquet tables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import polars as pl

from nnspec.core.columns import Input
from nnspec.diagnostics import count, error, quote
from nnspec.tables.options import ReadOptions
from nnspec.tables.read.streams import Stream
from nnspec.tables.read.table import POLARS_FAILURES, Batch, Selection, batch_rows, check_width, damaged

_FAILURES = (*POLARS_FAILURES, OSError, ValueError)


class ParquetTable:
    line: int | None = None

    def __init__(self, stream: Stream, inputs: Sequence[Input], options: ReadOptions, notes: list[str]) -> None:
        self._stream, self._inputs, self._decimal = stream, inputs, options.decimal or "."
        file = stream.as_file()
        with damaged("Parquet", *_FAILURES):
            self._frame = pl.scan_parquet(file)
            self.header: Sequence[str] | None = self._frame.collect_schema().names()
            self._rows: int = self._frame.select(pl.len()).collect().item()
            # Polars slices by the declared count, and would leave out any rows beyond it.
            last = self._frame.with_row_index("\0", 1).select(pl.first().max()).collect().item()
            if (last or 0) != self._rows:
                raise self._miscounted()
        self.width = len(self.header)
        check_width(self.width)

    def batches(self, selection: Selection) -> Iterator[Batch]:
        wanted = sorted({*selection.inputs, *selection.kept})
        frame = self._frame.select(pl.nth(wanted))
        # Polars' own batches read several row groups ahead, which takes many times the memory of slices.
        step = min(2**18, 4 * batch_rows(len(wanted)))
        for start in range(0, max(1, self._rows), step):
            end = min(start + step, self._rows)
            with damaged("Parquet", *_FAILURES):
                part = frame.slice(start, step).collect()
                if part.height != end - start:
                    raise self._miscounted()
                columns = dict(zip(wanted, part.get_columns(), strict=True))
                inputs = [_plain(columns[at], c) for at, c in zip(selection.inputs, self._inputs, strict=True)]
            self._stream.done = end / max(1, self._rows)
            yield Batch(inputs, [columns[at] for at in selection.kept], range(start + 1, end + 1), self._decimal)

    def _miscounted(self) -> ValueError:
        return ValueError(f"it declares {count(self._rows, 'row')}, and holds another number")


def _plain(column: pl.Series, feeds: Input) -> pl.Series:
    """The column as floats or as text."""
    kind = column.dtype
    if kind.is_nested() or kind.is_temporal() or kind == pl.Binary:
        raise error("bad-value", f"column {quote(column.name)} holds {kind.base_type()} values, not numbers or labels")
    column = column.alias("")  # Polars takes some names for patterns.
    if not feeds.categories and (kind.is_numeric() or kind == pl.Boolean):
        # Dividing a decimal's digits by a power of ten may round twice. Its text rounds once, as in a CSV file.
        return (column.cast(pl.String) if kind.is_decimal() else column).cast(pl.Float64)
    return column.cast(pl.String)
