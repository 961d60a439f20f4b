"""Rough costs of running a program, from which the evaluator picks its engine and the size of its blocks.

They are counted from the program and never timed, so that the same calls give the same digits on a busy machine.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

from nnspec.program.buffers import assign_buffers
from nnspec.program.operations import Apply, Dense, OneToOne, Program

_NUMPY_BLOCK_VALUES = 2**16
_MOST_COMPILED_VALUES = 2**16
"""Held at once for a row. Past this, a block would take tens of megabytes and gain nothing over numpy."""
_WORTH_THREADS = 300e-6
_LONGEST_BLOCK = 1e-3
"""Short blocks share the work out evenly, and let Ctrl-C through."""


@dataclass(frozen=True)
class Costs:
    """Times are in seconds."""

    numpy_call: float
    numpy_row: float
    numpy_block: int
    compiling: float
    compiled_row: float

    def numpy(self, rows: float) -> float:
        return self.numpy_call + rows * self.numpy_row

    @cached_property
    def rows_for_threads(self) -> float:
        return _WORTH_THREADS / self.compiled_row

    def compiled_block(self, rows: int, multiple: int) -> int:
        """How many rows a thread takes at a time."""
        blocks = max(4, rows * self.compiled_row / _LONGEST_BLOCK)
        return math.ceil(rows / blocks / multiple) * multiple


def estimate(program: Program) -> Costs:
    operations, held = program.operations, assign_buffers(program).size
    layers = [op for op in operations if isinstance(op, Dense | OneToOne)]
    functions = [op for op in operations if isinstance(op, Apply)]
    weights = sum(op.weights.size for op in layers)
    values = sum(op.width for op in operations) + sum(3 * op.width for op in functions if not op.function.straight)
    calls = len(operations) + 2 * len(functions)
    if program.in_order:  # numpy then takes one weight of each neuron at a time.
        calls += sum(2 * op.weights.shape[1] for op in layers)
    routines = len({(op.function.name, repr(op.parameters)) for op in functions})
    compiling = 0.05 + 0.008 * routines + 3e-4 * sum(len(op.sources) for op in operations) + 1e-8 * weights
    return Costs(
        numpy_call=8e-6 + 1.5e-6 * calls + 2e-10 * weights,
        numpy_row=1.5e-9 * values + weights * (1e-9 if program.in_order else 5e-11),
        numpy_block=max(64 if held < _NUMPY_BLOCK_VALUES else 4, _NUMPY_BLOCK_VALUES // held),
        compiling=compiling if held <= _MOST_COMPILED_VALUES else math.inf,
        compiled_row=2e-10 * values + 2.5e-11 * weights,
    )
