"""Telling a table's header from the titles above it and the data below it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from nnspec.core.rows.cells import is_missing
from nnspec.core.rows.matching import BOOLEANS, Categories, fold
from nnspec.diagnostics import NnspecError, closest, count, error, quote
from nnspec.tables.read.numbers import is_number
from nnspec.tables.read.table import Request, no_rows

SAMPLE_ROWS = 1000
"""A header stands within this many rows of the top."""
_SAMPLE_CELLS = 200
# What a number becomes through a slip of the hand, or a program's word for "no value".
_MISTYPED = re.compile(r"^[\W_]*$|^[\W_]*[oil]?[\W_]*\d|\d[.,]\d|^\W?(n/?a|null|none|true|false)\W?$")
_FEW_LETTERS = re.compile(r"(?!.*[^\W\d]{3})[\W_]*[OoIl]?[\W_]*\d.*")
_SHEET_ERROR = re.compile(r"#(N/[A-Z]|NV\b|[¡¿]?[A-Z/0]+[!?])")
"""Such as #N/A or #DIV/0!, in several of Excel's languages."""


@dataclass(frozen=True)
class Row:
    """A row with something in it."""

    line: int
    cells: Sequence[str]

    @property
    def filled(self) -> list[str]:
        return list(islice(filter(str.strip, self.cells), _SAMPLE_CELLS))


class Judge:
    """Tells names, values and comments apart, by what a model takes."""

    def __init__(self, request: Request) -> None:
        self.names = [fold(column.name) for column in request.inputs]
        self.width = len(request.columns)
        self._name_set = {*self.names, *(fold(c.name) for c in request.targets if not is_number(c.name))}
        self._labels = list(dict.fromkeys(label for column in request.columns for label in column.categories))
        self._categories = Categories(self._labels)

    def named(self, cells: Sequence[str]) -> int:
        """How many inputs and targets the cells name."""
        return len(self._name_set.intersection(map(fold, cells)))

    def names_all(self, cells: Sequence[str]) -> bool:
        """Whether the cells name every input."""
        return len(cells) >= len(self.names) and set(map(fold, cells)).issuperset(self.names)

    def is_value(self, cell: str) -> bool:
        return is_number(cell) or fold(cell) in BOOLEANS or self._categories.position(cell) is not None

    def is_comment(self, row: Row) -> bool:
        first = row.cells[0].strip()
        if not first.startswith("#") or _SHEET_ERROR.match(first) or self.is_value(first):
            return False
        # A spreadsheet shows ##### for a number that is too wide for its column.
        others = row.filled[1:]
        return not (first.startswith("###") and others and all(map(self.is_value, others)))

    def holds_values(self, row: Row) -> bool:
        return any(map(self.is_value, row.filled))

    def may_be_data(self, row: Row) -> bool:
        """Whether some cell is a value, or every cell could be a mistyped one."""
        return self.holds_values(row) or all(map(self._may_be_mistyped, row.filled))

    def _may_be_mistyped(self, cell: str) -> bool:
        looks_so = _MISTYPED.search(fold(cell[:100])) or _SHEET_ERROR.match(cell)
        return bool(looks_so or is_missing(cell) or closest(cell, map(str, self._labels)))


def find_start(rows: Sequence[Row], judge: Judge, header: bool | None, notes: list[str]) -> tuple[Row, bool]:
    """The table's first row, and whether it is a header. `header` is what the user said, if anything."""
    if not rows:
        raise no_rows()
    if header is False:
        return rows[0], False
    start = next((index for index, row in enumerate(rows) if judge.names_all(row.cells)), None)
    if start is None:
        start, is_header = _start_without_names(rows, judge, header)
    else:
        is_header = True
        if not header:
            _refuse_data_above(rows[:start], rows[start], judge)
    note_titles(start, rows[start], notes)
    return rows[start], is_header


def note_titles(titles: int, first: Row, notes: list[str]) -> None:
    if titles:
        notes.append(f"skipped {count(titles, 'line')} of text above the table, which starts on line {first.line}")


def _refuse_data_above(titles: Sequence[Row], header: Row, judge: Judge) -> None:
    for row in titles:
        # A number or two among words, as in "Rows:,150" or "Report of 3.1.2024", make no row.
        likely = sum(judge.is_value(cell) or bool(_FEW_LETTERS.fullmatch(cell[:100])) for cell in row.filled)
        fits = len(row.filled) <= len(header.cells) + 1 and not row.filled[0].strip().endswith(":")
        if fits and 2 * likely >= min(len(judge.names), _SAMPLE_CELLS):
            raise _ambiguous(row, f"this may be data, but it stands above the header on line {header.line}", "skip it")


def _start_without_names(rows: Sequence[Row], judge: Judge, header: bool | None) -> tuple[int, bool]:
    data = next((index for index, row in enumerate(rows) if judge.holds_values(row)), len(rows))
    if partial := [(judge.named(row.cells), -index) for index, row in enumerate(rows[:data]) if judge.named(row.cells)]:
        return -max(partial)[1], True  # Matching the columns will say which inputs it lacks.
    start = 0
    if data < len(rows) and len(rows[data].filled) > 1:
        while len(rows[start].filled) == 1 and not judge.may_be_data(rows[start]):
            start += 1
        if start and len(rows[start - 1].cells) == len(rows[start].cells) and judge.may_be_data(rows[start]):
            start -= 1  # As wide as the data right below it, this is a header with empty cells.
    first = rows[start]
    if header or not judge.may_be_data(first) or (judge.named(first.cells) and not _all_values(first, judge)):
        return start, True
    if not judge.holds_values(first):
        if len(first.cells) == 1 < len(judge.names):
            return start, False  # The count of columns is the better message.
        raise _ambiguous(first, f"{quote(first.filled[0])} may be a column's name or a mistyped value")
    numbered = first.cells[1:] if len(first.cells) > 1 and not first.cells[0] else first.cells
    counts_up = all(cell.strip() == str(number) for number, cell in enumerate(numbered))
    if counts_up and (len(first.cells) >= 3 or _has_fractions(rows[start + 1 :])):  # 0,1 is an everyday row.
        raise _ambiguous(first, "this row may be data, or the column numbers that pandas writes as a header")
    return start, False


def _all_values(row: Row, judge: Judge) -> bool:
    return all(map(judge.is_value, row.filled))


def _has_fractions(rows: Sequence[Row]) -> bool:
    return any(is_number(cell) and not cell.strip("+- ").isdigit() for row in rows for cell in row.filled)


def _ambiguous(row: Row, message: str, action: str = "read it as the header") -> NnspecError:
    help = f"add --header to {action}, or --no-header to read it as data"
    return error("ambiguous-table", message, help, line=row.line)
