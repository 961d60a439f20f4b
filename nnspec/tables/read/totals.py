"""Recognising the row of sums that a spreadsheet puts under a table."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

import numpy as np

from nnspec.core.columns import Input
from nnspec.program.arrays import Array

_LABEL = re.compile(
    r"\W*((grand\s*|sub-?|overall )?(totals?|sums?)|totaal|totale|totalt|totaux|(gesamt)?summe|gesamt(ergebnis)?"
    r"|suma|soma|summa|razem|итого?|всего|合計|合计|总计)(\W.*)?",
    re.IGNORECASE,
)
_ROUNDING = 0.005
"""A sheet adds its numbers up before it rounds them for display."""


class Totals:
    def __init__(self, columns: Sequence[Input]) -> None:
        self._numeric = np.array([not column.categories for column in columns])
        self._sums = np.zeros(len(columns))

    def ends_in_total(self, cells: Array, last_row: Callable[[], Sequence[str]]) -> bool:
        """Add a block up. True if its last row is labelled as a total, and most of its numbers are the sums above."""
        if not len(cells):
            return False
        with np.errstate(all="ignore"):
            sums = cells[:-1].sum(axis=0)
            self._sums += sums if np.isfinite(sums).all() else cells[:-1].sum(axis=0, where=np.isfinite(cells[:-1]))
            filled = np.isfinite(cells[-1]) & self._numeric
            telling = filled & ((cells[-1] != 0) | (self._sums != 0))  # In a column of zeros, any row is the sum.
            matches = np.isclose(cells[-1], self._sums, _ROUNDING, 1e-9)[telling]
            self._sums[filled] += cells[-1, filled]
        return bool(matches.any()) and matches.mean() >= 0.5 and any(map(_LABEL.fullmatch, last_row()))
