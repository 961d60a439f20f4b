"""The table of operations, and the program that is made of them.

Each operation gives a vector of values for each row, from the vectors of earlier ones. A consumer of programs is a
`{kind: handler}` table, and a kind that its table lacks is refused by name.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from nnspec.diagnostics import KeyPath, error, pointer
from nnspec.program.arrays import Array
from nnspec.program.functions import Function
from nnspec.program.primitives import Math, Value

Handler = TypeVar("Handler")
Symbol = Literal["+", "-", "*", "/"]
OPERATORS: Mapping[Symbol, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}


@dataclass(frozen=True, eq=False)
class Operation:
    sources: tuple[int, ...]
    """The positions in the program of the operations that it reads."""
    width: int
    """How many values it gives for a row."""
    path: KeyPath
    """The place in the model that it came from."""


@dataclass(frozen=True, eq=False)
class Cells(Operation):
    """The first operation of every program: a raw number, a category's position or NaN for each input column."""


@dataclass(frozen=True, eq=False)
class Fill(Operation):
    """NaN becomes the column's number here, which is NaN itself where a cell may not be missing."""

    fills: Array


@dataclass(frozen=True, eq=False)
class Clip(Operation):
    """min(max(x, low), high). An open end is infinite, and NaN stays NaN."""

    lows: Array
    highs: Array


@dataclass(frozen=True, eq=False)
class Arithmetic(Operation):
    """x + c, x - c, x * c or x / c, with a constant for each value. Scaling, sharpness and `mean` come to this."""

    symbol: Symbol
    constants: Array


@dataclass(frozen=True, eq=False)
class OneHot(Operation):
    """A column with n categories becomes n values, 1 at the cell's position and else 0. Any other stays as it is."""

    categories: tuple[int, ...]
    """How many each column has."""

    @cached_property
    def origins(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """For each value: its column, and the category that it stands for, or -1."""
        columns = np.repeat(np.arange(len(self.categories)), np.maximum(self.categories, 1))
        return columns, np.concatenate([np.arange(n) if n else [-1] for n in self.categories])


@dataclass(frozen=True, eq=False)
class Dense(Operation):
    """weights @ x + thresholds, with a row of weights for each value."""

    weights: Array
    thresholds: Array


@dataclass(frozen=True, eq=False)
class OneToOne(Operation):
    """Value i is the sum of weights[i, k] times value i of source k, plus thresholds[i]."""

    weights: Array
    thresholds: Array


@dataclass(frozen=True, eq=False)
class Apply(Operation):
    """An entry of the table of functions, on each value or on all at once."""

    function: Function
    parameters: Mapping[str, Any]

    def formula(self, m: Math, u: Value) -> Value:
        return self.function.formula(m, u, **self.parameters)


@dataclass(frozen=True, eq=False)
class Gather(Operation):
    """The values at these positions, none of them twice."""

    positions: NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Concatenate(Operation):
    """The sources' values, one after the other."""

    widths: tuple[int, ...]
    """Those of the sources."""


@dataclass(frozen=True, eq=False)
class Program:
    """Operations in the order that they run. The first is the cells, and the last gives the raw outputs."""

    operations: tuple[Operation, ...]
    input_neurons: int
    """The operation that gives the input neurons. It and those before it prepare the columns."""
    sums: tuple[int, ...]
    """For each layer, the operation that gives its sums."""
    values: tuple[int, ...]
    """For each layer, the operation that gives its values. Those after the last layer's scale the outputs."""

    @cached_property
    def in_order(self) -> bool:
        """Whether a function jumps, so that rounding can decide a tie. Sums must then be taken in the order of the
        weights, with the threshold last, and every product and addition be rounded on its own.
        """
        return any(isinstance(op, Apply) and op.function.jumps(**op.parameters) for op in self.operations)

    @cached_property
    def last_reads(self) -> tuple[tuple[int, ...], ...]:
        """For each operation, the sources that no later one reads."""
        last = {source: index for index, op in enumerate(self.operations) for source in op.sources}
        return tuple(
            tuple(source for source in op.sources if last[source] == index) for index, op in enumerate(self.operations)
        )

    def run(
        self, table: Mapping[type, Callable[..., Value]], consumer: Any, cells: Value, keep: bool = False
    ) -> list[Value]:
        """The value of each operation after the cells, as `table[kind](consumer, operation, *its sources' values)`.

        Unless `keep`, a value becomes None once nothing more reads it, so that only the last is sure to be there.
        """
        values = [cells]
        for op, finished in zip(self.operations[1:], self.last_reads[1:], strict=True):
            values.append(handler(table, op)(consumer, op, *[values[source] for source in op.sources]))
            for source in () if keep else finished:
                values[source] = None
        return values


def handler(table: Mapping[type, Handler], op: Operation) -> Handler:
    if type(op) not in table:
        raise error("unsupported", f"this cannot handle the operation {type(op).__name__}, from {pointer(op.path)}")
    return table[type(op)]
