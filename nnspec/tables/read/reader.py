"""Reading tables in any format as blocks of checked cells.

A file's bytes (`streams`) become a `Table` of its format. Its columns are chosen (`columns`), and each `Batch` of
them becomes cells (`cells`), which are checked here.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nnspec.core.columns import Input
from nnspec.core.network import Network
from nnspec.core.rows.cells import CellRules
from nnspec.core.rows.matching import ColumnMatcher
from nnspec.core.rows.unusual import UnusualRows
from nnspec.diagnostics import Diagnostic, NnspecError, count, error, in_file
from nnspec.files import STANDARD_STREAM, PathLike, access, display_name
from nnspec.program.arrays import Array, all_finite
from nnspec.tables.options import ReadOptions
from nnspec.tables.read.cells import CellReader
from nnspec.tables.read.columns import column_label, select_columns
from nnspec.tables.read.delimited import DelimitedTable
from nnspec.tables.read.json_rows import JSON_START, JsonTable
from nnspec.tables.read.npy import NpyTable
from nnspec.tables.read.parquet import PARQUET_START, ParquetTable, parquet_parts
from nnspec.tables.read.streams import ZIP, Stream, open_stream
from nnspec.tables.read.table import Batch, Request, Selection, Table
from nnspec.tables.read.totals import Totals
from nnspec.tables.read.xlsx import SheetTable

Progress = Callable[[int, float | None], None]
"""Told the rows read so far, and what share of all they are, if that is known."""
# A format is known by its first bytes, so that a pipe or a misnamed file reads like any other.
_FORMATS: dict[bytes, Callable[[Stream, Request], Table]] = {
    PARQUET_START: ParquetTable,
    rb"\x93NUMPY": NpyTable,
    ZIP: SheetTable,
    JSON_START: JsonTable,
}
_UNREADABLE = {
    rb"\xd0\xcf\x11\xe0": "an .xls or encrypted workbook",
    rb"BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|\x1f\x8b|Rar!\x1a|(?s:.{257})ustar[ \0]": "an archive",
    rb"ARROW1|\x89HDF": "a binary format",
}


@dataclass(frozen=True)
class Rows:
    """A block of checked rows, and where they came from."""

    cells: Array
    """Those of the inputs, and then those of any targets."""
    kept: Sequence[pl.Series]
    file: str
    places: Sequence[int]
    """Each row's line, or its number where `unit` says so."""
    unit: str = "line"
    kept_as_json: bool = False
    share_read: float | None = 1.0
    bad: NDArray[np.bool_] | None = None
    """The rows whose outputs stay empty. Their cells are zeros."""
    first_fault: Diagnostic | None = None

    @property
    def table_size(self) -> float:
        """From a table's first block, about how many rows it has."""
        return len(self.cells) / self.share_read if self.share_read else math.inf

    def part(self, rows: slice) -> Rows:
        bad = self.bad[rows] if self.bad is not None and self.bad[rows].any() else None
        kept, fault = [column[rows] for column in self.kept], None if bad is None else self.first_fault
        return replace(self, cells=self.cells[rows], kept=kept, places=self.places[rows], bad=bad, first_fault=fault)

    def with_outputs_checked(self, net: Network, outputs: Array) -> Rows:
        """A row whose outputs are not all finite is a bad row too."""
        if all_finite(outputs):
            return self
        failed = np.asarray(~np.isfinite(outputs).all(axis=1))
        bad = failed if self.bad is None else self.bad | failed
        first = int(bad.argmax())
        if self.bad is not None and self.bad[first]:
            return replace(self, bad=bad)
        fault = self.locate(first, net.why_not_finite(self.cells[first, : len(net.inputs)]))
        return replace(self, bad=bad, first_fault=fault)

    def locate(self, row: int, fault: Diagnostic) -> Diagnostic:
        if self.unit == "line":
            return replace(fault, file=self.file, line=int(self.places[row]))
        joint = ", " if fault.message.startswith("column ") else ": "
        return replace(fault, file=self.file, message=f"{self.unit} {self.places[row]}{joint}{fault.message}")


def read_cells(
    path: PathLike, net: Network, options: ReadOptions | None = None, notes: list[str] | None = None
) -> Iterator[Array]:
    """Blocks of checked cells from one table. A bad row raises. At the end, `notes` has what to tell the user."""
    blocks = Reader(net.inputs, options or ReadOptions()).read(path, [] if notes is None else notes)
    return (rows.cells for rows in blocks if len(rows.cells))


class Reader:
    """Reads one table after another for the same inputs. A row of totals is left out, unless `every_row` is wanted."""

    def __init__(
        self, inputs: Sequence[Input], options: ReadOptions, targets: Sequence[Input] = (), every_row: bool = False
    ) -> None:
        self._inputs, self._targets, self._options, self._every_row = inputs, targets, options, every_row
        self._matcher = ColumnMatcher(inputs)
        self._rules = CellRules(inputs, targets)
        self._cells = CellReader(self._rules, thousands=options.decimal is not None)

    def read_all(self, paths: Sequence[str], notes: list[str], progress: Progress | None) -> Iterator[Rows]:
        done = 0
        for index, path in enumerate(paths):
            before = done
            for rows in self.read(path, notes):
                done += len(rows.cells)
                if progress:
                    progress(done, None if rows.share_read is None else (index + rows.share_read) / len(paths))
                yield rows
            if progress and len(paths) > 1:  # A pipe among files has had no share so far.
                progress(done, (index + 1) / len(paths))
            if done == before:
                notes.append(f"{display_name(path)}: there are no rows to evaluate")

    def read(self, path: PathLike, notes: list[str]) -> Iterator[Rows]:
        """At least one block, so that a table without rows still shows its columns."""
        request, unusual = Request(self._inputs, self._targets, self._options), UnusualRows(self._rules)
        empty_rows = 0
        for file, partition in _files(path):
            with self._open(file, partition, request) as (stream, table, selection):
                totals, unit = Totals(request.columns), "row" if table.line is None else "line"
                for batch in table.batches(selection):
                    empty_rows += batch.empty_rows
                    _note_encoding(stream, batch, request.notes)
                    cells, unlisted = self._cells.read(batch)
                    share = stream.share_read() if partition is None else None
                    rows = Rows(cells, batch.kept, display_name(file), batch.places, unit, batch.kept_as_json, share)
                    has_total = totals.ends_in_total(cells, batch.last_row)
                    rows = self._checked(rows, batch, table, selection, has_total)
                    counted = np.ones(len(cells), bool) if rows.bad is None else ~rows.bad
                    counted[-1:] &= not has_total
                    unusual.add(cells, unlisted, unit if partition is None else f"{file}, row", rows.places, counted)
                    yield self._noting_total(rows, request.notes) if has_total else rows
        if empty_rows:
            request.notes.append(f"skipped {count(empty_rows, 'row')} of empty cells")
        notes += [f"{display_name(path)}: {note}" for note in dict.fromkeys([*request.notes, *unusual.notes()])]

    def look_at_header(self, path: PathLike) -> bool:
        """Let a table's header fix the order of the columns, if they go by position. True once one has."""
        file, partition = _files(path)[0]
        with self._open(file, partition, Request(self._inputs, self._targets, self._options)):
            return self._matcher.is_fixed

    @contextmanager
    def _open(
        self, path: PathLike, partition: Mapping[str, str | None] | None, request: Request
    ) -> Iterator[tuple[Stream, Table, Selection]]:
        name = display_name(path)
        with in_file(name), access(name, "read"), open_stream(path) as stream, _naming_encoding(stream):
            table = _table(name, stream, request) if partition is None else ParquetTable(stream, request, partition)
            try:
                selection = select_columns(table, request, self._matcher)
            except NnspecError as caught:
                raise NnspecError(replace(fault, line=table.line) for fault in caught.diagnostics) from None
            yield stream, table, selection

    def _checked(self, rows: Rows, batch: Batch, table: Table, selection: Selection, has_total: bool) -> Rows:
        wrong = self._rules.wrong(rows.cells)
        if not batch.faults and not wrong.any():
            return rows
        bad = np.asarray(wrong.any(axis=1))
        bad[list(batch.faults)] = True
        first = int(bad.argmax())
        index = int(wrong[first].argmax())
        cell = float(rows.cells[first, index])
        rows.cells[bad] = 0.0
        if has_total and first == len(bad) - 1:
            return replace(rows, bad=bad)
        if not (fault := batch.faults.get(first)):
            fault = self._cells.fault(batch, first, index, cell)
            label = column_label(table, selection.columns[index], self._rules.columns[index])
            fault = replace(fault, message=f"column {label}: {fault.message}")
        if not self._options.empty_on_error:
            raise NnspecError([rows.locate(first, fault)])
        return replace(rows, bad=bad, first_fault=rows.locate(first, fault))

    def _noting_total(self, rows: Rows, notes: list[str]) -> Rows:
        total = f"{rows.unit} {rows.places[-1]} is a Total row, which holds the sums of the columns"
        if not self._every_row:
            notes.append(f"{total}; it was left out")
            return rows.part(slice(-1))
        is_empty = rows.bad is not None and rows.bad[-1]
        notes.append(f"{total}; its outputs {'are empty' if is_empty else 'mean nothing'}")
        return rows


def _files(path: PathLike) -> Sequence[tuple[PathLike, Mapping[str, str | None] | None]]:
    """The file itself, or each part of a Parquet folder with the columns that its path gives."""
    if path == STANDARD_STREAM or not Path(path).is_dir():
        return [(path, None)]
    with in_file(display_name(path)), access(path, "read"):
        return parquet_parts(Path(path))


def _table(name: str, stream: Stream, request: Request) -> Table:
    for start, kind in _UNREADABLE.items():
        if re.match(start, stream.head):
            readable = "tables are text, JSON, Parquet, .npy or .xlsx, alone or in .gz, .bz2, .xz, .zst or .zip"
            raise error("unsupported", f"this is {kind} that nnspec does not read", readable)
    for start, table in _FORMATS.items():
        if re.match(start, stream.head):
            return table(stream, request)
    is_json = re.search(r"\.(jsonl|ndjson)(\.\w+)?$", name.lower())
    return JsonTable(stream, request) if is_json else DelimitedTable(stream, request)


def _encoding_note(stream: Stream) -> str:
    return f"the text is not UTF-8, and was read as {stream.guessed_encoding}; --encoding names another"


def _note_encoding(stream: Stream, batch: Batch, notes: list[str]) -> None:
    """Say which encoding was guessed, once a cell that depends on it is used."""
    if stream.guessed_encoding and _encoding_note(stream) not in notes:
        texts = [column for column in (*batch.columns, *batch.kept) if column.dtype == pl.String]
        if any((text.str.len_bytes() != text.str.len_chars()).any() for text in texts):
            notes.append(_encoding_note(stream))


@contextmanager
def _naming_encoding(stream: Stream) -> Iterator[None]:
    """A wrong guess of the encoding may be why a name or a label does not match."""
    try:
        yield
    except NnspecError as caught:
        fault = caught.diagnostics[0]
        if stream.guessed_encoding and not f"{fault.message}{fault.help}".isascii():
            caught.diagnostics[0] = replace(fault, help="; ".join(filter(None, (fault.help, _encoding_note(stream)))))
        raise
