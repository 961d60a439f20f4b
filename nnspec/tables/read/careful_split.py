"""The careful route through a text table: row by row with the csv module, which shows what is wrong with each."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from nnspec.diagnostics import Diagnostic, error
from nnspec.tables.read.layout import Layout
from nnspec.tables.read.lines import LINE, Lines
from nnspec.tables.read.table import wrong_length

_COMMENT = re.compile(rb"[ \t]*#\s")
_STRETCH_BYTES = 2**19
"""After this much, the quick route gets another try. It also bounds the memory that Python's strings take."""


@dataclass(frozen=True)
class Split:
    """Columns by position, and how much of the block they took."""

    columns: Mapping[int, pl.Series]
    places: Sequence[int]
    size: int
    lines: int
    faults: dict[int, Diagnostic] = field(default_factory=dict)
    empty_rows: int = 0


def split_carefully(
    text: Lines, layout: Layout, wanted: Sequence[int], keep_empty: bool, is_row: Callable[[Sequence[str]], bool]
) -> Split:
    """A row that the block holds only the start of is left for the next block."""
    source = _Source(text.block, layout.comments)
    reader = layout.split(source, strict=True)
    columns: dict[int, list[str]] = {position: [] for position in wanted}
    places: list[int] = []
    faults = {}
    empty_rows = 0
    filled_size = len(text.block.rstrip())
    has_doubled_ends = b"\r\r\n" in text.block  # Line ends that were translated to CRLF twice.
    while source.start_row():
        fault, line = None, text.line + source.lines_before
        try:
            cells = next(reader)
        except csv.Error:
            if source.ran_out and not text.is_last:
                break
            cells, fault = [], _quoting_fault(line, source.lines - source.lines_before, source.ran_out)
        if source.lines - source.lines_before > 1 and layout.quotes is None:
            _refuse_stray_quote(source.row(), line, layout, is_row)
        if not fault and not "".join(cells).strip():
            if len(cells) < 2 and source.row().isspace():
                # A blank line is no row, except between those of a single column: so Excel writes an empty cell.
                is_at_end = text.is_last and source.size > filled_size
                if layout.width > 1 or is_at_end or has_doubled_ends:
                    continue
            if not keep_empty:
                empty_rows += 1
                continue
            cells = [""] * layout.width
        if len(cells) != layout.width or layout.trailing:
            if fault := fault or _length_fault(cells, layout):
                faults[len(places)] = fault
            cells += [""] * (layout.width - len(cells))
        places.append(line)
        for position, column in columns.items():
            column.append(cells[position])
    series = {position: pl.Series(column, dtype=pl.String) for position, column in columns.items()}
    return Split(series, places, source.size_before, source.lines_before, faults, empty_rows)


class _Source:
    """Feeds a block's lines to the csv module, and counts those taken in all, and before the current row."""

    def __init__(self, block: bytes, comments: bool) -> None:
        self._block, self._comments = block, comments
        self.size = self.lines = self.size_before = self.lines_before = 0
        self.ran_out = False

    def start_row(self) -> bool:
        while self._comments and _COMMENT.match(self._block, self.size):
            next(self)
        self.size_before, self.lines_before = self.size, self.lines
        return self.size < len(self._block) and self.size < _STRETCH_BYTES

    def row(self) -> bytes:
        return self._block[self.size_before : self.size]

    def __iter__(self) -> _Source:
        return self

    def __next__(self) -> str:
        if not (line := LINE.match(self._block, self.size)):
            self.ran_out = True
            raise StopIteration
        self.size, self.lines = line.end(), self.lines + 1
        return line[0].decode()


def _refuse_stray_quote(row: bytes, line: int, layout: Layout, is_row: Callable[[Sequence[str]], bool]) -> None:
    """Two stray quotes in a table that was written without quoting would join the rows between them into one."""
    lines = [match[0].decode() for match in LINE.finditer(row)]
    if sum(map(is_row, replace(layout, quotes=False).split(lines))) > 1:
        message = (
            f"a quote in this row closes on line {line + len(lines) - 1}, but the lines it encloses look like rows"
        )
        help = "add --no-quotes if quotes are plain text in this table, or --quotes if this is one cell"
        raise error("ambiguous-table", message, help, line=line)


def _quoting_fault(line: int, lines: int, ran_out: bool) -> Diagnostic:
    help = 'enclose the whole cell, and write a quote inside it as ""; if quotes are plain text, add --no-quotes'
    if ran_out or lines > 1:  # Where the rows after it begin is unknown, so this is more than one bad row.
        raise error("damaged-file", "a quote opens in this row, and no closing quote ends its cell", help, line=line)
    return Diagnostic("bad-value", "a cell in this row goes on after its closing quote", help)


def _length_fault(cells: Sequence[str], layout: Layout) -> Diagnostic | None:
    length = len(cells) - (layout.trailing and len(cells) > layout.width and not cells[-1].strip())
    if length == layout.width:
        return None
    help = None
    if length == layout.width + 1 and layout.header and not cells[-1].strip():
        help = "it ends with a separator; if every row does, end the header with one too"
    elif length > layout.width and layout.separator == ",":
        help = "for decimal commas, add --decimal ," if layout.width == 1 else "put quotes around a cell with a comma"
    elif length == layout.width + 1 and layout.header:
        help = "if every row starts with a name or number of its own, give that column a name in the header"
    elif length == 1 and cells[0].lstrip().startswith("#"):
        help = "a comment starts with '# ', and in a CSV table with a header it must stand above the header"
    elif length == 1:
        help = "if this row is right, name its separator with --separator"
    return wrong_length(length, layout.width, help)
