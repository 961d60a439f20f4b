"""The code for each kind of operation.

A block of rows goes through the whole program while it is in the cache. In the scratch space, each value is one vector
with a lane for each row of the block. A single row is a block of one, and there the costly operations fill their
vectors with neighbouring values instead.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nnspec.engine.compiled.ir import INDEX, Routine, Type, Value, select
from nnspec.engine.compiled.vector_math import VectorMath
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
)

DTYPES = {"double": np.float64, "float": np.float32}
CACHE_LINE = 64
_TILE = 6
"""How many neurons add up their sums at once. With the values that they read, they fill the registers."""


class Writer:
    """Collects routines and their constants, and calls each from `main`."""

    def __init__(self, main: Routine, constants: Value, rows: int, lanes: int, fused: bool) -> None:
        """A block has `rows` rows, which is 1 or `lanes`, the length of the longest vector."""
        self.rows, self.lanes = rows, lanes
        self.element = "double"
        self.routines: dict[str, str] = {}
        """Each one's name, by its text."""
        self.declarations: set[str] = set()
        self.tables: list[tuple[int, NDArray[Any]]] = []
        """The constants, with the byte at which each array starts."""
        self.table_bytes = 0
        self._main, self._constants, self._fused = main, constants, fused

    @property
    def real(self) -> Type:
        """One value, for all rows of the block."""
        return Type(self.element, self.rows)

    @contextmanager
    def routine(self, *arguments: Value | int) -> Iterator[tuple[Any, ...]]:
        """A new routine and its parameters. It is called once the block ends."""
        routine = Routine(self._fused)
        yield routine, *map(routine.parameter, arguments)
        self._main.call(self.routines.setdefault(routine.text(), f"routine{len(self.routines)}"), routine.arguments)
        self.declarations |= routine.declarations

    def table(self, numbers: NDArray[Any]) -> Value:
        """The address of constants. Reals are stored in the present precision, and others as 64-bit integers."""
        with np.errstate(over="ignore"):
            array = np.ascontiguousarray(numbers, DTYPES[self.element] if numbers.dtype.kind == "f" else np.int64)
        self.tables.append((self.table_bytes, array))
        self.table_bytes += -(-array.nbytes // CACHE_LINE) * CACHE_LINE
        return self._constants.at("i8", self.tables[-1][0])

    def value(self, start: Value, index: Any) -> Value:
        return start.at(self.element, index * self.rows).load(self.real)

    def number(self, start: Value, index: Any) -> Value:
        """One constant, for all rows."""
        return start.at(self.element, index).load(Type(self.element)).spread(self.rows)

    def each(
        self, y: Value, width: int, formula: Callable[..., Value], sources: Sequence[Value], *tables: NDArray[Any]
    ) -> None:
        """y[i] = formula(each source's value i, each table's number i)."""
        with self.routine(y, width, *sources, *map(self.table, tables)) as (routine, y, count, *starts):

            def body(i: Value) -> None:
                values = [self.value(start, i) for start in starts[: len(sources)]]
                numbers = [self.number(start, i) for start in starts[len(sources) :]]
                routine.store(y.at(self.element, i * self.rows), formula(*values, *numbers))

            routine.loop(count, body)

    def lanes_for(self, width: int) -> int:
        """The length of the vectors that take a row's values side by side."""
        return min(self.lanes, 1 << (width - 1).bit_length())


def _clip(w: Writer, op: Clip, y: Value, x: Value) -> None:
    w.each(y, op.width, lambda u, low, high: select(u < low, low, select(u > high, high, u)), [x], op.lows, op.highs)


def _one_to_one(w: Writer, op: OneToOne, y: Value, *sources: Value) -> None:
    def total(*terms: Value) -> Value:
        values, weights = terms[: len(sources)], terms[len(sources) : -1]
        return reduce(add, [u * weight for u, weight in zip(values, weights, strict=True)]) + terms[-1]

    w.each(y, op.width, total, sources, *op.weights.T, op.thresholds)


def _pick(w: Writer, y: Value, x: Value, positions: NDArray[np.intp]) -> None:
    with w.routine(y, x, w.table(positions), len(positions)) as (routine, y, x, table, count):
        routine.loop(
            count, lambda i: routine.store(y.at(w.element, i * w.rows), w.value(x, table.at("i64", i).load(INDEX)))
        )


def _one_hot(w: Writer, op: OneHot, y: Value, x: Value) -> None:
    def indicator(u: Value, category: Value) -> Value:
        one, zero = u.like(1), u.like(0)
        return select(
            category < 0, u, select(u < category, zero, select(u > category, zero, select(u.is_nan(), u, one)))
        )

    columns, categories = op.origins
    _pick(w, y, x, columns)
    w.each(y, op.width, indicator, [y], categories.astype(np.float64))


def _concatenate(w: Writer, op: Concatenate, y: Value, *sources: Value) -> None:
    start = 0
    for source, width in zip(sources, op.widths, strict=True):
        w.each(y.at(w.element, start * w.rows), width, lambda u: u, [source])
        start += width


def _apply(w: Writer, op: Apply, y: Value, x: Value) -> None:
    real = w.real if op.function.layer_wide or w.rows > 1 else Type(w.element, w.lanes_for(op.width))
    with w.routine(y, x, -(-op.width * w.rows // real.lanes)) as (routine, y, x, count):
        m = VectorMath(routine, real, op.width, lambda numbers: routine.parameter(w.table(numbers)))
        result = op.formula(m, x.at(w.element, m.neuron * real.lanes).load(real))
        routine.loop(count, lambda i: routine.store(y.at(w.element, i * real.lanes), result), index=m.neuron)


def _dense(w: Writer, op: Dense, y: Value, x: Value) -> None:
    matrix = np.column_stack([op.weights, op.thresholds])
    if w.rows == 1:
        lanes = w.lanes_for(op.width)
        _tiles(w, y, x, np.pad(matrix, ((0, -op.width % lanes), (0, 0))), lanes)
        return
    whole = op.width // _TILE * _TILE
    if whole:
        _tiles(w, y, x, matrix[:whole], _TILE)
    if whole < op.width:
        _tiles(w, y.at(w.element, whole * w.rows), x, matrix[whole:], op.width - whole)


def _tiles(w: Writer, y: Value, x: Value, matrix: NDArray[Any], neurons: int) -> None:
    """The sums of `neurons` neurons at a time, in the order of their weights. A row of `matrix` ends in a threshold."""
    packed = matrix.reshape(-1, neurons, matrix.shape[1]).transpose(0, 2, 1)  # In the order that they are read.
    # A block has a vector for each neuron, and a single row has one for all the tile's neurons.
    real, vectors = (w.real, neurons) if w.rows > 1 else (Type(w.element, neurons), 1)
    with w.routine(y, x, w.table(packed), len(packed), matrix.shape[1] - 1) as (routine, y, x, table, tiles, inputs):

        def tile(t: Value) -> None:
            start = table.at(w.element, t * (inputs + 1) * neurons)
            routine.write(start)

            def weights(k: Value) -> list[Value]:
                row = start.at(w.element, k * neurons)
                return [w.number(row, n) for n in range(neurons)] if w.rows > 1 else [row.load(real)]

            def take_in(k: Value, *sums: Value) -> list[Value]:
                u = w.value(x, k) if w.rows > 1 else x.at(w.element, k).load(Type(w.element)).spread(neurons)
                return [total + u * weight for total, weight in zip(sums, weights(k), strict=True)]

            sums = routine.loop(inputs, take_in, [Value(real, "zeroinitializer")] * vectors)
            target = y.at(w.element, t * (neurons * w.rows))
            for n, (total, threshold) in enumerate(zip(sums, weights(inputs), strict=True)):
                routine.store(target.at(w.element, n * w.rows), total + threshold)

        routine.loop(tiles, tile)


# A handler takes the writer, the operation, and the addresses of its values and of its sources'.
HANDLERS: dict[type, Callable[..., None]] = {
    Fill: lambda w, op, y, x: w.each(y, op.width, lambda u, fill: select(u.is_nan(), fill, u), [x], op.fills),
    Clip: _clip,
    Arithmetic: lambda w, op, y, x: w.each(y, op.width, OPERATORS[op.symbol], [x], op.constants),
    OneHot: _one_hot,
    Dense: _dense,
    OneToOne: _one_to_one,
    Apply: _apply,
    Gather: lambda w, op, y, x: _pick(w, y, x, op.positions),
    Concatenate: _concatenate,
}
