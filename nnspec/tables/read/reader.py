"""Reading a table in any format as blocks of checked cells."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nnspec.core.columns import Input
from nnspec.core.network import Network
from nnspec.diagnostics import Diagnostic, NnspecError, error, in_file
from nnspec.files import PathLike, access, display_name
from nnspec.program.arrays import Array
from nnspec.tables.options import ReadOptions
from nnspec.tables.read.cells import CellReader
from nnspec.tables.read.columns import column_labels, select_columns
from nnspec.tables.read.delimited import DelimitedTable
from nnspec.tables.read.json_rows import JsonLinesTable
from nnspec.tables.read.npy import NpyTable
from nnspec.tables.read.parquet import ParquetTable
from nnspec.tables.read.streams import Stream, open_stream
from nnspec.tables.read.table import Table
from nnspec.tables.read.xlsx import SheetTable
from nnspec.tables.write.formats import without_gzip

Opener = Callable[[Stream, Sequence[Input], ReadOptions, list[str]], Table]
# A format is known by its first bytes, so that a pipe or a misnamed file reads like any other.
_FORMATS: dict[bytes, Opener] = {
    rb"PAR1[\x00-\x1f]": ParquetTable,
    rb"\x93NUMPY": NpyTable,
    rb"PK\x03\x04": SheetTable,
    rb'(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*(?:\{[\s\0]*["}\']|\[[\s\0]*[-0-9"{\[nN])': JsonLinesTable,
}
_UNREADABLE = {
    rb"\xd0\xcf\x11\xe0": "an .xls or encrypted workbook",
    rb"BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|\x1f\x8b": "an archive",
    rb"ARROW1|\x89HDF": "a binary format",
}


@dataclass(frozen=True)
class Rows:
    """A block of checked rows, and where they came from."""

    cells: Array
    kept: Sequence[pl.Series]
    file: str
    places: Sequence[int]
    """Each row's line, or its number where `unit` says so."""
    unit: str = "line"
    bad: NDArray[np.bool_] | None = None
    """The rows whose outputs stay empty. Their cells are zeros."""
    first_fault: Diagnostic | None = None
    kept_as_json: bool = False
    share_read: float | None = None

    def locate(self, row: int, fault: Diagnostic) -> Diagnostic:
        if self.unit == "line":
            return replace(fault, file=self.file, line=int(self.places[row]))
        joint = ", " if fault.message.startswith("column ") else ": "
        return replace(fault, file=self.file, message=f"{self.unit} {self.places[row]}{joint}{fault.message}")


@dataclass
class Tally:
    """What the user should be told about a table, once it has been read."""

    notes: list[str] = field(default_factory=list)
    empty_rows: int = 0


def read_cells(
    path: PathLike, net: Network, options: ReadOptions | None = None, notes: list[str] | None = None
) -> Iterator[Array]:
    """Blocks of checked cells from one table. A bad row raises. At the end, `notes` has what to tell the user."""
    tally = Tally([] if notes is None else notes)
    return (rows.cells for rows in read_rows(path, net.inputs, options or ReadOptions(), tally) if len(rows.cells))


def read_rows(path: PathLike, inputs: Sequence[Input], options: ReadOptions, tally: Tally) -> Iterator[Rows]:
    name = display_name(path)
    with in_file(name), access(name, "read"), open_stream(path) as stream:
        table = _opener(name, stream.head)(stream, inputs, options, tally.notes)
        with _on_line(table.line):
            selection = select_columns(table, inputs, options)
        reader = CellReader(inputs, column_labels(table, inputs, selection), thousands=options.decimal is not None)
        unit = "row" if table.line is None else "line"
        for batch in table.batches(selection):
            tally.empty_rows += batch.empty_rows
            checked = reader.read(batch)
            rows = Rows(checked.cells, batch.kept, name, batch.places, unit, checked.bad)
            fault = rows.locate(*checked.first_fault) if checked.first_fault else None
            if fault and not options.empty_on_error:
                raise NnspecError([fault])
            yield replace(rows, first_fault=fault, kept_as_json=batch.kept_as_json, share_read=stream.share_read())


def _opener(name: str, head: bytes) -> Opener:
    for start, kind in _UNREADABLE.items():
        if re.match(start, head):
            readable = "tables are text, JSON Lines, Parquet, .npy or .xlsx, gzipped or not"
            raise error("unsupported", f"this is {kind} that nnspec does not read", readable)
    text = JsonLinesTable if without_gzip(name).suffix.lower() in (".jsonl", ".ndjson") else DelimitedTable
    return next((opener for start, opener in _FORMATS.items() if re.match(start, head)), text)


@contextmanager
def _on_line(line: int | None) -> Iterator[None]:
    try:
        yield
    except NnspecError as caught:
        raise NnspecError(replace(fault, line=line) for fault in caught.diagnostics) from None
