"""Excel workbooks: the first visible sheet that has something in it. The sheet is held in memory."""

from __future__ import annotations

import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from nnspec import limits
from nnspec.core.columns import Input
from nnspec.diagnostics import error, import_extra, quote
from nnspec.files import read_within_limit
from nnspec.tables.base import POLARS_FAILURES, Batch, ReadOptions, Selection, batch_rows, damaged, no_rows
from nnspec.tables.header import SAMPLE_ROWS, Judge, Row, find_start
from nnspec.tables.streams import Stream

_ZIP_FAILURES = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError, OSError)
_ERROR_CELLS = {"Div0": "#DIV/0!", "NA": "#N/A", "Name": "#NAME?", "Num": "#NUM!", "Ref": "#REF!", "Value": "#VALUE!"}
_UNCOMPUTED = re.compile(rb"</f>\s*(<v\s*/>|<v></v>)?\s*</c>")


class SheetTable:
    def __init__(self, stream: Stream, inputs: Sequence[Input], options: ReadOptions, notes: list[str]) -> None:
        fastexcel = import_extra("fastexcel", "xlsx")
        import_extra("pyarrow", "xlsx")  # fastexcel tells of error cells only through it.
        source: Any = stream
        data = read_within_limit(source)
        _check_workbook(data, empty_is_allowed=any(column.missing is not None for column in inputs))
        self._stream, self._decimal = stream, options.decimal or "."
        with damaged(".xlsx", fastexcel.FastExcelError, *POLARS_FAILURES):
            cells = _first_sheet(fastexcel.read_excel(data), self._decimal, notes)
        self._filled = cells.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series()
        top = self._filled.arg_true().head(min(SAMPLE_ROWS, batch_rows(cells.width)))
        # A table may start in any column.
        cells = cells[:, next((i for i, column in enumerate(cells) if (column != "").any()), 0) :]
        rows = [Row(index + 1, row) for index, row in zip(top, cells[top].iter_rows(), strict=True)]
        first, is_header = find_start(rows, Judge(inputs), options.header, notes)
        self.header = first.cells if is_header else None
        self.width = cells.width
        self.line: int | None = first.line
        self._cells, self._start = cells, first.line - 1 + is_header
        self._keep_empty = self.width > 1 and all(column.missing is not None for column in inputs)

    def batches(self, selection: Selection) -> Iterator[Batch]:
        step, end = batch_rows(self.width), self._cells.height
        for start in range(self._start, max(end, self._start + 1), step):
            part, filled = self._cells.slice(start, step), self._filled.slice(start, step) | self._keep_empty
            columns = part.filter(filled).get_columns()
            places = (filled.arg_true() + start + 1).to_list()
            self._stream.done = min(1.0, (start + step) / end)
            inputs, kept = ([columns[at] for at in positions] for positions in (selection.inputs, selection.kept))
            yield Batch(inputs, kept, places, self._decimal, empty_rows=part.height - len(places))


def _first_sheet(book: Any, decimal: str, notes: list[str]) -> pl.DataFrame:
    """The cells as text. fastexcel's own text has only nine decimals, so numbers are read a second time."""
    for name in book.sheet_names:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        if sheet.visible == "visible" and sheet.width and sheet.height:
            break
    else:
        raise no_rows()
    if len(book.sheet_names) > 1:
        notes.append(f"read the sheet {quote(name)}, the first with something in it")

    def read_as(kind: str) -> pl.DataFrame:
        return pl.DataFrame(book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind))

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


def _check_workbook(data: bytes, empty_is_allowed: bool) -> None:
    """Refuse what fastexcel would run out of memory on, which would end the process, or would misread."""
    with damaged(".xlsx", *_ZIP_FAILURES), zipfile.ZipFile(io.BytesIO(data)) as archive:
        if not any(name.lower().endswith("workbook.xml") for name in archive.namelist()):
            raise error("unsupported", "this zip archive is no .xlsx workbook", "unpack it, or save it as CSV")
        # zipfile reads no further than the declared size, and then fails the checksum of a member that is longer.
        limits.check_bytes(sum(member.file_size for member in archive.infolist()), "the unpacked workbook")
        for member in archive.infolist():
            extent = _Extent()
            with archive.open(member) as part:
                rest = b""
                while piece := part.read(2**22):
                    piece = rest[-200:] + piece
                    extent.add(piece, member.file_size)
                    rest = piece
                    if empty_is_allowed and b"</f>" in piece and _has_uncomputed(piece):
                        help = "it would count as a missing value; open the workbook in a spreadsheet and save it"
                        raise error("unsupported", "this workbook has a formula that was never computed", help)


def _has_uncomputed(xml: bytes) -> bool:
    """A formula that gives empty text has an empty value too, but its cell says that it is text."""
    return any(b't="str"' not in xml[xml.rfind(b"<c ", 0, m.start()) : m.start()] for m in _UNCOMPUTED.finditer(xml))


class _Extent:
    """The last row and column that a sheet's XML mentions."""

    def __init__(self) -> None:
        self._rows = self._columns = 1

    def add(self, xml: bytes, part_size: int) -> None:
        declared = re.findall(rb"""uniqueCount\s*=\s*["']([0-9]+)""", xml) if b"uniqueCount" in xml else []
        if any(float(number) > part_size for number in declared):
            raise error("damaged-file", "this workbook declares more strings than it can hold")
        text = pl.Series([xml.decode("latin-1")])
        places = text.str.extract_all(r"""\sr\s*=\s*["'][A-Za-z$]*[0-9]+""").explode().drop_nulls()
        rows: Any = places.str.extract("([0-9]+)").cast(pl.Float64).max()
        self._rows = max(self._rows, rows or 0)
        for letters in places.str.extract(r"""["']([A-Za-z]*)""").unique():
            number = sum((ord(letter) - ord("A") + 1) * 26**i for i, letter in enumerate(letters[:8].upper()[::-1]))
            self._columns = max(self._columns, number)
        if self._rows * self._columns > limits.SHEET_CELLS:
            raise limits.exceeded("a sheet, from A1 to its last row and column,", limits.SHEET_CELLS, "cells")
