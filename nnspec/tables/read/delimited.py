"""CSV, TSV and whitespace tables."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

import polars as pl

from nnspec.core.rows.cells import is_missing
from nnspec.tables.read.careful_split import Split, split_carefully
from nnspec.tables.read.fast_split import Regular, plain_rows, regular_rows
from nnspec.tables.read.header import Judge
from nnspec.tables.read.layout import find_layout
from nnspec.tables.read.lines import LINE, Lines
from nnspec.tables.read.numbers import refuse_either_way, shown_mark
from nnspec.tables.read.streams import Stream
from nnspec.tables.read.table import Batch, Request, Selection

_COMMA_CELL = re.compile(rb"[0-9],[0-9]+[\t|\r\n ]")


class DelimitedTable:
    def __init__(self, stream: Stream, request: Request) -> None:
        self._request, self._judge = request, Judge(request)
        self._text = text = Lines(stream, request.options.encoding)
        self._layout = layout = find_layout(text.block, text.line, self._judge, request.options, request.notes)
        self._decimal = request.options.decimal
        """None until a number has shown it, which may take a million rows of integers."""
        self._keep_empty = request.keeps_empty_rows
        self.header, self.width = layout.header, layout.width
        self.line: int | None = layout.line
        text.skip(layout.data_line - text.line)

    def batches(self, selection: Selection) -> Iterator[Batch]:
        text = self._text
        wanted = sorted({*selection.columns, *selection.kept})
        numeric = [at for at, c in zip(selection.columns, self._request.columns, strict=True) if not c.categories]
        typed = sorted(set(numeric) - set(selection.kept))
        routes = [plain_rows, regular_rows] if 2 * len(wanted) >= self.width else [regular_rows]
        while True:  # A table without rows still has a batch, which tells the writer its columns.
            for route in routes:
                if (regular := route(text, self._layout)) and (split := self._read_regular(regular, wanted, typed)):
                    break
                routes = [regular_rows]  # What is not plain here is unlikely to be further on.
            else:
                is_row = partial(self._is_row, selection.columns)
                regular, split = None, split_carefully(text, self._layout, wanted, self._keep_empty, is_row)
            if text.block and not split.size:  # The first row goes on past this block.
                text.advance(0, 0)
                continue
            self._settle_decimal([split.columns[at] for at in numeric], split.places)
            yield Batch(
                [split.columns[at] for at in selection.columns],
                [split.columns[at] for at in selection.kept],
                split.places,
                partial(self._last_row, split.places),
                self._decimal or ".",
                split.faults,
                split.empty_rows,
                as_written=partial(_as_written, regular, selection.columns) if regular else None,
            )
            text.advance(split.size, split.lines)
            if not text.block:
                return

    def _is_row(self, positions: Sequence[int], cells: Sequence[str]) -> bool:
        """Whether a line is as wide as the table, with values where the model's columns stand."""
        if len(cells) - self._layout.trailing != self.width:
            return False
        used = [cell for at in positions if not is_missing(cell := cells[at].strip('"'))]
        return bool(used) and all(map(self._judge.is_value, used))

    def _last_row(self, places: Sequence[int]) -> Sequence[str]:
        lines = islice(LINE.finditer(self._text.block), places[-1] - self._text.line, None)
        return next(self._layout.split(match[0].decode() for match in lines))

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
        if self._decimal:
            return
        written = [column for column in columns if column.dtype == pl.String and column.str.contains("[.,]").any()]
        if not written:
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
