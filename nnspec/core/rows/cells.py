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

_MISSING_WORDS = frozenset({"", "nan", "na", "n/a", "#n/a", "<na>", "null", "\\n"})


class CellRules:
    """Reads and checks the cells of a model's inputs."""

    def __init__(self, inputs: Sequence[Input]) -> None:
        self.inputs = inputs
        self.categories = {i: Categories(column.categories) for i, column in enumerate(inputs) if column.categories}
        self._required = np.array([column.missing is None for column in inputs])

    def read(self, index: int, value: object) -> float | None:
        """One input's cell for a value, or None if it is no value. The caller parses numbers written as text."""
        categories = self.categories.get(index)
        if categories and value is not None and (position := categories.position(value)) is not None:
            return position
        if is_missing(value):
            return math.nan
        return None if categories else _number(value)

    def wrong(self, cells: Array) -> NDArray[np.bool_]:
        """Which cells their inputs cannot take."""
        return np.isinf(cells) | (np.isnan(cells) & self._required)

    def fault(self, index: int, value: object) -> Diagnostic:
        """Why an input cannot take a value. The caller says where it stands."""
        column = self.inputs[index]
        if is_missing(value):
            written = f" ({quote(value)})" if isinstance(value, str) and value.strip() else ""
            help = "fill it in, or give the input a `missing` value"
            return Diagnostic("missing-value", f"the value is missing{written}", help)
        if column.categories:
            known = f"the categories are {listing(column.categories)}"
            return Diagnostic("unknown-category", f"{quote(value)} is not one of the input's categories", known)
        kind = "a finite number" if isinstance(value, Real) else "a number"
        return Diagnostic("bad-value", f"{quote(value)} is not {kind}")


def is_missing(value: object) -> bool:
    if isinstance(value, str):
        # Python writes None. In any other letter case it is more likely a label.
        return fold(value) in _MISSING_WORDS or value.strip() == "None"
    is_marker = type(value).__name__ in ("NAType", "MaskedConstant")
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
