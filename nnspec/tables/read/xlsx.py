"""Excel workbooks: one sheet, held in memory."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import polars as pl

from nnspec.diagnostics import import_extra, quote
from nnspec.files import read_within_limit
from nnspec.tables.read.header import SAMPLE_ROWS, Judge, Row, find_start
from nnspec.tables.read.streams import Stream
from nnspec.tables.read.table import POLARS_FAILURES, Batch, Request, Selection, batch_rows, damaged, no_rows
from nnspec.tables.read.xlsx_check import check_workbook

_ERROR_CELLS = {"Div0": "#DIV/0!", "NA": "#N/A", "Name": "#NAME?", "Num": "#NUM!", "Ref": "#REF!", "Value": "#VALUE!"}


class SheetTable:
    def __init__(self, stream: Stream, request: Request) -> None:
        fastexcel = import_extra("fastexcel", "xlsx")
        import_extra("pyarrow", "xlsx")  # fastexcel tells of error cells only through it.
        file: Any = stream.as_file()
        data = read_within_limit(file)
        check_workbook(data, empty_is_allowed=any(column.missing is not None for column in request.columns))
        self._stream, self._decimal, self._keep_empty = stream, request.decimal, request.keeps_empty_rows
        judge = Judge(request)
        with damaged(".xlsx", fastexcel.FastExcelError, *POLARS_FAILURES):
            book = fastexcel.read_excel(data)
            cells = _as_text(book, _choose_sheet(book, judge, request.notes), self._decimal)
        self._filled = cells.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series()
        top = self._filled.arg_true().head(min(SAMPLE_ROWS, batch_rows(cells.width)))
        # A table may start in any column.
        cells = cells[:, next((i for i, column in enumerate(cells) if (column != "").any()), 0) :]
        rows = [Row(index + 1, row) for index, row in zip(top, cells[top].iter_rows(), strict=True)]
        first, is_header = find_start(rows, judge, request.options.header, request.notes)
        self.header = first.cells if is_header else None
        self.width = cells.width
        self.line: int | None = first.line
        self._cells, self._start = cells, first.line - 1 + is_header

    def batches(self, selection: Selection) -> Iterator[Batch]:
        step, end = batch_rows(self.width), self._cells.height
        for start in range(self._start, max(end, self._start + 1), step):
            part, filled = self._cells.slice(start, step), self._filled.slice(start, step) | self._keep_empty
            rows = part.filter(filled)
            places = (filled.arg_true() + start + 1).to_list()
            self._stream.done = min(1.0, (start + step) / end)
            columns, kept = ([rows[:, at] for at in positions] for positions in (selection.columns, selection.kept))
            yield Batch(columns, kept, places, partial(rows.row, -1), self._decimal, empty_rows=len(part) - len(rows))


def _choose_sheet(book: Any, judge: Judge, notes: list[str]) -> Any:
    """The first visible sheet that names the inputs, or else the first that has something in it."""
    sheets = (book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in book.sheet_names)
    chosen = None
    for sheet in (sheet for sheet in sheets if sheet.visible == "visible" and sheet.width and sheet.height):
        chosen = chosen or sheet
        top = pl.DataFrame(sheet).head(min(SAMPLE_ROWS, batch_rows(sheet.width))).fill_null("")
        if any(map(judge.names_all, top.iter_rows())):
            chosen = sheet
            break
    if chosen is None:
        raise no_rows()
    if len(book.sheet_names) > 1:
        notes.append(f"read only the sheet {quote(chosen.name)}, of {len(book.sheet_names)}")
    return chosen


def _as_text(book: Any, sheet: Any, decimal: str) -> pl.DataFrame:
    """fastexcel's own text has only nine decimals, so numbers are read a second time."""

    def read_as(kind: str) -> pl.DataFrame:
        return pl.DataFrame(book.load_sheet(sheet.name, header_row=None, skip_rows=0, dtypes=kind))

    columns = list(map(_exact_text, pl.DataFrame(sheet), read_as("float")))
    if decimal == ",":  # Only a real number, unlike text that looks like one, can be read as true or false.
        pairs = zip(columns, read_as("boolean"), strict=True)
        columns = [c.zip_with(number.is_null(), c.str.replace(".", ",", literal=True)) for c, number in pairs]
    return pl.DataFrame([column.fill_null("") for column in _with_errors(columns, sheet)])


def _exact_text(text: pl.Series, numbers: pl.Series) -> pl.Series:
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(rounded, text).alias(text.name)


def _with_errors(columns: list[pl.Series], sheet: Any) -> list[pl.Series]:
    """Spell out cells such as #DIV/0!, which fastexcel reads as empty."""
    _, failed = sheet.to_arrow_with_errors()
    found: dict[int, dict[int, str]] = {}
    for cell in failed.errors if failed else ():
        row, column = cell.offset_position
        kind = cell.detail.rpartition("(")[2].partition(")")[0]
        found.setdefault(column, {})[row] = _ERROR_CELLS.get(kind, "#ERROR!")
    for column, cells in found.items():
        columns[column] = columns[column].scatter(list(cells), list(cells.values()))
    return columns
