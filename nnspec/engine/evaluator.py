"""Evaluation: cells in, outputs out. numpy does small jobs, and the program is compiled once that pays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from nnspec.engine import threads
from nnspec.engine.costs import estimate
from nnspec.engine.reference import Reference
from nnspec.program.arrays import Array, all_finite
from nnspec.program.operations import Program

if TYPE_CHECKING:
    from nnspec.engine.compiled.kernel import Kernel, Layout

_FLOAT64, _FLOAT32 = np.dtype(np.float64), np.dtype(np.float32)
_FEW_ROWS = 10
"""Up to here, one row at a time is quicker than a block that is mostly empty."""
_PATIENCE = 1 / 8
"""Calls that have cost this share of compiling are taken as a sign that many more will come."""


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
        self._costs = estimate(program)
        self._spent = {1: 0.0, 2: 0.0}
        """Estimated seconds in numpy, on single rows and on batches."""
        self._kernels: dict[tuple[Layout, np.dtype[Any]], Kernel | None] = {}
        self._run_row: Callable[[Array], tuple[Array, bool]] = self._row_with_numpy

    def run(self, cells: Array) -> Array:
        """Outputs for one row of cells, or for many. A result may be infinite or NaN."""
        return self.run_and_screen(cells)[0]

    def run_and_screen(self, cells: Array) -> tuple[Array, bool]:
        """The outputs, and whether they and the cells are surely all finite, but for cells that may be missing."""
        if cells.ndim == 1:
            return self._run_row(cells)
        if not self._repays_compiling(cells):
            return self._run_rows(cells, None)
        return self._run_rows(cells, "one row" if len(cells) <= _FEW_ROWS else _layout(cells))

    def for_table(self, rows: float) -> Callable[[Array], Array]:
        """`run`, for the blocks of a table of about this many rows.

        One engine takes all blocks, so that the last digits do not depend on the order in which threads get to them.
        """
        compiled = self._costs.numpy(rows) > self._costs.compiling
        return lambda cells: self._run_rows(cells, _layout(cells) if compiled else None)[0]

    @np.errstate(all="ignore")
    def trace(self, cells: Array) -> tuple[Array, list[LayerTrace]]:
        """The outputs, and what each layer computed on the way."""
        values = self._reference.run(cells, keep=True)
        layers = zip(self._names, self._program.sums, self._program.values, strict=True)
        return values[-1].copy(), [LayerTrace(*names, values[z].copy(), values[y]) for names, z, y in layers]

    @np.errstate(all="ignore")
    def input_neurons(self, cells: Array) -> Array:
        return self._reference.run(cells, keep=True)[self._program.input_neurons]

    def _repays_compiling(self, cells: Array) -> bool:
        limit = self._costs.compiling
        if self._spent[cells.ndim] > limit * _PATIENCE:
            return True
        cost = self._costs.numpy(len(cells) if cells.ndim == 2 else 1)
        self._spent[cells.ndim] += cost
        return cost > limit

    @np.errstate(all="ignore")
    def _row_with_numpy(self, cells: Array) -> tuple[Array, bool]:
        if self._repays_compiling(cells) and (kernel := self._kernel("one row", _FLOAT64)):
            self._run_row = kernel.run_row
        outputs = self._reference.run(cells)[-1].astype(self._dtype, copy=False)
        return outputs, all_finite(cells) and all_finite(outputs)

    def _run_rows(self, cells: Array, layout: Layout | None) -> tuple[Array, bool]:
        """Without a layout to compile for, with numpy."""
        rows = len(cells)
        outputs = np.empty((rows, self._program.operations[-1].width), self._dtype)
        if layout and (kernel := self._kernel(layout, cells.dtype if cells.dtype == _FLOAT32 else _FLOAT64)):
            if rows < self._costs.rows_for_threads:
                return outputs, kernel.run_rows(cells, outputs)
            size = self._costs.compiled_block(rows, kernel.variant.rows)
            return outputs, threads.share_out(
                lambda block: kernel.run_rows(cells[block], outputs[block]), rows, size, False
            )

        @np.errstate(all="ignore")
        def with_numpy(block: slice) -> bool:
            outputs[block] = self._reference.run(cells[block])[-1]
            return all_finite(cells[block]) and all_finite(outputs[block])

        return outputs, threads.share_out(with_numpy, rows, self._costs.numpy_block, True)

    def _kernel(self, layout: Layout, cells: np.dtype[Any]) -> Kernel | None:
        if (layout, cells) not in self._kernels:
            from nnspec.engine.compiled import host, kernel

            processor = host.this_processor()
            variant = processor and kernel.Variant(layout, cells, np.dtype(self._dtype), processor)
            self._kernels[layout, cells] = kernel.Kernel(self._program, variant) if variant else None
        return self._kernels[layout, cells]


def _layout(cells: Array) -> Layout:
    return "by column" if cells.strides[0] < cells.strides[1] else "by row"
