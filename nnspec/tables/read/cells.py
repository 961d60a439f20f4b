"""From a batch's columns to checked cells: the one place that decides what a cell means, in any format."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nnspec.core.columns import Input
from nnspec.core.rows.matching import Categories, fold
from nnspec.core.rows.reader import cell_fault
from nnspec.diagnostics import Diagnostic, quote
from nnspec.program.arrays import Array
from nnspec.tables.read.numbers import advice, parse_numbers
from nnspec.tables.read.table import Batch

_UNREADABLE = math.inf
"""Stands in for a cell that is no value, because no input takes an infinite one either."""


@dataclass(frozen=True)
class Checked:
    cells: Array
    """A bad row holds zeros."""
    bad: NDArray[np.bool_] | None = None
    first_fault: tuple[int, Diagnostic] | None = None


class CellReader:
    def __init__(self, inputs: Sequence[Input], names: Sequence[str], thousands: bool) -> None:
        """`names` are those of the table's columns, as messages show them."""
        self._inputs, self._names, self._thousands = inputs, names, thousands
        self._categories = [Categories(column.categories) if column.categories else None for column in inputs]
        self._required = np.array([column.missing is None for column in inputs])

    def read(self, batch: Batch) -> Checked:
        # A column at a time is also how the evaluator reads them.
        cells = np.empty((len(self._inputs), len(batch.places)))
        for row, column, categories in zip(cells, batch.inputs, self._categories, strict=True):
            values = _positions(column, categories, batch.decimal) if categories else self._numbers(column, batch)
            start = 0
            for chunk in values.get_chunks():
                row[start : start + len(chunk)] = chunk.to_numpy()
                start += len(chunk)
        cells = cells.T
        if not batch.faults and np.isfinite(cells).all():
            return Checked(cells)
        wrong = np.isinf(cells) | (np.isnan(cells) & self._required)
        bad = np.asarray(wrong.any(axis=1))
        bad[list(batch.faults)] = True
        if not bad.any():
            return Checked(cells)
        first = int(bad.argmax())
        index = int(wrong[first].argmax())
        fault = batch.faults.get(first) or self._fault(batch, first, index, np.isnan(cells[first, index]))
        cells[bad] = 0.0
        return Checked(cells, bad, (first, fault))

    def _numbers(self, column: pl.Series, batch: Batch) -> pl.Series:
        if column.dtype != pl.String:
            return column
        numbers = parse_numbers(column, batch.decimal, self._thousands)
        if numbers.null_count() == column.null_count():
            return numbers
        return numbers.set(numbers.is_null() & (column.str.strip_chars() != "").fill_null(False), _UNREADABLE)

    def _fault(self, batch: Batch, row: int, index: int, is_missing: bool) -> Diagnostic:
        value = (batch.as_written() if batch.as_written else batch.inputs)[index][row]
        column = self._inputs[index]
        fault = cell_fault(column, None if is_missing else value)
        if is_missing and value is not None and str(value).strip():
            fault = replace(fault, message=f"{fault.message} ({quote(value)})")
        elif fault.code == "bad-value" and isinstance(value, str):
            if parse_numbers(pl.Series([value]), batch.decimal, self._thousands).null_count():
                fault = replace(fault, help=advice(value, batch.decimal))
            else:
                fault = replace(fault, message=f"{quote(value)} is not a finite number")
        return replace(fault, message=f"column {self._names[index]}: {fault.message}")


def _positions(column: pl.Series, categories: Categories, decimal: str) -> pl.Series:
    text = column.cast(pl.String)
    spellings = text.drop_nulls().unique().to_list()
    positions = [_position(spelling, categories, decimal) for spelling in spellings]
    old, new = pl.Series(spellings, dtype=pl.String), pl.Series(positions, dtype=pl.Float64)
    return text.replace_strict(old, new, default=None, return_dtype=pl.Float64)


def _position(cell: str, categories: Categories, decimal: str) -> float:
    position = categories.position(cell)
    if position is None and decimal == ",":
        position = categories.position(cell.replace(",", "."))
    if position is None:
        return math.nan if fold(cell) in ("", "nan") else _UNREADABLE
    return float(position)
