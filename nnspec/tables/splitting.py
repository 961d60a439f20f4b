"""Splitting a block of a text table into columns.

Polars reads every regular block. It pads a short row without a word and knows no line numbers, so a block with
anything irregular in it goes through the csv module instead, which must give the same cells.
"""

from __future__ import annotations

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nnspec.diagnostics import Diagnostic, error
from nnspec.tables.base import POLARS_FAILURES, wrong_length
from nnspec.tables.layout import WHITESPACE, Layout, split_rows
from nnspec.tables.lines import Lines

_QUOTE, _RETURN, _NEWLINE = b'"\r\n'


@dataclass(frozen=True)
class Split:
    """Columns by position, and how much of the block they took."""

    columns: Mapping[int, pl.Series]
    places: Sequence[int]
    size: int
    lines: int
    faults: dict[int, Diagnostic] = field(default_factory=dict)
    empty_rows: int = 0


@dataclass(frozen=True)
class Regular:
    """Whole rows that all have the table's number of cells, and quotes only around cells."""

    data: bytes
    layout: Layout
    places: Sequence[int]
    size: int
    lines: int

    def read(self, wanted: Sequence[int], numbers: Sequence[int] = (), decimal: str = ".") -> Split | None:
        """The wanted columns, as text but for `numbers`. None if polars cannot read them so."""
        schema: dict[str, Any] = dict.fromkeys(map(str, range(self.layout.width)), pl.String)
        schema.update(dict.fromkeys(map(str, numbers), pl.Float64))
        # Polars would unpack bytes that begin like an archive, and drop a leading BOM. A blank line hides them.
        padding = b"\n" if self.data[0] in b"x(\x1f\xef" else b""
        try:
            frame = pl.read_csv(
                padding + self.data,
                skip_lines=len(padding),
                has_header=False,
                schema=schema,
                columns=wanted if len(wanted) < len(schema) else None,
                separator=self.layout.separator,
                quote_char='"' if b'"' in self.data else None,
                decimal_comma=decimal == "," and bool(numbers),
                empty_string_is_null=False,
            )
        except POLARS_FAILURES:
            return None
        columns = {int(column.name): column for column in frame.get_columns()}
        if self.layout.spaced:
            columns |= {i: c.str.strip_chars_start(" ") for i, c in columns.items() if c.dtype == pl.String}
        return Split(columns, self.places, self.size, self.lines) if frame.height == len(self.places) else None


def regular_rows(text: Lines, layout: Layout) -> Regular | None:
    data = text.block
    quoted = b'"' in data
    if (layout.comments and b"#" in data) or (quoted and layout.spaced):
        return None
    if layout.separator == WHITESPACE and not quoted:
        data = _single_spaced(data)
    if layout.trailing:
        return _without_trailing(text, data, layout)
    return _check(data, text, layout)


def _without_trailing(text: Lines, data: bytes, layout: Layout) -> Regular | None:
    ending = layout.separator.encode() + (b"\r\n" if data.endswith(b"\r\n") else b"\n")
    if b'"' in data or data.count(ending) != data.count(b"\n"):
        return None
    return _check(data.replace(ending, b"\n"), text, layout)


def _check(data: bytes, text: Lines, layout: Layout) -> Regular | None:
    characters = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(characters == _NEWLINE)
    if not data.endswith(b"\n") or (b"\r" in data and _has_lone_returns(characters, ends)):
        return None
    separators = np.flatnonzero(characters == ord(layout.separator))
    places: Sequence[int] = range(text.line, text.line + len(ends))
    size, lines = len(text.block), len(ends)
    if b'"' in data:
        quotes = np.flatnonzero(characters == _QUOTE)
        closing = np.flatnonzero(np.searchsorted(quotes, ends) % 2 == 0)
        if not len(closing) or not _quotes_surround_cells(characters, quotes, layout):
            return None
        if len(closing) < lines:
            ends, lines = ends[closing], int(closing[-1]) + 1
            places, size = [text.line, *(text.line + 1 + closing[:-1]).tolist()], int(ends[-1]) + 1
            data = data[:size]
        separators = separators[(np.searchsorted(quotes, separators) % 2 == 0) & (separators < size)]
    if len(separators) != len(ends) * (layout.width - 1):
        return None
    if layout.width > 1:
        by_row = separators.reshape(len(ends), -1)
        if (by_row[:, -1] > ends).any() or (by_row[1:, 0] < ends[:-1]).any():
            return None
    return Regular(data, layout, places, size, lines)


def _has_lone_returns(characters: NDArray[np.uint8], ends: NDArray[np.intp]) -> bool:
    return bool(np.count_nonzero(characters == _RETURN) != np.count_nonzero(characters[ends - 1] == _RETURN))


def _quotes_surround_cells(characters: NDArray[np.uint8], quotes: NDArray[np.intp], layout: Layout) -> bool:
    """Whether each quote opens a cell, closes one or doubles another. The block's last line feed precedes its start."""
    edges = [ord(layout.separator), _QUOTE, _RETURN, _NEWLINE]
    beside = np.concatenate([characters[quotes[::2] - 1], characters[quotes[1::2] + 1]])
    return layout.separator != WHITESPACE and bool(np.isin(beside, edges).all())


def _single_spaced(data: bytes) -> bytes:
    characters = np.frombuffer(data.replace(b"\t", b" "), np.uint8)
    space = characters == ord(" ")
    after_gap = np.roll(space | (characters == _NEWLINE), 1)
    characters = characters[~(space & after_gap)] if (space & after_gap).any() else characters
    before_end = (characters == ord(" ")) & np.roll((characters == _NEWLINE) | (characters == _RETURN), -1)
    return (characters[~before_end] if before_end.any() else characters).tobytes()


def irregular_rows(text: Lines, layout: Layout, wanted: Sequence[int], keep_empty: bool) -> Split:
    """Read row by row. A row that the block holds only the start of is left for the next block."""
    lines = text.block.splitlines(keepends=True)
    source = _Source(lines, layout.comments)
    reader = split_rows(source, layout.separator, layout.spaced, strict=True)
    columns: dict[int, list[str]] = {position: [] for position in wanted}
    places: list[int] = []
    faults = {}
    empty_rows = 0
    while source.start_row():
        fault = None
        try:
            cells = next(reader)
        except csv.Error:
            if source.ran_out and not text.is_last:
                source.position = source.start
                break
            cells, fault = [], _quoting_fault(text.line + source.start, source.position - source.start, source.ran_out)
        if not fault and not "".join(cells).strip():
            is_blank = len(cells) < 2 and not lines[source.start].strip()
            if is_blank or not keep_empty:
                empty_rows += not is_blank
                continue
        if len(cells) != layout.width or layout.trailing:
            if fault := fault or _length_fault(cells, layout):
                faults[len(places)] = fault
            cells += [""] * (layout.width - len(cells))
        places.append(text.line + source.start)
        for position, column in columns.items():
            column.append(cells[position])
    series = {position: pl.Series(column, dtype=pl.String) for position, column in columns.items()}
    return Split(series, places, sum(map(len, lines[: source.position])), source.position, faults, empty_rows)


class _Source:
    """Feeds lines to the csv module, and notes which ones a row took."""

    def __init__(self, lines: Sequence[bytes], comments: bool) -> None:
        self._lines, self._comments = lines, comments
        self.start = self.position = 0
        self.ran_out = False

    def start_row(self) -> bool:
        lines = self._lines
        while self._comments and self.position < len(lines) and lines[self.position].split(None, 1)[:1] == [b"#"]:
            self.position += 1
        self.start = self.position
        return self.position < len(lines)

    def __iter__(self) -> _Source:
        return self

    def __next__(self) -> str:
        if self.position == len(self._lines):
            self.ran_out = True
            raise StopIteration
        self.position += 1
        return self._lines[self.position - 1].decode()


def _quoting_fault(line: int, lines: int, ran_out: bool) -> Diagnostic:
    help = 'put quotes around the whole cell, and write a quote inside it as ""'
    if ran_out or lines > 1:  # Where the rows after it begin is unknown, so this is more than one bad row.
        raise error("damaged-file", "a quote opens in this row, and no closing quote ends its cell", help, line=line)
    return Diagnostic("bad-value", "a cell in this row goes on after its closing quote", help)


def _length_fault(cells: Sequence[str], layout: Layout) -> Diagnostic | None:
    length = len(cells) - (layout.trailing and len(cells) > layout.width and not cells[-1].strip())
    if length == layout.width:
        return None
    help = None
    if length > layout.width and layout.separator == ",":
        help = "for decimal commas, add --decimal ," if layout.width == 1 else "put quotes around a cell with a comma"
    elif length == 1:
        help = "if this row is right, name its separator with --separator"
    return wrong_length(length, layout.width, help)
