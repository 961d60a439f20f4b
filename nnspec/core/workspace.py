"""The memory and the ready-made calls that take one row, or one block of rows, through the layers.

Each neuron is a contiguous row of an array, and a last row of ones lets one matrix product add the thresholds too.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import Context
from functools import partial

import numpy as np
from numpy.typing import DTypeLike, NDArray

from nnspec.core.layer import Layer
from nnspec.program.arrays import Array

Step = Callable[[Array], object]
Allocator = Callable[[tuple[int, ...], DTypeLike], Array]


class Workspace:
    """For one thread at a time. `rows` is empty for a single row, whose arrays are flat."""

    __slots__ = ("first", "memory", "quietly", "stages")

    def __init__(
        self,
        matrices: Sequence[Array],
        activations: Sequence[list[Step]],
        rows: tuple[int, ...],
        allocate: Allocator = np.empty,
    ) -> None:
        # Layers take turns in two areas. Each area ends in its row of ones, and a layer lies right before that.
        area = max(map(len, matrices)) + 1
        neurons, columns = matrices[0].shape
        in_place = bool(rows) and 2 * (columns - 1) > neurons  # Adding the thresholds then costs less than a copy.
        self.memory = memory = allocate((2 * area + (0 if in_place else columns), *rows), matrices[0].dtype)
        memory[[area - 1, 2 * area - 1, -1] if rows else ...] = 1
        areas = [memory[:area], memory[area : 2 * area]]
        before = None if in_place else memory[2 * area :]
        self.first = None if before is None else before[:-1]
        """Where the inputs go, unless the first layer reads them where they are."""
        self.stages: list[tuple[Callable[[Array, Array], object], Array | None, Array, list[Step]]] = []
        """For each layer: its product, the values before it with their row of ones, its values, its activation."""
        for index, (matrix, steps) in enumerate(zip(matrices, activations, strict=True)):
            after = areas[index % 2][-len(matrix) - 1 :]
            product = partial(_with_thresholds if before is None else np.matmul, matrix) if rows else matrix.dot
            self.stages.append((product, before, after[:-1], steps))
            before = after
        # numpy keeps its warning settings in the context. Entering a prepared one is far cheaper than `np.errstate`.
        self.quietly = Context().run
        self.quietly(np.seterr, all="ignore")


def sign_of(layer: Layer) -> float:
    """Where the activation would begin by negating the sums, negated weights do that for nothing, and exactly."""
    return -1.0 if layer.activation[0].gain == -1 else 1.0


def activation_steps(layer: Layer) -> list[Step]:
    """The in-place operations that turn a layer's sums, times its sign, into its values."""
    groups = []
    for (first, *rest), neurons in layer.activation_groups().items():
        steps = first.steps(layer.inputs, sign_of(layer)) + [step for a in rest for step in a.steps(layer.inputs)]
        groups.append((np.array(neurons), steps))
    return groups[0][1] if len(groups) == 1 else [partial(_on_neurons, *group) for group in groups]


def _on_neurons(neurons: NDArray[np.intp], steps: list[Step], sums: Array) -> None:
    values = sums[neurons]
    for step in steps:
        step(values)
    sums[neurons] = values


def _with_thresholds(matrix: Array, inputs: Array, sums: Array) -> None:
    np.matmul(matrix[:, :-1], inputs.astype(matrix.dtype, copy=False), sums)
    sums += matrix[:, -1:]
