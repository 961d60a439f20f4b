"""Evaluation: checked cells in, outputs out.

Rows go through in blocks that fit the processor's cache. Inside a block each neuron is a contiguous row, and a last
row of ones lets one matrix product add the thresholds too. A single row takes the same steps on flat buffers.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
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
_BLOCK_VALUES = 2**16
_quietly = np.errstate(all="ignore")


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
        self._into = InputScaling(inputs)
        self._out_of = OutputScaling(outputs)
        with np.errstate(over="ignore"):
            self._matrices = [np.column_stack([a.weights, a.thresholds]).astype(dtype, copy=False) for a in layers]
        self._steps = [_activation_steps(layer) for layer in layers]
        self._sizes = [layers[0].inputs, *(layer.size for layer in layers)]
        self._block = max(16, min(2**14, _BLOCK_VALUES // max(self._sizes)))
        self._spare_rows: list[_Buffers] = []

    @_quietly
    def run(self, cells: Array) -> Array:
        """Outputs for one row of cells, or for many. A result may be infinite or NaN."""
        if cells.ndim == 2:
            return self._run_blocks(cells)
        try:  # Taking buffers off a list, and putting them back, is atomic: no two threads share them.
            buffers = self._spare_rows.pop()
        except IndexError:
            buffers = self._buffers()
        outputs = self._forward(cells, buffers).copy()
        self._spare_rows.append(buffers)
        return outputs

    @_quietly
    def trace(self, cells: Array) -> tuple[Array, list[LayerTrace]]:
        """The outputs, and what each layer computed on the way."""
        buffers = self._buffers(*cells.shape[:-1])
        sums: list[Array] = []
        buffers.stages = [
            (product, before, values, [lambda u: sums.append(u.copy()), *steps])
            for product, before, values, steps in buffers.stages
        ]
        outputs = self._forward(cells.T, buffers).T
        stages = zip(self._layers, sums, buffers.stages, strict=True)
        return outputs, [LayerTrace(layer.name, layer.names, z.T, stage[2].T) for layer, z, stage in stages]

    def _run_blocks(self, cells: Array) -> Array:
        outputs = np.empty((len(cells), self._sizes[-1]), self._dtype)
        starts = range(0, len(cells), self._block)
        waiting = iter(starts)

        @_quietly
        def work() -> None:
            buffers = None
            for start in waiting:
                block = cells[start : start + self._block]
                if buffers is None or len(block) < self._block:
                    buffers = self._buffers(len(block))
                outputs[start : start + self._block] = self._forward(block.T, buffers).T

        if len(starts) > 2:
            threads.run_on_cores(work, len(starts))
        else:
            work()
        return outputs

    def _forward(self, cells: Array, buffers: _Buffers) -> Array:
        buffers.first[...] = cells if self._into.is_plain else self._into.apply(cells)
        for product, before, values, steps in buffers.stages:
            product(before, values)
            for step in steps:
                step(values)
        return values if self._out_of.is_plain else self._out_of.apply(values)

    def _buffers(self, *rows: int) -> _Buffers:
        arrays = [np.ones((size + 1, *rows), self._dtype) for size in self._sizes]
        stages = zip(self._matrices, arrays, arrays[1:], self._steps, strict=False)
        return _Buffers(arrays[0][:-1], [(m.dot, before, after[:-1], steps) for m, before, after, steps in stages])


@dataclass(slots=True)
class _Buffers:
    first: Array
    stages: list[tuple[Callable[[Array, Array], object], Array, Array, list[Step]]]
    """For each layer: its matrix product, the values before it with their row of ones, its values, its activation."""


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
