"""What every neuron holds for one row of input, as the summary and the picture show it."""

from __future__ import annotations

import csv
from contextlib import suppress
from dataclasses import dataclass

from nnspec.core.columns import Cell, Input
from nnspec.core.network import Network
from nnspec.diagnostics import count, error, listing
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


def read_out(net: Network, row: list[Cell]) -> Readout:
    cells = net.reader.read(row)
    outputs = net(row)
    inputs = net.evaluator().input_neurons(cells)
    raw = zip(net.inputs, net.reader.raw_row(cells), strict=True)
    given = tuple(cell for column, cell in raw for _ in range(column.width))
    return Readout(given, inputs, net.trace(row), outputs, int(net.class_indices(outputs)) if net.classes else None)


def parse_row(net: Network, text: str) -> list[Cell]:
    """One line of CSV. What is no number stays text, for the network to match with a category or to refuse."""
    try:
        cells = next(csv.reader([text.strip()], skipinitialspace=True)) or [""]
    except csv.Error:
        raise error("bad-value", "this is not one line of values with commas between them") from None
    if len(cells) != len(net.inputs):
        raise error(
            "input-size",
            f"the network takes {count(len(net.inputs), 'input')}, but this has {count(len(cells), 'value')}",
            f"give {listing([column.name for column in net.inputs])}, with commas between values and decimal points",
        )
    return list(map(_cell, net.inputs, cells))


def _cell(column: Input, text: str) -> Cell:
    word = text.strip().casefold()
    if word in ("nan", "null") and word not in (str(label).strip().casefold() for label in column.categories):
        return None
    if not column.categories and "_" not in text:  # Python alone reads 1_0 as ten.
        with suppress(ValueError):
            return float(text)
    return text
