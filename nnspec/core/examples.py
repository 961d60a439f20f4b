"""Checking and recording a network's examples."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from nnspec.core.columns import Cell, Example
from nnspec.core.network import Network
from nnspec.core.probes import example_cells
from nnspec.diagnostics import error, quote


@dataclass(frozen=True)
class Failure:
    """An output that misses its expected value. `example` and `output` are positions, counted from 0."""

    example: int
    output: int
    got: float
    want: float


def failures(net: Network) -> Iterator[Failure]:
    for index, (example, results) in enumerate(zip(net.examples, _results(net), strict=True)):
        for position, (got, want) in enumerate(zip(results, example.output or (), strict=False)):
            if not _passes(got, want, net.tolerance):
                yield Failure(index, position, got, want)


def record(net: Network) -> Network:
    """The network with today's outputs in place of those that are missing or out of tolerance."""
    examples = []
    for number, (example, results) in enumerate(zip(net.examples, _results(net), strict=True), 1):
        for column, got in zip(net.outputs, results, strict=True):
            if not math.isfinite(got):
                raise error("non-finite-output", f"example {number}: the output {quote(column.name)} is {got}")
        pairs = zip(results, example.output or results, strict=True)
        outputs = tuple(want if _passes(got, want, net.tolerance) else got for got, want in pairs)
        examples.append(Example(example.input, outputs))
    return net.replace(examples=examples)


def extend(net: Network, rows: Iterable[tuple[Cell, ...]]) -> Network:
    """The network with an example, and today's outputs, for each row that it does not have yet."""
    known = {example.input for example in net.examples}
    new = [Example(row) for row in dict.fromkeys(rows) if row not in known]
    return net.replace(examples=[*net.examples, *record(net.replace(examples=new)).examples])


def _results(net: Network) -> list[list[float]]:
    results: list[list[float]] = net.evaluator().run(example_cells(net)).tolist()
    return results


def _passes(got: float, want: float, tolerance: float) -> bool:
    return abs(got - want) <= tolerance * max(1.0, abs(want))
