"""From a batch's columns to cells, a column at a time. `core.rows.cells` says what each distinct spelling means."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
import polars as pl

from nnspec.core.rows.cells import CellRules, Mask
from nnspec.diagnostics import Diagnostic, quote
from nnspec.program.arrays import Array
from nnspec.tables.read.numbers import advice, parse_numbers, plain_numbers
from nnspec.tables.read.table import Batch

_UNREADABLE = math.inf
"""Stands in for a cell that is no value, because no input takes an infinite one either."""


class CellReader:
    def __init__(self, rules: CellRules, thousands: bool) -> None:
        self._rules, self._thousands = rules, thousands

    def read(self, batch: Batch) -> tuple[Array, dict[int, Mask]]:
        """Cells that have yet to be checked, and for each input with `unknown` the rows where that stands in."""
        columns, unlisted = {}, {}
        for index, column in enumerate(batch.columns):
            if index in self._rules.categories:
                column, unlisted[index] = self._labels(index, column.cast(pl.String), batch.decimal)
            elif column.dtype == pl.String:
                column = self._numbers(index, column, batch.decimal)
            columns[str(index)] = column
        return pl.DataFrame(columns).to_numpy(writable=True, order="fortran"), unlisted

    def fault(self, batch: Batch, row: int, index: int, cell: float) -> Diagnostic:
        """Why a cell is wrong, in the spelling of the file."""
        value = cell if math.isfinite(cell) else (batch.as_written() if batch.as_written else batch.columns)[index][row]
        fault = self._rules.fault(index, value)
        if fault.code != "bad-value" or not isinstance(value, str):
            return fault
        if parse_numbers(pl.Series([value]), batch.decimal, self._thousands).null_count():
            return replace(fault, help=advice(value, batch.decimal))
        return replace(fault, message=f"{quote(value)} is not a finite number")

    def _numbers(self, index: int, text: pl.Series, decimal: str) -> pl.Series:
        numbers = plain_numbers(text, decimal)
        if numbers.null_count() == text.null_count():
            return numbers
        rows = (numbers.is_null() & text.is_not_null()).arg_true()
        others = text.gather(rows)
        spellings = others.unique()
        cells = parse_numbers(spellings, decimal, self._thousands)
        words = cells.is_null().arg_true()
        cells.scatter(words, pl.Series([self._cell(index, word) for word in spellings[words]], dtype=pl.Float64))
        return numbers.scatter(rows, others.replace_strict(spellings, cells, return_dtype=pl.Float64))

    def _labels(self, index: int, text: pl.Series, decimal: str) -> tuple[pl.Series, Mask]:
        spellings = text.drop_nulls().unique()
        labels = [self._with_point(index, spelling, decimal) for spelling in spellings]
        cells = pl.Series([self._cell(index, label) for label in labels], dtype=pl.Float64)
        unlisted = spellings.filter(pl.Series([self._rules.is_unlisted(index, s) for s in labels], dtype=pl.Boolean))
        rows = text.is_in(unlisted.implode()).fill_null(False).to_numpy() if len(unlisted) else np.zeros(0, bool)
        return text.replace_strict(spellings, cells, default=None, return_dtype=pl.Float64), rows

    def _with_point(self, index: int, spelling: str, decimal: str) -> str:
        """In a table with decimal commas, 2,0 is the label 2, unless it is a label itself."""
        categories = self._rules.categories[index]
        return spelling.replace(",", ".") if decimal == "," and categories.position(spelling) is None else spelling

    def _cell(self, index: int, spelling: str) -> float:
        cell = self._rules.read(index, spelling)
        return _UNREADABLE if cell is None else float(cell)
