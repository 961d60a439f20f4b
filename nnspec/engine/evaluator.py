"""Evaluation: cells in, outputs out. Many rows go through in blocks, on every core."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnspec.engine import threads
from nnspec.engine.reference import Reference
from nnspec.program.arrays import Array, all_finite
from nnspec.program.buffers import assign_buffers
from nnspec.program.operations import Program

_BLOCK_VALUES = 2**17


@dataclass(frozen=True, eq=False)
class LayerTrace:
    """What a layer computed: (neurons,) for one row, else (rows, neurons). The sums include the thresholds."""

    name: str
    neurons: tuple[str, ...]
    sums: Array
    values: Array


class Evaluator:
    def __init__(
        self, program: Program, names: Sequence[tuple[str, tuple[str, ...]]], dtype: type[np.floating[Any]]
    ) -> None:
        """`names` has each layer's name, and those of its neurons."""
        self._program, self._names, self._dtype = program, names, dtype
        self._reference = Reference(program, dtype)
        self._block_rows = max(16, _BLOCK_VALUES // assign_buffers(program).size)

    def run(self, cells: Array) -> Array:
        """Outputs for one row of cells, or for many. A result may be infinite or NaN."""
        return self.run_and_screen(cells)[0]

    def run_and_screen(self, cells: Array) -> tuple[Array, bool]:
        """The outputs, and whether they and the cells are surely all finite."""
        rows = np.atleast_2d(cells)
        outputs = np.empty((len(rows), self._program.operations[-1].width), self._dtype)

        @np.errstate(all="ignore")
        def work(blocks: Iterator[slice]) -> bool:
            finite = True
            for block in blocks:
                outputs[block] = self._reference.run(rows[block])[-1]
                finite &= all_finite(rows[block]) and all_finite(outputs[block])
            return finite

        finite = threads.share_out(work, len(rows), self._block_rows)
        return outputs if cells.ndim == 2 else outputs[0], finite

    @np.errstate(all="ignore")
    def trace(self, cells: Array) -> tuple[Array, list[LayerTrace]]:
        """The outputs, and what each layer computed on the way."""
        values = self._reference.run(cells, keep=True)
        layers = zip(self._names, self._program.sums, self._program.values, strict=True)
        return values[-1].copy(), [LayerTrace(*names, values[z].copy(), values[y]) for names, z, y in layers]

    @np.errstate(all="ignore")
    def input_neurons(self, cells: Array) -> Array:
        return self._reference.run(cells, keep=True)[self._program.input_neurons]
