"""Finding the categories of a whole column at once. What is not spelt exactly like a label is left to `cells`."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nnspec.core.columns import Label
from nnspec.program.arrays import Array

NOT_FOUND = -1


class ExactLabels:
    def __init__(self, labels: Sequence[Label]) -> None:
        self.positions: dict[object, float] = {label: float(position) for position, label in enumerate(labels)}
        self.are_numbers = all(isinstance(label, int) and abs(label) < 2**53 for label in labels)
        """Whether a float can stand for each of them."""
        self.count_up = self.are_numbers and list(labels) == list(range(len(labels)))
        # numpy's text drops a NUL at the end.
        are_text = all(isinstance(label, str) and not label.endswith("\0") for label in labels)
        self._kinds = "fiub" if self.are_numbers else "U" if are_text else ""
        table = np.array(labels if self._kinds else (), float if self.are_numbers else str)
        self._order = np.argsort(table)
        self._sorted = table[self._order]

    def find(self, values: NDArray[Any]) -> Array:
        """Each value's position, or NOT_FOUND."""
        if values.dtype.kind in self._kinds:
            at = np.searchsorted(self._sorted[:-1], values)
            return np.where(self._sorted[at] == values, self._order[at], float(NOT_FOUND))
        try:
            if values.dtype.kind in "OUT":
                return np.fromiter(map(self.positions.get, values.tolist(), repeat(NOT_FOUND)), float, len(values))
        except TypeError:  # Such as a list in place of a cell.
            pass
        return np.full(len(values), float(NOT_FOUND))


def distinct_texts(column: Any) -> tuple[list[Any], NDArray[Any]] | None:
    """For text in pandas, polars or Arrow: its distinct values, and which of them each row holds.

    Each library finds those far sooner than it could make a Python string of every cell.
    """
    library = type(column).__module__.partition(".")[0]
    if library == "pandas" and column.ndim == 1 and str(column.dtype).startswith(("str", "category")):
        rows, values = column.factorize(use_na_sentinel=False)
        return values.tolist(), rows
    if library == "polars" and str(getattr(column, "dtype", "")).startswith(("String", "Categorical", "Enum")):
        text = column.cast(str)
        values = text.unique()
        return values.to_list(), text.replace_strict(values, list(range(len(values))), return_dtype=int).to_numpy()
    if library == "pyarrow" and hasattr(column, "chunks") and str(column.type) in ("string", "large_string"):
        coded = column.combine_chunks().dictionary_encode("encode")
        return coded.dictionary.to_pylist(), coded.indices.to_numpy()
    return None
