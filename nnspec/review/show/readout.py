"""What every neuron holds for one row of input, as the summary and the picture show it."""

from __future__ import annotations

from dataclasses import dataclass

from nnspec.core.columns import Cell
from nnspec.core.network import Network
from nnspec.core.rows.unusual import UnusualRows
from nnspec.engine.evaluator import LayerTrace
from nnspec.program.arrays import Array


@dataclass(frozen=True, eq=False)
class Readout:
    given: tuple[Cell, ...]
    """For each input neuron, the raw cell of its column."""
    inputs: Array
    """The input neurons' values, after `missing`, clipping, scaling and categories."""
    layers: list[LayerTrace]
    outputs: Array
    """After scaling."""
    winner: int | None
    """The position of the row's class in `classes`."""
    notes: list[str]


def read_out(net: Network, row: list[Cell]) -> Readout:
    cells = net.reader.read(row)
    outputs = net(row)
    inputs = net.evaluator().input_neurons(cells)
    raw = zip(net.inputs, net.reader.raw_row(cells), strict=True)
    given = tuple(cell for column, cell in raw for _ in range(column.width))
    winner = int(net.class_indices(outputs)) if net.classes else None
    unusual = UnusualRows(net.reader.rules)
    unusual.add(cells[None], net.reader.rules.unlisted_in([row]), "row", [1])
    return Readout(given, inputs, net.trace(row), outputs, winner, unusual.notes())
