"""A look at a workbook's XML before fastexcel reads it."""

from __future__ import annotations

import io
import re
from typing import Any

import polars as pl

from nnspec import limits
from nnspec.diagnostics import error
from nnspec.tables.read.table import damaged

_UNCOMPUTED = re.compile(rb"</f>\s*(<v\s*/>|<v></v>)?\s*</c>")


def check_workbook(data: bytes, empty_is_allowed: bool) -> None:
    """Refuse what fastexcel would run out of memory on, which would end the process, or would misread."""
    import zipfile

    with damaged(".xlsx", Exception), zipfile.ZipFile(io.BytesIO(data)) as archive:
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
    """A bound on the last row and column of a sheet. fastexcel allocates every cell up to them."""

    def __init__(self) -> None:
        self._rows = self._columns = 1.0
        self._unnumbered_rows = self._unnumbered_columns = 0

    def add(self, xml: bytes, part_size: int) -> None:
        declared = re.findall(rb"""uniqueCount\s*=\s*["']([0-9]+)""", xml) if b"uniqueCount" in xml else []
        if any(float(number) > part_size for number in declared):
            raise error("damaged-file", "this workbook declares more strings than it can hold")
        tags = pl.Series([xml.decode("latin-1")]).str.extract_all(r"<(\w+:)?(c|row)(\s[^>]*|/)?>").explode()
        tags = tags.drop_nulls()
        places = tags.str.extract(r"""\sr\s*=\s*["']([^"']*)""")
        if places.null_count():  # A row or cell without a number follows the one before.
            is_cell = ~tags.str.contains(r"^<(\w+:)?row")
            self._unnumbered_rows += int((places.is_null() & ~is_cell).sum())
            runs = (places.is_null() & is_cell).rle().struct.unnest().filter("value")
            longest: Any = runs["len"].max()
            self._unnumbered_columns = max(self._unnumbered_columns, longest or 0)
        else:  # Empty cells that only carry a format cost nothing, and often reach to the sheet's last row.
            places = places.filter(~tags.str.ends_with("/>") & ~tags.str.contains(r"^<(\w+:)?row"))
        last: Any = places.str.extract("([0-9]+)").cast(pl.Float64).max()
        self._rows = max(self._rows, last or 0)
        for letters in places.str.extract("([A-Za-z]+)").drop_nulls().unique():
            number = sum((ord(letter) - ord("A") + 1) * 26**i for i, letter in enumerate(letters[:8].upper()[::-1]))
            self._columns = max(self._columns, number)
        if (self._rows + self._unnumbered_rows) * (self._columns + self._unnumbered_columns) > limits.SHEET_CELLS:
            raise limits.exceeded("a sheet, from A1 to its last row and column,", limits.SHEET_CELLS, "cells")
