"""What a cell means: the one place that decides it, for tables, for Python's rows and for the command line.

*Cells* are what the evaluator reads: a float array, (columns,) or (rows, columns), of raw, unscaled values. A
category is the position of its label, and NaN is a missing value, which only an input with `missing` may hold.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from nnspec.core.columns import Input
from nnspec.core.rows.matching import BOOLEANS, Categories, fold
from nnspec.diagnostics import Diagnostic, listing, quote
from nnspec.program.arrays import Array

Mask = NDArray[np.bool_]
_MISSING_WORDS = frozenset({"", "nan", "na", "n/a", "#n/a", "<na>", "null", "\\n"})


class CellRules:
    """Reads and checks the cells of a model's inputs, and after them those of any targets that hold right answers."""

    def __init__(self, inputs: Sequence[Input], targets: Sequence[Input] = ()) -> None:
        self.columns = columns = (*inputs, *targets)
        self.categories = {i: Categories(column.categories) for i, column in enumerate(columns) if column.categories}
        self._inputs = len(inputs)
        self._required = np.array([column.missing is None for column in columns])
        self.transformed = [index for index, column in enumerate(columns) if column.transform]

    def role(self, index: int) -> str:
        return "input" if index < self._inputs else "target"

    def read(self, index: int, value: object) -> float | None:
        """One column's cell for a value, or None if it is no value. The caller parses numbers written as text."""
        if isinstance(value, bytes):  # As ARFF and HDF5 readers give labels.
            value = value.decode(errors="replace")
        categories = self.categories.get(index)
        if categories and value is not None and (position := categories.position(value)) is not None:
            return position
        if is_missing(value):
            return math.nan
        if not categories:
            return _number(value)
        could_be_label = isinstance(value, str | Real | Decimal | np.bool_)
        return self.columns[index].position(self.columns[index].unknown) if could_be_label else None

    def is_unlisted(self, index: int, value: object) -> bool:
        """Whether `unknown` stands in for a value."""
        has_stand_in = self.columns[index].unknown is not None
        return has_stand_in and not is_missing(value) and self.categories[index].position(value) is None

    def unlisted_in(self, rows: Sequence[Sequence[object]]) -> dict[int, Mask]:
        return {index: np.array([self.is_unlisted(index, row[index]) for row in rows]) for index in self.categories}

    def wrong(self, cells: Array) -> Mask:
        """Which cells of these rows their columns cannot take."""
        wrong = ~np.isfinite(cells)
        if wrong.any():
            wrong &= np.isinf(cells) | self._required
        for index in self.transformed:
            wrong[:, index] |= self.columns[index].outside_transform(cells[:, index])
        return wrong

    def fault(self, index: int, value: object) -> Diagnostic:
        """Why a column cannot take a value. The caller says where it stands."""
        column, is_input = self.columns[index], index < self._inputs
        if is_missing(value):
            written = f" ({quote(value)})" if isinstance(value, str) and value.strip() else ""
            help = "fill it in, or give the input a `missing` value" if is_input else "fill it in, or remove the row"
            return Diagnostic("missing-value", f"the value is missing{written}", help)
        if column.categories:
            owner, kind = ("input's", "categories") if is_input else ("model's", "classes")
            known = f"the {kind} are {listing(column.categories)}"
            return Diagnostic("unknown-category", f"{quote(value)} is not one of the {owner} {kind}", known)
        if column.transform and isinstance(value, float) and math.isfinite(value):
            message = f"{value} is outside the transform {column.transform}, which takes {column.transform.takes}"
            return Diagnostic("bad-value", message, "correct the value, or give the input a `clip`")
        kind = "a finite number" if isinstance(value, Real) else "a number"
        return Diagnostic("bad-value", f"{quote(value)} is not {kind}")


def is_missing(value: object) -> bool:
    if isinstance(value, str):
        # Python writes None. In any other letter case it is more likely a label.
        return fold(value) in _MISSING_WORDS or value.strip() == "None"
    is_marker = type(value).__name__ in ("NAType", "NaTType", "MaskedConstant")
    return value is None or is_marker or (isinstance(value, Real) and value != value)


def _number(value: object) -> float | None:
    if isinstance(value, str):
        return BOOLEANS.get(fold(value))
    if not isinstance(value, Real | Decimal | np.bool_) or isinstance(value, np.timedelta64):
        return None
    try:
        return float(value)
    except (OverflowError, ValueError):
        return None
