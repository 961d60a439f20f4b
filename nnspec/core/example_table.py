"""How a network keeps its examples: as objects, or in two arrays."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nnspec.core.arguments import all_floats, checked, plain_number
from nnspec.core.columns import Cell, Example, Input, Label
from nnspec.core.keys import same
from nnspec.program.arrays import Array


@dataclass(frozen=True, eq=False)
class ExampleTable(Sequence[Example]):
    """Examples kept in two arrays, since a million objects would be slow to make.

    NaN is a missing input, and a row of NaN stands for no outputs.
    """

    inputs: Array
    outputs: Array
    categories: Mapping[int, tuple[Label, ...]] = field(default_factory=dict)
    """By position, the labels of the inputs that have some. `inputs` holds a label's position among them."""

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return tuple(ExampleTable(self.inputs[index], self.outputs[index], self.categories))
        return self._example(self.inputs[index].tolist(), self.outputs[index].tolist())

    def __iter__(self) -> Iterator[Example]:
        return map(self._example, self.inputs.tolist(), self.outputs.tolist())

    def __eq__(self, other: object) -> bool:
        if isinstance(other, ExampleTable) and self.categories == other.categories:
            pairs = (self.inputs, other.inputs), (self.outputs, other.outputs)
            return all(np.array_equal(mine, theirs, equal_nan=True) for mine, theirs in pairs)
        return isinstance(other, tuple | ExampleTable) and len(self) == len(other) and tuple(self) == tuple(other)

    def __add__(self, other: Iterable[Example]) -> tuple[Example, ...]:
        return (*self, *other)

    def __radd__(self, other: Iterable[Example]) -> tuple[Example, ...]:
        return (*other, *self)

    def __repr__(self) -> str:
        return repr(tuple(self))

    def _example(self, numbers: list[float], outputs: list[float]) -> Example:
        cells: list[Cell] = [None if math.isnan(number) else number for number in numbers]
        for position, labels in self.categories.items():
            if cells[position] is not None:
                cells[position] = labels[int(numbers[position])]
        return Example(tuple(cells), tuple(outputs) if outputs and not math.isnan(outputs[0]) else None)


def plain_examples(examples: Any, inputs: Sequence[Input], outputs: int, from_python: bool) -> Sequence[Example]:
    if isinstance(examples, ExampleTable) and _fits(examples, inputs, outputs):
        return examples
    numeric = not any(column.categories for column in inputs)

    def plain_cell(column: Input, value: Any) -> Any:
        """Python's True is the number 1. In a file, a boolean where a number belongs is left for the rules."""
        cell = column.plain_cell(value)
        return float(cell) if from_python and isinstance(cell, bool) and not column.categories else cell

    def plain(example: Any) -> Example:
        given, expected = (example.input, example.output) if isinstance(example, Example) else example
        if isinstance(given, str | Mapping):
            raise TypeError
        cells = tuple(given)
        if len(cells) == len(inputs) and not (numeric and all_floats(cells)):
            cells = tuple(map(plain_cell, inputs, cells))
        return Example(cells, None if expected is None else tuple(map(plain_number, expected)))

    wanted = "an Example, or a list of inputs and a list of outputs"
    return tuple(checked(item, "an example", wanted, plain) for item in checked(examples, "`examples`", "a list", list))


def _fits(table: ExampleTable, inputs: Sequence[Input], outputs: int) -> bool:
    """Whether the rules have nothing to say of any example, so that none need be looked at alone."""
    if not len(table) or (table.inputs.shape[1], table.outputs.shape[1]) != (len(inputs), outputs):
        return False
    if np.isinf(table.inputs).any() or np.isinf(table.outputs).any():
        return False
    has_gaps = np.asarray(np.isnan(table.inputs).any(axis=0))
    return not any(
        not same(column.categories, table.categories.get(position, ()))
        or (gaps and column.missing is None)
        or (column.transform and column.outside_transform(cells).any())
        for position, (column, gaps, cells) in enumerate(zip(inputs, has_gaps, table.inputs.T, strict=True))
    )
