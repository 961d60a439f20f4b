"""Parquet tables: one file, or the folder of parts that Spark, dask and pyarrow write."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NoReturn
from urllib.parse import unquote

import polars as pl

from nnspec.core.columns import Input
from nnspec.diagnostics import count, error, quote
from nnspec.tables.read.streams import Stream
from nnspec.tables.read.table import POLARS_FAILURES, Batch, Request, Selection, batch_rows, check_width, damaged

PARQUET_START = rb"PAR1[\x00-\x1f]"
_FAILURES = (*POLARS_FAILURES, OSError, ValueError)


class ParquetTable:
    line: int | None = None

    def __init__(self, stream: Stream, request: Request, partition: Mapping[str, str | None] | None = None) -> None:
        self._stream, self._request = stream, request
        file = stream.as_file()
        with damaged("Parquet", *_FAILURES):
            frame = pl.scan_parquet(file)
            names = frame.collect_schema().names()
            self._rows: int = frame.select(pl.len()).collect().item()
            # Polars slices by the declared count, and would leave out any rows beyond it.
            last = frame.with_row_index("\0", 1).select(pl.first().max()).collect().item()
            if (last or 0) != self._rows:
                raise self._miscounted()
        added = {name: pl.lit(value, pl.String) for name, value in (partition or {}).items() if name not in names}
        self._frame = frame.with_columns(**added)
        self.header: Sequence[str] | None = [*names, *added]
        self.width = len(self.header)
        check_width(self.width)

    def batches(self, selection: Selection) -> Iterator[Batch]:
        wanted = sorted({*selection.columns, *selection.kept})
        frame = self._frame.select(pl.nth(wanted))
        # Polars' own batches read several row groups ahead, which takes many times the memory of slices.
        step = min(2**18, 4 * batch_rows(len(wanted)))
        for start in range(0, max(1, self._rows), step):
            end = min(start + step, self._rows)
            with damaged("Parquet", *_FAILURES):
                part = frame.slice(start, step).collect()
                if part.height != end - start:
                    raise self._miscounted()
                found = dict(zip(wanted, part.get_columns(), strict=True))
                columns = [_plain(found[at], c) for at, c in zip(selection.columns, self._request.columns, strict=True)]
            self._stream.done = end / max(1, self._rows)
            kept, places = [found[at] for at in selection.kept], range(start + 1, end + 1)
            yield Batch(columns, kept, places, partial(self._texts, end - 1), self._request.decimal)

    def _texts(self, row: int) -> Sequence[str]:
        with damaged("Parquet", *_FAILURES):
            texts = self._frame.select(pl.col(pl.String)).slice(row, 1).collect()
        return [cell for column in texts for cell in column.drop_nulls()]

    def _miscounted(self) -> ValueError:
        return ValueError(f"it declares {count(self._rows, 'row')}, and holds another number")


def parquet_parts(folder: Path) -> list[tuple[Path, dict[str, str | None]]]:
    """The parts in the order of their numbers, each with the columns that folders such as `year=2024` give it."""
    if (folder / "_delta_log").exists():
        help = "write its current rows to Parquet first"
        raise error("unsupported", "this is a Delta table, whose parts may hold deleted rows", help)
    parts = []
    for root, folders, files in os.walk(folder, onerror=_reraise, followlinks=True):
        # Beside the parts stand checksums and markers, such as .part-0.crc and _SUCCESS.
        folders[:] = [name for name in folders if not name.startswith((".", "_")) or "=" in name]
        parts += [Path(root, name) for name in files if not name.startswith((".", "_"))]
    help = "a folder is read as the parts of one Parquet table; name other files one by one"
    if not parts:
        raise error("no-rows", "this folder is empty", help)
    parts.sort(key=lambda part: re.sub("[0-9]+", lambda digits: digits[0].zfill(20), str(part)))
    for part in parts:
        with part.open("rb") as file:
            if not re.match(PARQUET_START, file.read(5)):
                raise error("usage", f"{quote(str(part.relative_to(folder)))} in this folder is not Parquet", help)
    return [(part, _partition(part.relative_to(folder))) for part in parts]


def _reraise(failure: OSError) -> NoReturn:
    raise failure


def _partition(path: Path) -> dict[str, str | None]:
    pairs = [map(unquote, name.split("=", 1)) for name in path.parent.parts if "=" in name]
    return {name: None if value == "__HIVE_DEFAULT_PARTITION__" else value for name, value in pairs}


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
