"""Derivatives of a program's outputs with respect to its cells, by the chain rule from the outputs backwards."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from nnspec.engine.reference import NUMPY, Reference
from nnspec.program.arrays import Array
from nnspec.program.operations import (
    OPERATORS,
    Apply,
    Arithmetic,
    Clip,
    Concatenate,
    Dense,
    Fill,
    Gather,
    OneHot,
    OneToOne,
    Program,
    handler,
)

_BLOCK_VALUES = 2**18


@np.errstate(all="ignore")
def gradients(program: Program, cells: Array) -> Array:
    """(rows, outputs, inputs) for rows of cells. A category, a missing cell and a clipped one get 0."""
    engine, last = Reference(program), len(program.operations) - 1
    outputs, widths = program.operations[last].width, [op.width for op in program.operations]
    result = np.empty((len(cells), outputs, widths[0]))
    # Blocks of rows and of outputs bound the memory.
    some_outputs = min(outputs, _BLOCK_VALUES // max(widths) + 1)
    some_rows = _BLOCK_VALUES // max(sum(widths), some_outputs * max(widths)) + 1
    for row in range(0, len(cells), some_rows):
        block = cells[row : row + some_rows]
        values = [value[:, None] for value in engine.run(block, keep=True)]
        for output in range(0, outputs, some_outputs):
            chosen = np.eye(min(some_outputs, outputs - output), outputs, output)
            seeds = {last: np.broadcast_to(chosen, (len(block), *chosen.shape))}
            result[row : row + some_rows, output : output + some_outputs] = pull_back(program, values, seeds)
    return result


def pull_back(program: Program, values: Sequence[Array], seeds: Mapping[int, Array]) -> Array:
    """The gradient at the cells of the sum of seeds[i] * values[i]. `values` are those of every operation."""
    waiting = dict(seeds)
    for index in range(max(waiting), 0, -1):
        if index in waiting:
            op = program.operations[index]
            shares = handler(_HANDLERS, op)(op, waiting.pop(index), *[values[source] for source in op.sources])
            for source, share in zip(op.sources, shares, strict=True):
                waiting[source] = waiting[source] + share if source in waiting else share
    return waiting[0]


def _apply(op: Apply, gradient: Array, u: Array) -> list[Array]:
    if op.function.layer_wide:
        return [op.function.slope(NUMPY, u, gradient, **op.parameters)]
    slope = op.function.slope(NUMPY, u, **op.parameters)
    if np.isinf(slope).any():  # What has no effect stays without one, however steep the way to it.
        return [np.where(gradient == 0, 0.0, gradient * slope)]
    return [gradient * slope]


def _gather(op: Gather, gradient: Array, x: Array) -> list[Array]:
    share = np.zeros((*gradient.shape[:-1], x.shape[-1]))
    share[..., op.positions] = gradient
    return [share]


def _one_hot(op: OneHot, gradient: Array, x: Array) -> list[Array]:
    columns, categories = op.origins
    share = np.zeros((*gradient.shape[:-1], x.shape[-1]))
    share[..., columns[categories < 0]] = gradient[..., categories < 0]
    return [share]


# A handler takes the operation, the gradient of its values and its sources' values. It gives each source's gradient.
_HANDLERS: dict[type, Callable[..., Sequence[Array]]] = {
    Fill: lambda op, g, x: [np.where(np.isnan(x), 0.0, g)],
    Clip: lambda op, g, x: [np.where((x < op.lows) | (x > op.highs), 0.0, g)],
    Arithmetic: lambda op, g, x: [OPERATORS[op.symbol](g, op.constants) if op.symbol in "*/" else g],
    OneHot: _one_hot,
    Dense: lambda op, g, x: [(g.reshape(-1, op.width) @ op.weights).reshape(*g.shape[:-1], -1)],
    OneToOne: lambda op, g, *sources: [g * weights for weights in op.weights.T],
    Apply: _apply,
    Gather: _gather,
    Concatenate: lambda op, g, *sources: np.split(g, np.cumsum(op.widths[:-1]), axis=-1),
}
