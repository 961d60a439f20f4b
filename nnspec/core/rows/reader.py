"""Turning the rows that callers pass into cells.

*Cells* are what the evaluator reads: a float array, (columns,) or (rows, columns), of raw, unscaled values. A
category is the position of its label, and NaN is a missing value, which only an input with `missing` may hold.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence, Sized
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nnspec.core.columns import Cell, Input
from nnspec.core.rows.matching import Categories, match_columns
from nnspec.diagnostics import Diagnostic, NnspecError, count, error, listing, quote
from nnspec.program.arrays import Array, all_finite

_FLOAT64 = np.dtype(np.float64)
_PLAIN = frozenset({float, int, str, list, tuple, np.ndarray, np.float64, np.float32})
"""Types that have neither names nor a mask, which numpy would drop without a word."""


def cell_fault(column: Input, value: object) -> Diagnostic:
    """Why a cell that an input cannot take is wrong. The caller says where it stands."""
    if _is_missing(value):
        return Diagnostic("missing-value", "the value is missing", "fill it in, or give the input a `missing` value")
    if column.categories:
        known = f"the categories are {listing(column.categories)}"
        return Diagnostic("unknown-category", f"{quote(value)} is not one of the input's categories", known)
    kind = "a finite number" if isinstance(value, Real) else "a number"
    return Diagnostic("bad-value", f"{quote(value)} is not {kind}")


class RowReader:
    def __init__(self, inputs: Sequence[Input]) -> None:
        self._inputs = inputs
        self._categories = {i: Categories(column.categories) for i, column in enumerate(inputs) if column.categories}
        self._optional = np.array([column.missing is not None for column in inputs])
        self._plain_row = None if self._categories else (len(inputs),)

    def read(self, x: Any) -> Array:
        """Checked cells for a row or rows: lists, arrays, or anything with named columns."""
        cells = self.unchecked(x)
        if not all_finite(cells):
            self.check(cells)
        return cells

    def unchecked(self, x: Any) -> Array:
        """Cells that may still be infinite, or missing where they must not be."""
        if type(x) is np.ndarray:
            if x.shape == self._plain_row and x.dtype is _FLOAT64:
                return x
            table = x
        elif type(x) not in _PLAIN and (columns := self._named_columns(x)) is not None:
            return self._from_columns(columns)
        else:
            table = self._as_array(x)
        if table.dtype is not _FLOAT64 and table.dtype.names:
            return self._from_columns(self._pick(table, table.dtype.names))
        if not 0 < table.ndim < 3 or table.shape[-1] != len(self._inputs):
            raise self._wrong_size(table.shape)
        if self._categories or (table.dtype is not _FLOAT64 and table.dtype.kind not in "fiub"):
            return self._from_columns([table[..., i] for i in range(len(self._inputs))])
        return table if table.dtype in (_FLOAT64, np.float32) else table.astype(np.float64)

    def check(self, cells: Array) -> None:
        rows = np.atleast_2d(cells)
        bad = np.isinf(rows) | (np.isnan(rows) & ~self._optional)
        if bad.any():
            row, index = divmod(int(bad.argmax()), len(self._inputs))
            raise self._refusal(row, index, float(rows[row, index]))

    def raw_row(self, cells: Array) -> tuple[Cell, ...]:
        """One row of cells as a caller or an example would give it."""
        return tuple(
            None if math.isnan(cell) else column.categories[int(cell)] if column.categories else cell
            for column, cell in zip(self._inputs, cells.tolist(), strict=True)
        )

    def _as_array(self, x: Any) -> NDArray[Any]:
        if isinstance(x, list | tuple) and not _PLAIN.issuperset(map(type, x)):
            x = [self._named_columns(row) or _unmasked(row) for row in x]
        try:
            table = np.asarray(x if type(x) is list else _unmasked(x))
        except ValueError:
            for number, row in enumerate(x, 1):
                if isinstance(row, Sized) and len(row) != len(self._inputs):
                    raise self._wrong_size((len(row),), f"row {number}") from None
            raise error("input-size", "this is neither one flat row nor a table of rows") from None
        if table.dtype.kind == "O" and table.ndim == 1 and len(table) and isinstance(table[0], Mapping):
            return np.array([self._pick(row, list(row)) for row in table], dtype=object)
        # numpy turns numbers beside text into text, and large integer labels beside floats into floats.
        return np.array(x, dtype=object) if table.dtype.kind in "US" or self._categories else table

    def _named_columns(self, x: Any) -> list[Any] | None:
        """The inputs' columns from a mapping, a data frame, an Arrow table, a structured array or a labelled row."""
        kind: Any = getattr(x, "dtype", None)
        if isinstance(kind, np.dtype) and kind.names:
            return self._pick(x, kind.names)
        if isinstance(x, tuple) and hasattr(x, "_asdict"):
            x = x._asdict()
        elif type(kind).__name__ == "Struct":  # A polars series of rows.
            x = x.struct.unnest()
        header = list(x.keys() if hasattr(x, "keys") else getattr(x, "column_names", getattr(x, "columns", ())))
        unnamed = header == list(range(len(header))) and not isinstance(x, Mapping)
        return None if unnamed else self._pick(x, header)

    def _pick(self, x: Any, header: Sequence[Any]) -> list[Any]:
        return [x[header[position]] for position in match_columns(self._inputs, [str(name) for name in header])]

    def _from_columns(self, columns: Sequence[Any]) -> Array:
        arrays = [np.asarray(_unmasked(c), dtype=object if isinstance(c, list | tuple) else None) for c in columns]
        if len({array.shape for array in arrays}) > 1 or arrays[0].ndim > 1:
            raise error("input-size", "the columns must be flat and equally long")
        cells = np.empty((len(arrays), *arrays[0].shape))
        for index, array in enumerate(arrays):
            if index not in self._categories and array.dtype.kind in "fiub":
                cells[index] = array
            else:
                # `tolist` would turn a time in nanoseconds into an integer.
                values = list(array.ravel()) if array.dtype.kind in "mM" else array.ravel().tolist()
                cells[index] = np.reshape(self._convert(index, values), array.shape)
        return cells.T

    def _convert(self, index: int, values: list[Any]) -> list[float]:
        categories = self._categories.get(index)
        known: dict[str, float] = {}
        cells = []
        for row, value in enumerate(values):
            cell = known.get(value) if type(value) is str else None
            if cell is None and (cell := _cell(value, categories)) is None:
                raise self._refusal(row, index, value)
            if type(value) is str:
                known[value] = cell
            cells.append(cell)
        return cells

    def _refusal(self, row: int, index: int, value: object) -> NnspecError:
        fault = cell_fault(self._inputs[index], value)
        return error(fault.code, f"row {row + 1}, input {quote(self._inputs[index].name)}: {fault.message}", fault.help)

    def _wrong_size(self, shape: tuple[int, ...], subject: str = "a row") -> NnspecError:
        takes = f"the network takes {count(len(self._inputs), 'input')}"
        if len(shape) in (1, 2):
            return error("input-size", f"{takes}, but {subject} has {count(shape[-1], 'value')}")
        return error("input-size", f"{takes} as one row or as a table of rows, but this has the shape {shape}")


def _unmasked(x: Any) -> Any:
    """With None for each masked value."""
    if type(x) in _PLAIN or not isinstance(x, np.ma.MaskedArray):
        return x
    values = x.data.astype(str if x.dtype.kind in "mM" else x.dtype).astype(object)
    values[np.ma.getmaskarray(x)] = None
    return values[()]


def _cell(value: object, categories: Categories | None) -> float | None:
    if categories and value is not None and (position := categories.position(value)) is not None:
        return position
    if _is_missing(value):
        return math.nan
    if categories or not isinstance(value, Real | Decimal | np.bool_) or isinstance(value, np.timedelta64):
        return None
    try:
        return float(value)
    except (OverflowError, ValueError):
        return None


def _is_missing(value: object) -> bool:
    if isinstance(value, str):
        return not value.strip()
    is_marker = type(value).__name__ in ("NAType", "MaskedConstant")
    return value is None or is_marker or (isinstance(value, Real) and value != value)
