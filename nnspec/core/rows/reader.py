"""Turning the rows that Python callers pass into cells."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping, Sequence, Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nnspec.core.columns import Cell, Input
from nnspec.core.rows.cells import CellRules
from nnspec.core.rows.labels import NOT_FOUND, ExactLabels, distinct_texts
from nnspec.core.rows.matching import ColumnMatcher
from nnspec.diagnostics import NnspecError, count, error, quote
from nnspec.program.arrays import Array, all_finite

_FLOAT64 = np.dtype(np.float64)
_NUMBERS = frozenset({float, int, bool, np.float64, np.float32, np.int64})
_PLAIN = frozenset({float, int, str, list, tuple, np.ndarray, np.float64, np.float32})
"""Types that have neither names nor a mask, which numpy would drop without a word."""


class RowReader:
    def __init__(self, inputs: Sequence[Input], targets: Sequence[Input] = ()) -> None:
        self.rules = CellRules(inputs, targets)
        self._inputs = self.rules.columns
        self._labels = {index: ExactLabels(self._inputs[index].categories) for index in self.rules.categories}
        self._row_shape, self._names = (len(self._inputs),), [column.name for column in self._inputs]
        self._floats_will_do = all(labels.are_numbers for labels in self._labels.values())
        self._lookups = [(index, labels.positions) for index, labels in self._labels.items()]
        # Labels that count up from 0 are their own positions.
        count_up = all(labels.count_up for labels in self._labels.values())
        self._counts = np.array([[self._inputs[index].width] for index in self._labels]) if count_up else None

    def read(self, x: Any) -> Array:
        """Checked cells for a row or rows: lists, arrays, or anything with named columns."""
        cells = self.unchecked(x)
        if self.rules.transformed or not all_finite(cells):
            self.check(cells)
        return cells

    def unchecked(self, x: Any) -> Array:
        """Cells that may still be infinite, or missing where they must not be."""
        if type(x) is np.ndarray and x.shape == self._row_shape:
            if x.dtype is _FLOAT64 and not self._labels:
                return x
            if x.dtype.kind in "fiubOU" and (row := self._plain_row(x.tolist())) is not None:
                return row
        elif type(x) in (list, tuple, dict) and (row := self._plain_row(x)) is not None:
            return row
        return self._any_rows(x)

    def _plain_row(self, x: Any) -> Array | None:
        """The quick way for one row of plain numbers and exact labels. None for anything else."""
        try:
            if type(x) is dict:
                row = [x[name] for name in self._names]
            elif len(x) == len(self._names):
                row = list(x)
            else:
                return None
            for index, positions in self._lookups:
                row[index] = positions[row[index]]
            return np.array(row, _FLOAT64) if _NUMBERS.issuperset(map(type, row)) else None
        except (KeyError, TypeError, OverflowError):
            return None

    def _any_rows(self, x: Any) -> Array:
        table: NDArray[Any] = x
        if type(x) is not np.ndarray or x.dtype.kind in "OV":
            picker = _Picker(self._inputs)
            columns = None if type(x) in (list, tuple) else picker.columns(x)
            if columns is None:
                table = self._as_array(x, picker)
            for note in picker.notes():
                warnings.warn(note, stacklevel=4)
            if columns is not None:
                return self._from_columns(columns)
        if not 0 < table.ndim < 3 or table.shape[-1] != len(self._inputs):
            raise self._wrong_size(table.shape)
        if table.dtype.kind not in "fiub" or (self._labels and not self._holds_positions(table)):
            return self._from_columns([table[..., i] for i in range(len(self._inputs))])
        return table if table.dtype in (_FLOAT64, np.float32) else table.astype(np.float64)

    def _holds_positions(self, table: NDArray[Any]) -> bool:
        """Whether every category's cell is its position already, so that the table can be used as it is."""
        if self._counts is None:
            return False
        cells = np.atleast_2d(table).T[list(self._labels)]
        is_whole = cells.dtype.kind != "f" or (np.floor(cells) == cells).all()
        return bool(is_whole and cells.min(initial=0) >= 0 and (cells < self._counts).all())

    def check(self, cells: Array) -> None:
        rows = np.atleast_2d(cells)
        bad = self.rules.wrong(rows)
        if bad.any():
            row, index = divmod(int(bad.argmax()), len(self._inputs))
            raise self._refusal(row, index, float(rows[row, index]))

    def raw_row(self, cells: Array) -> tuple[Cell, ...]:
        """One row of cells as a caller or an example would give it."""
        return tuple(
            None if math.isnan(cell) else column.categories[int(cell)] if column.categories else cell
            for column, cell in zip(self._inputs, cells.tolist(), strict=True)
        )

    def _as_array(self, x: Any, picker: _Picker) -> NDArray[Any]:
        if isinstance(x, list | tuple) and not _PLAIN.issuperset(map(type, x)):
            x = [picker.columns(row) or _unmasked(row) for row in x]
        try:
            if type(x) is list and not self._floats_will_do and (table := np.array(x, dtype=object)).ndim == 2:
                return table
            table = np.asarray(x if type(x) is list else _unmasked(x))
        except ValueError:
            for number, row in enumerate(x, 1):
                if isinstance(row, Sized) and len(row) != len(self._inputs):
                    raise self._wrong_size((len(row),), f"row {number}") from None
            raise error("input-size", "this is neither one flat row nor a table of rows") from None
        if table.dtype.kind == "O" and table.ndim == 1 and len(table) and isinstance(table[0], Mapping):
            return np.array([picker.columns(row) for row in table], dtype=object)
        if columns := picker.columns(table):  # A structured array.
            return np.stack([column.astype(object) for column in columns], axis=-1)
        # numpy turns numbers beside text into text, and large integer labels beside floats into floats.
        return np.array(x, dtype=object) if table.dtype.kind in "US" or not self._floats_will_do else table

    def _from_columns(self, columns: Sequence[Any]) -> Array:
        converted = [self._column(index, column) for index, column in enumerate(columns)]
        if len({cells.shape for cells in converted}) > 1:
            raise error("input-size", "the columns must be flat and equally long")
        return np.array(converted, _FLOAT64).T

    def _column(self, index: int, column: Any) -> NDArray[Any]:
        if distinct := distinct_texts(column):
            values, rows = distinct
            read = [self.rules.read(index, value) for value in values]
            if None not in read:
                return np.array(read, _FLOAT64)[rows.astype(np.intp, copy=False)]
        array = np.asarray(_unmasked(column), dtype=object if isinstance(column, list | tuple) else None)
        if array.ndim > 1:
            raise error("input-size", "the columns must be flat and equally long")
        flat = np.atleast_1d(array)
        if index in self._labels:
            cells = self._labels[index].find(flat)
            others = np.flatnonzero(cells == NOT_FOUND)
        elif array.dtype.kind in "fiub":
            return array
        elif array.dtype.kind == "O" and set(map(type, flat)) == {float}:
            return array.astype(_FLOAT64)
        else:
            cells, others = np.empty(len(flat)), np.arange(len(flat))
        if len(others):
            cells[others] = self._one_by_one(index, flat[others], others)
        return cells.reshape(array.shape)

    def _one_by_one(self, index: int, array: NDArray[Any], rows: NDArray[np.intp]) -> list[float]:
        known: dict[str, float] = {}
        cells: list[float] = []
        # `tolist` would turn a time in nanoseconds into an integer.
        for value in array if array.dtype.kind in "mM" else array.tolist():
            cell = known.get(value) if type(value) is str else None
            if cell is None and (cell := self.rules.read(index, value)) is None:
                raise self._refusal(int(rows[len(cells)]), index, value)
            if type(value) is str:
                known[value] = cell
            cells.append(cell)
        return cells

    def _refusal(self, row: int, index: int, value: object) -> NnspecError:
        fault = self.rules.fault(index, value)
        place = f"row {row + 1}, {self.rules.role(index)} {quote(self._inputs[index].name)}"
        return error(fault.code, f"{place}: {fault.message}", fault.help)

    def _wrong_size(self, shape: tuple[int, ...], subject: str = "a row") -> NnspecError:
        takes = f"the network takes {count(len(self._inputs), self.rules.role(0))}"
        if len(shape) in (1, 2):
            return error("input-size", f"{takes}, but {subject} has {count(shape[-1], 'value')}")
        return error("input-size", f"{takes} as one row or as a table of rows, but this has the shape {shape}")


class _Picker:
    """Takes the inputs out of whatever has named columns, for the rows of one call."""

    def __init__(self, inputs: Sequence[Input]) -> None:
        self._inputs = inputs
        self._matcher: ColumnMatcher | None = None
        self._header: Sequence[Any] | None = None
        self._keys: list[Any] = []

    def columns(self, x: Any) -> list[Any] | None:
        """The inputs' columns from a mapping, a data frame, an Arrow table, a structured array or a labelled row."""
        if isinstance(x, tuple) and hasattr(x, "_asdict"):
            x = x._asdict()
        elif type(getattr(x, "dtype", None)).__name__ == "Struct":  # A polars series of rows.
            x = x.struct.unnest()
        header = column_names(x)
        return None if header is None else self._pick(x, header)

    def notes(self) -> list[str]:
        return self._matcher.take_notes() if self._matcher else []

    def _pick(self, x: Any, header: Sequence[Any]) -> list[Any]:
        if header != self._header:
            self._matcher = self._matcher or ColumnMatcher(self._inputs)
            self._header, self._keys = header, [header[at] for at in self._matcher.match(list(map(str, header)))]
        return [x[key] for key in self._keys]


def column_names(x: Any) -> list[Any] | None:
    """None for what has no names, or only pandas' 0, 1, 2."""
    kind: Any = getattr(x, "dtype", None)
    if isinstance(kind, np.dtype) and kind.names:
        return list(kind.names)
    names = list(x.keys() if hasattr(x, "keys") else getattr(x, "column_names", getattr(x, "columns", ())))
    return None if names == list(range(len(names))) and not isinstance(x, Mapping) else names


def _unmasked(x: Any) -> Any:
    """With None for each masked value."""
    if type(x) in _PLAIN or not isinstance(x, np.ma.MaskedArray):
        return x
    values = x.data.astype(str if x.dtype.kind in "mM" else x.dtype).astype(object)
    values[np.ma.getmaskarray(x)] = None
    return values[()]
