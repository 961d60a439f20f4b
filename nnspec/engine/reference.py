"""Running a program with numpy. Values have a row's numbers on their last axis.

Callers silence numpy's warnings, since a formula may pass through infinity.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

import numpy as np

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
)
from nnspec.program.primitives import Math, Points, Value


class NumpyMath(Math):
    where = staticmethod(np.where)  # type: ignore[assignment]
    exp, expm1, log, log1p, sqrt, tanh, sin = np.exp, np.expm1, np.log, np.log1p, np.sqrt, np.tanh, np.sin  # type: ignore[assignment]
    max, min, abs = np.maximum, np.minimum, np.abs  # type: ignore[assignment]

    def along(self, u: Value, points: Points) -> Value:
        xs, ys = np.array(points).T
        line = np.searchsorted(xs[1:-1], u, side="right")
        return ys[line] + (u - xs[line]) / np.diff(xs)[line] * np.diff(ys)[line]

    def sum(self, u: Value) -> Value:
        return np.add.accumulate(u, axis=-1)[..., -1:]  # `np.sum` picks its order by the array's shape.

    def largest(self, u: Value) -> Value:
        return u.max(axis=-1, keepdims=True)

    def count(self, u: Value) -> Value:
        return float(u.shape[-1])


NUMPY = NumpyMath()


class Reference:
    """`dtype` is that of the layers' sums. Columns are always scaled in float64, which a large offset needs."""

    def __init__(self, program: Program, dtype: type[np.floating[Any]] = np.float64) -> None:
        self.program, self.dtype = program, dtype
        with np.errstate(over="ignore"):
            self.numbers = {
                op: (op.weights.T.astype(dtype, copy=False), op.thresholds.astype(dtype, copy=False))
                for op in program.operations
                if isinstance(op, Dense | OneToOne)
            }

    def run(self, cells: Array, keep: bool = False) -> list[Array]:
        """The last operation's values, after those of all the others if `keep`."""
        return self.program.run(HANDLERS, self, cells.astype(np.float64, copy=False), keep)


def _dense(engine: Reference, op: Dense, x: Array) -> Array:
    if engine.program.in_order:
        return _sum_in_order(engine, op, np.moveaxis(x, -1, 0)[..., None])
    weights, thresholds = engine.numbers[op]
    sums: Array = x.astype(engine.dtype, copy=False) @ weights
    sums += thresholds
    return sums


def _sum_in_order(engine: Reference, op: Dense | OneToOne, terms: Iterable[Array]) -> Array:
    weights, thresholds = engine.numbers[op]
    products = (x.astype(engine.dtype, copy=False) * w for x, w in zip(terms, weights, strict=True))
    sums: Array = reduce(np.add, products) + thresholds
    return sums


def _one_hot(engine: Reference, op: OneHot, x: Array) -> Array:
    columns, categories = op.origins
    spread = x[..., columns]
    return np.where((categories < 0) | np.isnan(spread), spread, spread == categories)


HANDLERS: dict[type, Callable[..., Array]] = {
    Fill: lambda _, op, x: np.where(np.isnan(x), op.fills, x),
    Clip: lambda _, op, x: np.minimum(np.maximum(x, op.lows), op.highs),
    Arithmetic: lambda _, op, x: OPERATORS[op.symbol](x, op.constants),
    OneHot: _one_hot,
    Dense: _dense,
    OneToOne: lambda engine, op, *sources: _sum_in_order(engine, op, sources),
    Apply: lambda _, op, x: op.formula(NUMPY, x),
    Gather: lambda _, op, x: x[..., op.positions],
    Concatenate: lambda _, op, *sources: np.concatenate(sources, axis=-1),
}
