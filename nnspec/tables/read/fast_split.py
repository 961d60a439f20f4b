"""The quick route through a text table: polars reads each block whose rows are all regular.

Polars pads a short row without a word and knows no line numbers, so the block's shape is checked first. Any other
block takes the route in `careful_split`, which gives the same cells.
"""

from __future__ import annotations

import codecs
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nnspec.tables.read.careful_split import Split
from nnspec.tables.read.layout import WHITESPACE, Layout
from nnspec.tables.read.lines import Lines, occurrences
from nnspec.tables.read.table import POLARS_FAILURES

_QUOTE, _RETURN, _NEWLINE = b'"\r\n'


@dataclass(frozen=True)
class Regular:
    """Whole rows that all have the table's number of cells, and quotes only around cells."""

    data: bytes
    layout: Layout
    size: int
    first_line: int
    places: Sequence[int] | None = None
    """None for rows that `plain_rows` hopes are regular: reading them will tell."""
    lines: int = 0

    def read(self, wanted: Sequence[int], numbers: Sequence[int] = (), decimal: str = ".") -> Split | None:
        """The wanted columns, as text but for `numbers`. None if polars cannot read them so."""
        if not self.data:
            return Split(dict.fromkeys(wanted, pl.Series(dtype=pl.String)), (), self.size, self.lines)
        schema: dict[str, Any] = dict.fromkeys(map(str, range(self.layout.width)), pl.String)
        schema.update(dict.fromkeys(map(str, numbers), pl.Float64))
        if self.data.startswith(codecs.BOM_UTF8):  # Polars would drop it from the first cell.
            return None
        # Polars would unpack bytes that begin like an archive. A blank line hides them.
        padding = b"\n" if self.data[0] in b"x(\x1f" else b""
        try:
            frame = pl.read_csv(
                padding + self.data,
                skip_lines=len(padding),
                has_header=False,
                schema=schema,
                columns=wanted if len(wanted) < len(schema) and self.places is not None else None,
                separator=self.layout.separator,
                quote_char='"' if _has_quotes(self.data, self.layout) else None,
                decimal_comma=decimal == "," and bool(numbers),
                empty_string_is_null=False,
            )
        except POLARS_FAILURES:
            return None
        columns = {int(column.name): column for column in frame.get_columns()}
        if self.layout.spaced:
            columns |= {i: c.str.strip_chars_start(" ") for i, c in columns.items() if c.dtype == pl.String}
        columns = {position: columns[position] for position in wanted}
        if self.places is not None:
            return Split(columns, self.places, self.size, self.lines) if frame.height == len(self.places) else None
        # Reading every column, polars refuses a long row. A short one leaves the last column empty.
        rows, last = frame.height, frame.to_series(-1)
        may_be_short = last.null_count() or (last.dtype == pl.String and (last == "").any())
        if may_be_short and occurrences(self.data, self.layout.separator) != rows * (frame.width - 1):
            return None
        return Split(columns, range(self.first_line, self.first_line + rows), self.size, rows)


def plain_rows(text: Lines, layout: Layout) -> Regular | None:
    """A block so simple that polars may as well try it unchecked."""
    data = text.block
    if not data or layout.trailing or layout.separator == WHITESPACE:
        return None
    if _has_quotes(data, layout) or _has_lone_returns(data):
        return None
    return None if layout.comments and b"#" in data else Regular(data, layout, len(data), text.line)


def regular_rows(text: Lines, layout: Layout) -> Regular | None:
    data = text.block
    if not data or (layout.comments and b"#" in data):
        return None
    if _has_quotes(data, layout):
        return None if layout.spaced or layout.trailing or layout.separator == WHITESPACE else _quoted(text, layout)
    if _has_lone_returns(data):
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if layout.separator == WHITESPACE:
        data = _single_spaced(data)
    ends = _find(data, _NEWLINE)
    lines = len(ends)
    places: Any = range(text.line, text.line + lines)
    if not layout.trailing and layout.width > 1 and _is_even(_find(data, ord(layout.separator)), ends, layout.width):
        return Regular(data, layout, len(text.block), text.line, places, lines)
    data, filled = _without_blank_lines(data.replace(b"\r", b""))
    if layout.width == 1 and len(filled) < lines:  # There a blank line may be an empty cell.
        return None
    if layout.trailing:
        if data.count(ending := f"{layout.separator}\n".encode()) != len(filled):
            return None
        data = data.replace(ending, b"\n")
    if not _is_even(_find(data, ord(layout.separator)), _find(data, _NEWLINE), layout.width):
        return None
    return Regular(data, layout, len(text.block), text.line, filled + text.line, lines)


def _quoted(text: Lines, layout: Layout) -> Regular | None:
    """The rows up to the last line end outside quotes."""
    data = text.block
    quotes, ends = _find(data, _QUOTE), _find(data, _NEWLINE)
    closing = np.flatnonzero(np.searchsorted(quotes, ends) % 2 == 0)
    if not len(closing) or _has_lone_returns(data) or not _quotes_surround_cells(data, quotes, layout.separator):
        return None
    size = int(ends[closing[-1]]) + 1
    separators = _find(data, ord(layout.separator))
    outside = separators[(np.searchsorted(quotes, separators) % 2 == 0) & (separators < size)]
    if not _is_even(outside, ends[closing], layout.width):
        return None
    if layout.quotes is None and len(closing) <= closing[-1]:
        # A row of which several lines each have the cells of a whole row may be the work of a stray quote.
        whole = np.flatnonzero(np.diff(np.searchsorted(separators, ends), prepend=0) == layout.width - 1)
        if (np.diff(np.searchsorted(closing, whole)) == 0).any():
            return None
    places: Any = np.concatenate([[0], closing[:-1] + 1]) + text.line
    return Regular(data[:size], layout, size, text.line, places, int(closing[-1]) + 1)


def _has_quotes(data: bytes, layout: Layout) -> bool:
    return layout.quotes is not False and b'"' in data


def _find(data: bytes, byte: int) -> NDArray[np.intp]:
    return np.flatnonzero(np.frombuffer(data, np.uint8) == byte)


def _is_even(separators: NDArray[np.intp], ends: NDArray[np.intp], width: int) -> bool:
    """Whether each row has `width` cells."""
    if len(separators) != len(ends) * (width - 1):
        return False
    by_row = separators.reshape(len(ends), width - 1)
    return width == 1 or bool((by_row[:, -1] < ends).all() and (by_row[1:, 0] > ends[:-1]).all())


def _has_lone_returns(data: bytes) -> bool:
    if b"\r" not in data:
        return False
    return data.endswith(b"\r") or bool((np.frombuffer(data, np.uint8)[_find(data, _RETURN) + 1] != _NEWLINE).any())


def _without_blank_lines(data: bytes) -> tuple[bytes, Any]:
    """The lines that have something in them, and their indices."""
    ends = _find(data, _NEWLINE)
    blank = np.diff(ends, prepend=-1) == 1
    if blank.any():
        data = np.delete(np.frombuffer(data, np.uint8), ends[blank]).tobytes()
    return data, np.flatnonzero(~blank)


def _quotes_surround_cells(data: bytes, quotes: NDArray[np.intp], separator: str) -> bool:
    """Whether each quote opens a cell, closes one or doubles another. The block's last line feed precedes its start."""
    beside = np.frombuffer(data, np.uint8)[np.concatenate([quotes[::2] - 1, quotes[1::2] + 1])]
    return bool(np.isin(beside, [ord(separator), _QUOTE, _RETURN, _NEWLINE]).all())


def _single_spaced(data: bytes) -> bytes:
    characters = np.frombuffer(data.replace(b"\t", b" "), np.uint8)
    space = characters == ord(" ")
    after_gap = np.roll(space | (characters == _NEWLINE), 1)
    characters = characters[~(space & after_gap)] if (space & after_gap).any() else characters
    before_end = (characters == ord(" ")) & np.roll((characters == _NEWLINE) | (characters == _RETURN), -1)
    return (characters[~before_end] if before_end.any() else characters).tobytes()
