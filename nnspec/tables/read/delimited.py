"""CSV, TSV and whitespace tables."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial

import polars as pl

from nnspec.core.columns import Input
from nnspec.tables.options import ReadOptions
from nnspec.tables.read.careful_split import Split, irregular_rows
from nnspec.tables.read.fast_split import Regular, plain_rows, regular_rows
from nnspec.tables.read.header import Judge
from nnspec.tables.read.layout import find_layout
from nnspec.tables.read.lines import Lines
from nnspec.tables.read.numbers import refuse_either_way, shown_mark
from nnspec.tables.read.streams import Stream
from nnspec.tables.read.table import Batch, Selection

_COMMA_CELL = re.compile(rb"[0-9],[0-9]+[\t|\r\n ]")
_BLANK_LINE = re.compile(rb"^[ \t\r]*\n", re.MULTILINE)


class DelimitedTable:
    def __init__(self, stream: Stream, inputs: Sequence[Input], options: ReadOptions, notes: list[str]) -> None:
        self._inputs = inputs
        self._text = text = Lines(stream)
        self._layout = layout = find_layout(text.block, text.line, Judge(inputs), options, notes)
        self._decimal = options.decimal
        """None until a number has shown it, which may take a million rows of integers."""
        self._keep_empty = all(column.missing is not None for column in inputs)
        self.header, self.width = layout.header, layout.width
        self.line: int | None = layout.line
        text.skip(layout.data_line - text.line)

    def batches(self, selection: Selection) -> Iterator[Batch]:
        text = self._text
        wanted = sorted({*selection.inputs, *selection.kept})
        numeric = [at for at, column in zip(selection.inputs, self._inputs, strict=True) if not column.categories]
        typed = sorted(set(numeric) - set(selection.kept))
        routes = [plain_rows, regular_rows] if 2 * len(wanted) >= self.width else [regular_rows]
        while True:  # A table without rows still has a batch, which tells the writer its columns.
            for route in routes:
                if (regular := route(text, self._layout)) and (split := self._read_regular(regular, wanted, typed)):
                    break
                routes = [regular_rows]  # What is not plain here is unlikely to be further on.
            else:
                regular, split = None, irregular_rows(text, self._layout, wanted, self._keep_empty)
            if text.block and not split.size:  # The first row goes on past this block.
                text.advance(0, 0)
                continue
            self._settle_decimal([split.columns[at] for at in numeric], split.places)
            yield Batch(
                [split.columns[at] for at in selection.inputs],
                [split.columns[at] for at in selection.kept],
                split.places,
                self._decimal or ".",
                split.faults,
                split.empty_rows + self._gaps(split),
                as_written=partial(_as_written, regular, selection.inputs) if regular else None,
            )
            text.advance(split.size, split.lines)
            if not text.block:
                return

    def _gaps(self, split: Split) -> int:
        """How many blank lines stand among the rows of a single column. That is how Excel writes an empty cell."""
        if self.width > 1 or split.lines == len(split.places):
            return 0
        block = self._text.block.rstrip() if self._text.is_last else self._text.block
        return len(_BLANK_LINE.findall(block, 0, split.size))

    def _read_regular(self, rows: Regular, wanted: Sequence[int], typed: Sequence[int]) -> Split | None:
        """Have polars read the numbers where their mark is beyond doubt. None if a row may be one to skip."""
        separator, split = self._layout.separator, None
        if self._decimal == ",":  # Polars would take a point as well.
            split = rows.read(wanted, typed, ",") if b"." not in rows.data and separator != "," else None
        elif self._decimal or separator == "," or not (b"." in rows.data or b"," in rows.data):
            split = rows.read(wanted, typed)
        split = split or rows.read(wanted)
        if split is None or (self._keep_empty and self.width > 1):
            return split
        empty = None
        for column in split.columns.values():
            blank = column.str.strip_chars() == "" if column.dtype == pl.String else column.is_null()
            empty = blank if empty is None else empty & blank
            if not empty.any():
                return split
        return None

    def _settle_decimal(self, columns: Sequence[pl.Series], lines: Sequence[int]) -> None:
        if self._decimal or not (written := [column for column in columns if column.dtype == pl.String]):
            return
        separator = self._layout.separator
        self._decimal = shown_mark(written)
        if not self._decimal:
            # 1.234 is a fraction, unless something hints at a country where it is a thousand.
            hinted = separator == ";" or (separator != "," and _COMMA_CELL.search(self._text.block))
            refuse_either_way(written, lines, ".," if hinted else ",")
            if any(column.str.contains(r"^[-+ ]*[0-9]+\.[0-9]+ *$").any() for column in written):
                self._decimal = "."


def _as_written(rows: Regular, positions: Sequence[int]) -> Sequence[pl.Series]:
    split = rows.read(sorted(set(positions)))
    assert split is not None  # These rows have been read once, and any cell can be read as text.
    return [split.columns[position] for position in positions]
