"""Evaluation: cells in, outputs out. Many rows go through in blocks, on every core."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil, isfinite
from typing import Any

import numpy as np

from nnspec.core.columns import Input, Output
from nnspec.core.layer import Layer
from nnspec.core.scaling import InputScaling, OutputScaling
from nnspec.core.workspace import Workspace, activation_steps, sign_of
from nnspec.diagnostics import error, quote
from nnspec.engine import threads
from nnspec.program.arrays import Array, all_finite

# With smaller blocks, numpy's calls get so short that threads queue for the interpreter's lock.
_BLOCK_VALUES = 260_000


@dataclass(frozen=True, eq=False)
class LayerTrace:
    """What a layer computed: (neurons,) for one row, else (rows, neurons). The sums include the thresholds."""

    name: str
    neurons: tuple[str, ...]
    sums: Array
    values: Array


def require_finite(outputs: Array, columns: Sequence[Output]) -> Array:
    if not all_finite(outputs):
        row, index = divmod(int(np.isfinite(outputs).argmin()), len(columns))
        value = np.atleast_2d(outputs)[row, index]
        raise error("non-finite-output", f"row {row + 1}: the output {quote(columns[index].name)} is {value}")
    return outputs


class Evaluator:
    def __init__(
        self, inputs: Sequence[Input], layers: Sequence[Layer], outputs: Sequence[Output], dtype: type[np.floating[Any]]
    ) -> None:
        self._dtype = dtype
        self._layers = layers
        into, out_of = InputScaling(inputs), OutputScaling(outputs)
        self._scale_inputs = None if into.is_plain else into.apply
        self._scale_outputs = None if out_of.is_plain else out_of.apply
        with np.errstate(over="ignore"):
            matrices = [
                np.multiply(np.column_stack([a.weights, a.thresholds]), sign_of(a), dtype=dtype) for a in layers
            ]
        self._workspace = partial(Workspace, matrices, [activation_steps(layer) for layer in layers])
        widest = max(layers[0].inputs // 8, *(layer.size for layer in layers))  # Inputs are only read.
        self._most_rows = max(16, _BLOCK_VALUES // widest)
        # Taking a workspace off a list, and putting it back, are atomic. So no two threads ever share one.
        self._for_rows: list[Workspace] = []

    def run(self, cells: Array) -> Array:
        """Outputs for one row of cells, or for many. A result may be infinite or NaN."""
        return self.run_and_screen(cells)[0]

    def run_and_screen(self, cells: Array) -> tuple[Array, bool]:
        """The outputs, and whether they and the cells are surely all finite. That is cheap to see on the way."""
        if cells.ndim == 2:
            return self._run_blocks(cells)
        try:
            space = self._for_rows.pop()
        except IndexError:
            space = self._workspace(())
        result: tuple[Array, bool] = space.quietly(self._run_row, cells, space)
        self._for_rows.append(space)
        return result

    def trace(self, cells: Array) -> tuple[Array, list[LayerTrace]]:
        """The outputs, and what each layer computed on the way."""
        space = self._workspace(cells.shape[:-1])
        seen: list[Array] = []

        def note(u: Array) -> None:
            seen.append(u.copy().T)

        space.stages = [
            (product, before, after, [note, *steps, note]) for product, before, after, steps in space.stages
        ]
        outputs = space.quietly(self._forward, cells.T, space).T.copy()
        layers = zip(self._layers, seen[::2], seen[1::2], strict=True)
        return outputs, [
            LayerTrace(layer.name, layer.names, z if sign_of(layer) > 0 else 0.0 - z, y) for layer, z, y in layers
        ]

    def _run_row(self, cells: Array, space: Workspace) -> tuple[Array, bool]:
        outputs = self._forward(cells, space).copy()
        squares = space.memory.dot(space.memory)  # It holds the inputs and the outputs, unless they are scaled.
        if self._scale_inputs or self._scale_outputs:
            squares += cells.dot(cells) + outputs.dot(outputs)
        return outputs, isfinite(squares)

    def _run_blocks(self, cells: Array) -> tuple[Array, bool]:
        outputs = np.empty((len(cells), self._layers[-1].size), self._dtype)
        workers = min(threads.cores(), 4 * len(cells) // self._most_rows) or 1  # A quarter block repays a thread.
        size = _block_rows(len(cells), self._most_rows, workers)
        waiting = iter(range(0, len(cells), size))
        finite: list[bool] = []

        def work() -> None:
            space = None
            for start in waiting:
                block = cells[start : start + size]
                if space is None or len(block) < size:
                    space = self._workspace((len(block),), partial(threads.scratch, "layers"))
                finite.append(space.quietly(self._run_block, block, outputs[start : start + size], space))

        threads.run_on_cores(work, workers)
        return outputs, all(finite)

    def _run_block(self, cells: Array, outputs: Array, space: Workspace) -> bool:
        results = self._forward(cells.T, space)
        _transpose(results, outputs)
        flat = cells.ravel("K")
        return isfinite(flat.dot(flat) + np.vdot(results, results))

    def _forward(self, cells: Array, space: Workspace) -> Array:
        inputs = self._scale_inputs(cells) if self._scale_inputs else cells
        if space.first is not None:
            space.first[...] = inputs
        for product, before, values, steps in space.stages:
            product(inputs if before is None else before, values)
            for step in steps:
                step(values)
        return self._scale_outputs(values) if self._scale_outputs else values


def _block_rows(rows: int, most: int, workers: int) -> int:
    """Equal shares, as an odd multiple of 8. At a power of two, the neurons would compete for the same cache lines."""
    blocks = workers * ceil(rows / (most * workers)) or 1
    return (ceil(rows / blocks) + 7) // 16 * 16 + 8


def _transpose(columns: Array, rows: Array) -> None:
    """numpy copies along the target's rows, which is slow when they are short."""
    if len(columns) > 8:
        rows[...] = columns.T
    else:
        for index, column in enumerate(columns):
            rows[:, index] = column
