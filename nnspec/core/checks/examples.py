"""The rules for examples. There may be millions, so they are screened a column at a time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from nnspec.core.checks.values import is_finite, outside_transform, unfit
from nnspec.core.columns import Cell, Input
from nnspec.core.definition import Definition
from nnspec.core.example_table import ExampleTable
from nnspec.core.rows.cells import is_missing
from nnspec.diagnostics import Fault, KeyPath, count


def faults(net: Definition) -> Iterator[Fault]:
    if not net.examples or isinstance(net.examples, ExampleTable):  # A network keeps only a table that has no faults.
        return
    inputs = {index: example.input for index, example in enumerate(net.examples)}
    outputs = {index: example.output for index, example in enumerate(net.examples) if example.output is not None}
    last = len(net.layers) - 1
    yield from _rows(inputs, "input", len(net.inputs), (("inputs",), ("layers", 0, "neurons")))
    yield from _rows(outputs, "output", net.layers[last].size, (("layers", last, "neurons"),))
    whole = {index: row for index, row in inputs.items() if len(row) == len(net.inputs)}
    for position, cells in enumerate(zip(*whole.values(), strict=True)):
        column = net.inputs[position]
        if _takes_all(column, cells):
            continue
        basis = (("inputs",), ("inputs", position, "categories"), ("inputs", position, "clip"))
        for index, value in zip(whole, cells, strict=True):
            if found := _refusal(column, value):
                reason, advice = found
                path = ("examples", index, "input", position)
                yield Fault("example-value", path, f"example {index + 1}: {reason}", advice, relies_on=basis)


def _rows(rows: Mapping[int, tuple[Cell, ...]], key: str, size: int, basis: tuple[KeyPath, ...]) -> Iterator[Fault]:
    """The examples' inputs, or their outputs, have the right size and are finite."""
    for index, row in rows.items():
        if len(row) != size:
            message = f"example {index + 1} has {count(len(row), key + ' value')}, but the model has {count(size, key)}"
            yield Fault("example-size", ("examples", index, key), message, relies_on=basis)
    if not is_finite(tuple([cell for row in rows.values() for cell in row if isinstance(cell, float)])):
        for index, row in rows.items():
            if not is_finite(row):
                yield Fault("not-finite", ("examples", index, key), f"the {key} of example {index + 1} must be finite")


def _takes_all(column: Input, cells: tuple[Cell, ...]) -> bool:
    others = {(type(cell), cell) for cell in cells if type(cell) is not float}  # Python takes True for 1.
    if any(_refusal(column, cell) for _, cell in others):
        return False
    if not column.transform:
        return True
    return not column.outside_transform(np.array([cell for cell in cells if type(cell) is float])).any()


def _refusal(column: Input, value: Cell) -> tuple[str, str] | None:
    """Why an example cannot hold a value, and what to do."""
    if column.categories and column.unknown is not None and not is_missing(value):
        return None
    if reason := outside_transform(column, value):
        return reason, "give a raw value that the transform takes"
    return unfit(column, value)
