"""Building a `Network` from a file's data, which may have had faulty parts removed."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from nnspec.core import keys
from nnspec.core.columns import Cell, Example, Input, Output
from nnspec.core.example_table import ExampleTable
from nnspec.core.layer import Layer
from nnspec.core.network import Network
from nnspec.document.parse.scalars import json_values
from nnspec.document.parse.tree import ExampleRun, NeuronRun, entries_and_runs
from nnspec.program.arrays import Array


def to_layer(entry: dict[str, Any], width: int) -> Layer:
    """A layer of `width` weights a neuron. In a faulty file, NaN stands for the rows that do not fit."""
    neurons = entry.get("neurons") or [{}]
    names: list[str] = []
    overrides = {}
    rows, thresholds = [], []
    for index, neuron in entries_and_runs(neurons):
        if isinstance(neuron, NeuronRun):
            names += neuron.names
            rows.append(neuron.weights)
            thresholds.append(neuron.thresholds)
        else:
            names.append(neuron.get("name", ""))
            rows.append(np.asarray(neuron.get("weights", ()), np.float64)[None])
            thresholds.append(np.array([neuron.get("threshold", 0.0)], np.float64))
            if "activation" in neuron:
                overrides[index] = neuron["activation"]
    if any(block.shape[1] != width for block in rows):
        if len(neurons) * width > 2 * sum(block.size for block in rows) + 10_000:
            width = 0  # Too little stands behind the declared size to allocate from it.
        rows = [block if block.shape[1] == width else np.full((len(block), width), np.nan) for block in rows]
    weights = _joined(rows).reshape(len(neurons), width)
    others: dict[str, Any] = {"activation": "identity"} | {
        key: value for key, value in entry.items() if key != "neurons"
    }
    return Layer(weights, _joined(thresholds), names=names, overrides=overrides, **others)


def to_network(data: dict[str, Any], layers: Sequence[Layer]) -> Network:
    """The network, with its rules not yet run."""
    inputs = [Input(**column) for column in data["inputs"]] if "inputs" in data else None
    examples = [entry for _, entry in entries_and_runs(data.get("examples", []))]
    table = _example_table(examples, inputs or (), layers[-1].size) if examples else None
    return Network(
        layers,
        inputs=inputs,
        outputs=[Output(**column) for column in data.get("outputs", ())],
        examples=table or list(chain.from_iterable(map(_examples, examples))),
        properties=data.get("properties", ()),
        check=False,
        **{key.name: json_values(data[key.name]) for key in keys.settings("model") if key.name in data},
    )


def _joined(blocks: list[Array]) -> Array:
    """An array over bytes, which a layer can keep without another copy."""
    return blocks[0] if len(blocks) == 1 else np.frombuffer(b"".join([block.data for block in blocks]))


def _example_table(entries: list[Any], columns: Sequence[Input], width: int) -> ExampleTable | None:
    """The examples as arrays, unless one has the wrong size or a cell that must be looked at alone."""
    categories = {position: column.categories for position, column in enumerate(columns) if column.categories}
    inputs, outputs = [], []
    expected: Any
    for entry in entries:
        if isinstance(entry, ExampleRun):
            rows, expected = entry.inputs, entry.outputs
        else:
            rows, expected = [entry.get("input", ())], [entry["output"]] if "output" in entry else None
        if (cells := _cells(rows, columns if categories else ())) is None:
            return None
        inputs.append(cells)
        outputs.append(np.full((len(rows), width), np.nan) if expected is None else np.asarray(expected, np.float64))
        if inputs[-1].shape[1] != inputs[0].shape[1] or outputs[-1].shape[1] != width:
            return None
    return ExampleTable(np.concatenate(inputs), np.concatenate(outputs), categories)


def _cells(rows: Any, columns: Sequence[Input]) -> Array | None:
    """Rows of equal length as numbers, with the labels of these columns as their positions, if all are listed."""
    if columns:
        if len(rows[0]) != len(columns):
            return None
        by_column = zip(*(rows if isinstance(rows, list) else rows.tolist()), strict=True)
        rows = list(zip(*map(_positions, columns, by_column), strict=True))
    if isinstance(rows, list) and not set(map(type, chain.from_iterable(rows))).isdisjoint((str, bool)):
        return None
    return np.asarray(rows, np.float64)


def _positions(column: Input, cells: Sequence[Cell]) -> Sequence[Cell]:
    """A label that is not listed stays as text."""
    if not column.categories:
        return cells
    typed = list(zip(map(type, cells), cells, strict=True))  # Python takes True for 1.
    found: dict[tuple[type, Cell], Cell] = {}
    for kind, cell in set(typed):
        position = column.position(column.plain_cell(cell))
        found[kind, cell] = str(cell) if position is None and cell is not None else position
    return list(map(found.__getitem__, typed))


def _examples(entry: ExampleRun | dict[str, Any]) -> Iterator[Example]:
    if isinstance(entry, dict):
        yield Example(entry.get("input", ()), entry.get("output"))
        return
    inputs = entry.inputs if isinstance(entry.inputs, list) else entry.inputs.tolist()
    outputs = [[math.nan]] * len(entry) if entry.outputs is None else entry.outputs.tolist()
    for cells, expected in zip(inputs, outputs, strict=True):
        yield Example(tuple(cells), None if math.isnan(expected[0]) else tuple(expected))
