"""All of a network's input and output scaling at once. Arrays hold a column in each row: (columns,) or (columns, n)."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nnspec.core.columns import NO_CLIP, Input, Output
from nnspec.program.arrays import Array


class InputScaling:
    """Cells to input neurons: missing values, clipping, scaling and categories, in that order."""

    def __init__(self, inputs: Sequence[Input]) -> None:
        self._fills = np.array([c.missing_cell for c in inputs]) if any(c.missing is not None for c in inputs) else None
        self._bounds = np.array([c.bounds for c in inputs]).T if any(c.clip != NO_CLIP for c in inputs) else None
        self._lines = np.array([(c.offset, c.scale) for c in inputs]).T if any(c.is_scaled for c in inputs) else None
        self._curves = [(index, column) for index, column in enumerate(inputs) if column.points]
        self._neurons = None
        if any(column.categories for column in inputs):
            # For each input neuron: its column, and the category it stands for, or -1.
            pairs = [(i, k if c.categories else -1) for i, c in enumerate(inputs) for k in range(c.width)]
            self._neurons = np.array(pairs).T
        self.is_plain = all(part is None for part in (self._fills, self._bounds, self._lines, self._neurons))

    def apply(self, cells: Array) -> Array:
        x = np.array(cells, np.float64, order="C")
        rows = x.T  # A view against which per-column settings broadcast.
        if self._fills is not None:
            np.copyto(rows, self._fills, where=np.isnan(rows))
        if self._bounds is not None:
            np.minimum(np.maximum(rows, self._bounds[0], out=rows), self._bounds[1], out=rows)
        if self._lines is not None:
            rows -= self._lines[0]
            rows /= self._lines[1]
        for index, column in self._curves:
            x[index] = column.to_scaled(x[index])
        if self._neurons is None:
            return x
        columns, categories = self._neurons
        spread = x[columns].T
        return np.where(categories < 0, spread, spread == categories).T


class OutputScaling:
    """The last layer's values to raw outputs."""

    def __init__(self, outputs: Sequence[Output]) -> None:
        self._offsets, self._scales = np.array([(column.offset, column.scale) for column in outputs]).T
        self._curves = [(index, column) for index, column in enumerate(outputs) if column.points]
        self.is_plain = not any(column.is_scaled for column in outputs)

    def apply(self, values: Array) -> Array:
        raw: Array = (values.T * self._scales + self._offsets).T.astype(values.dtype, copy=False)
        for index, column in self._curves:
            raw[index] = column.to_raw(values[index])
        return raw
