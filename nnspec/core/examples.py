"""Checking and recording a network's examples."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nnspec.core.columns import Cell, Example
from nnspec.core.example_table import ExampleTable
from nnspec.core.network import Network
from nnspec.core.probes import example_cells
from nnspec.diagnostics import error
from nnspec.program.arrays import Array

_SMALL = 1e-4
_NOISE = 1e-12


@dataclass(frozen=True)
class Failure:
    """An output that misses its expected value. `example` and `output` are positions, counted from 0."""

    example: int
    output: int
    got: float
    want: float


def failures(net: Network) -> Iterator[Failure]:
    got, want = net.evaluator().run(example_cells(net)), expected_outputs(net)
    for example, output in np.argwhere(_misses(net, got, want)).tolist():
        yield Failure(example, output, float(got[example, output]), float(want[example, output]))


def failing(net: Network) -> NDArray[np.bool_]:
    """For each example, whether it fails."""
    return np.asarray(_misses(net, net.evaluator().run(example_cells(net)), expected_outputs(net)).any(axis=1))


def expected_outputs(net: Network) -> Array:
    """(examples, outputs), with NaN where an example has none."""
    if isinstance(net.examples, ExampleTable):
        return net.examples.outputs
    unknown = (np.nan,) * len(net.outputs)
    return np.array([example.output or unknown for example in net.examples]).reshape(-1, len(net.outputs))


def floors(net: Network, want: Array) -> Array:
    """For each output, the floor in: a value passes when |got - want| <= tolerance * max(floor, |want|).

    It is 1, unless all of an output's expected values are so small that any result would pass.
    """
    if net.classes:
        return np.ones(len(net.outputs))
    largest = np.fmax.reduce(np.abs(want), axis=0, initial=0.0)
    # Rounding leaves noise where large terms cancel, but not in a power of e.
    noise = [
        0.0 if output.transform or net.layers[-1].activation_of(i)[-1].function == "exp" else _NOISE * abs(output.scale)
        for i, output in enumerate(net.outputs)
    ]
    return np.where((largest < _SMALL) & (largest > noise), np.minimum(largest, _SMALL) / _SMALL, 1.0)


def record(net: Network) -> Network:
    """The network with today's outputs in place of those that are missing or out of tolerance."""
    cells = example_cells(net)
    got, want = net.evaluator().run(cells), expected_outputs(net)
    for row in np.flatnonzero(~np.isfinite(got).all(axis=1))[:1]:
        cause = net.why_not_finite(cells[row])
        raise error(cause.code, f"example {row + 1}: {cause.message}")
    want = np.where(np.isnan(want), got, want)
    while (missed := _misses(net, got, want)).any():  # New values can lower a floor, so that others miss.
        want = np.where(missed, got, want)
    if isinstance(net.examples, ExampleTable):
        return net.replace(examples=ExampleTable(cells, want, net.examples.categories))
    return net.replace(examples=[Example(e.input, row) for e, row in zip(net.examples, want.tolist(), strict=True)])


def extend(net: Network, rows: Iterable[tuple[Cell, ...]]) -> Network:
    """The network with an example, and today's outputs, for each row that it does not have yet."""
    known = {example.input for example in net.examples}
    new = [Example(row) for row in dict.fromkeys(rows) if row not in known]
    return net.replace(examples=[*net.examples, *record(net.replace(examples=new)).examples])


@np.errstate(all="ignore")
def _misses(net: Network, got: Array, want: Array) -> NDArray[np.bool_]:
    passes = np.abs(got - want) <= net.tolerance * np.maximum(floors(net, want), np.abs(want))
    return np.asarray(~(passes & np.isfinite(got)) & ~np.isnan(want))
