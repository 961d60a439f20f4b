"""Evaluation: checked cells in, outputs out.

Rows go through in blocks that fit the processor's cache. Inside a block each neuron is a contiguous row, and a last
row of ones lets one matrix product add the thresholds too. A single row takes the same steps on flat buffers.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import Context
from dataclasses import dataclass
from functools import partial
from math import ceil, isfinite
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nnspec.core import threads
from nnspec.core.arrays import Array, all_finite
from nnspec.core.columns import Input, Output
from nnspec.core.layer import Layer
from nnspec.core.scaling import InputScaling, OutputScaling
from nnspec.diagnostics import error, quote

Step = Callable[[Array], object]
_BLOCK_VALUES = (
    260_000  # With smaller blocks, numpy's calls get so short that threads queue for the interpreter's lock.
)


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
            self._matrices = [np.column_stack([a.weights, a.thresholds]).astype(dtype, copy=False) for a in layers]
        self._steps = [_activation_steps(layer) for layer in layers]
        self._widest = max(layer.size for layer in layers)
        self._most_rows = max(16, _BLOCK_VALUES // max(self._widest, layers[0].inputs // 8))
        # Taking a workspace off a list, and putting it back, are atomic. So no two threads ever share one.
        self._for_rows: list[_Workspace] = []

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
            space = self._workspace()
        result: tuple[Array, bool] = space.quietly(self._run_row, cells, space)
        self._for_rows.append(space)
        return result

    def trace(self, cells: Array) -> tuple[Array, list[LayerTrace]]:
        """The outputs, and what each layer computed on the way."""
        space = self._workspace(*cells.shape[:-1])
        seen: list[Array] = []

        def note(u: Array) -> None:
            seen.append(u.copy().T)

        space.stages = [
            (product, before, after, [note, *steps, note]) for product, before, after, steps in space.stages
        ]
        outputs = space.quietly(self._forward, cells.T, space).T.copy()
        layers = zip(self._layers, seen[::2], seen[1::2], strict=True)
        return outputs, [LayerTrace(layer.name, layer.names, sums, values) for layer, sums, values in layers]

    def _run_row(self, cells: Array, space: _Workspace) -> tuple[Array, bool]:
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
                    space = self._workspace(len(block), borrowed=True)
                finite.append(space.quietly(self._run_block, block, outputs[start : start + size], space))

        if workers > 1:
            threads.run_on_cores(work, workers)
        else:
            work()
        return outputs, all(finite)

    def _run_block(self, cells: Array, outputs: Array, space: _Workspace) -> bool:
        results = self._forward(cells.T, space)
        _transpose(results, outputs)
        flat = cells.ravel("K")
        return isfinite(flat.dot(flat) + np.vdot(results, results))

    def _forward(self, cells: Array, space: _Workspace) -> Array:
        inputs = self._scale_inputs(cells) if self._scale_inputs else cells
        if space.first is not None:
            space.first[...] = inputs
        for product, before, values, steps in space.stages:
            product(inputs if before is None else before, values)
            for step in steps:
                step(values)
        return self._scale_outputs(values) if self._scale_outputs else values

    def _workspace(self, *rows: int, borrowed: bool = False) -> _Workspace:
        """Layers take turns in two areas. Each area ends in its row of ones, and a layer lies right before that."""
        inputs, area = self._layers[0].inputs, self._widest + 1
        in_place = bool(rows) and 2 * inputs > self._layers[0].size  # Adding thresholds costs less than a copy.
        shape = (2 * area + (0 if in_place else inputs + 1), *rows)
        memory = threads.scratch("layers", shape, self._dtype) if borrowed else np.empty(shape, self._dtype)
        memory[[area - 1, 2 * area - 1, -1] if rows else ...] = 1
        areas = [memory[:area], memory[area : 2 * area]]
        before = None if in_place else memory[2 * area :]
        space = _Workspace(memory, None if before is None else before[:-1], [], _quiet_context().run)
        for index, (matrix, steps) in enumerate(zip(self._matrices, self._steps, strict=True)):
            after = areas[index % 2][-len(matrix) - 1 :]
            product = partial(_with_thresholds if before is None else np.matmul, matrix) if rows else matrix.dot
            space.stages.append((product, before, after[:-1], steps))
            before = after
        return space


@dataclass(slots=True)
class _Workspace:
    memory: Array
    first: Array | None
    """Where the inputs go, unless the first layer reads them where they are."""
    stages: list[tuple[Callable[[Array, Array], object], Array | None, Array, list[Step]]]
    """For each layer: its matrix product, the values before it with their row of ones, its values, its activation."""
    quietly: Callable[..., Any]


def _quiet_context() -> Context:
    """numpy keeps its warning settings in the context. Entering a prepared one is far cheaper than `np.errstate`."""
    context = Context()
    context.run(np.seterr, all="ignore")
    return context


def _block_rows(rows: int, most: int, workers: int) -> int:
    """Equal shares, as an odd multiple of 8. At a power of two, the neurons would compete for the same cache lines."""
    blocks = workers * ceil(rows / (most * workers)) or 1
    return (ceil(rows / blocks) + 7) // 16 * 16 + 8


def _with_thresholds(matrix: Array, inputs: Array, sums: Array) -> None:
    np.matmul(matrix[:, :-1], inputs.astype(matrix.dtype, copy=False), sums)
    sums += matrix[:, -1:]


def _transpose(columns: Array, rows: Array) -> None:
    """numpy copies along the target's rows, which is slow when they are short."""
    if len(columns) > 8:
        rows[...] = columns.T
    else:
        for index, column in enumerate(columns):
            rows[:, index] = column


def _activation_steps(layer: Layer) -> list[Step]:
    groups = [
        (np.array(neurons), [step for activation in chain for step in activation.steps(layer.inputs)])
        for chain, neurons in layer.activation_groups().items()
    ]
    return groups[0][1] if len(groups) == 1 else [partial(_on_neurons, *group) for group in groups]


def _on_neurons(neurons: NDArray[np.intp], steps: list[Step], sums: Array) -> None:
    values = sums[neurons]
    for step in steps:
        step(values)
    sums[neurons] = values
