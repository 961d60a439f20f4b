"""A graph under construction, which is also the back end that spells formulas in ONNX's operators."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, helper, numpy_helper

from nnspec.formats.symbolic import Symbolic
from nnspec.program.primitives import Math, Points, Value

_OPERATORS = {
    "+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "neg": "Neg",
    "<": "Less", "<=": "LessOrEqual", ">": "Greater", ">=": "GreaterOrEqual",
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Tensor(Symbolic):
    graph: Graph
    name: str

    def operate(self, symbol: str, *operands: Value) -> Tensor:
        return self.graph.node(_OPERATORS[symbol], *operands)


def _operator(op: str) -> Callable[..., Value]:
    return lambda self, *inputs: self.node(op, *inputs)


class Graph(Math):
    def __init__(self, precision: str) -> None:
        self.dtype = np.dtype(precision)
        self.type = helper.np_dtype_to_tensor_dtype(self.dtype)
        self.epsilon = float(np.finfo(self.dtype).eps)
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.width = 0
        """Of the layer that a formula is being applied to."""

    def node(self, op: str, *inputs: Tensor | ArrayLike, **attributes: Any) -> Tensor:
        """Add a node, and return its output. Numbers among the inputs are stored in the graph's precision."""
        name = f"{op.lower()}_{len(self.nodes) + 1}"
        names = [(x if isinstance(x, Tensor) else self.constant(x)).name for x in inputs]
        self.nodes.append(helper.make_node(op, names, [name], name, **attributes))
        return Tensor(self, name)

    def constant(self, values: ArrayLike, name: str = "", dtype: Any = None) -> Tensor:
        name = name or f"constant_{len(self.constants) + 1}"
        with np.errstate(over="ignore"):  # Verification finds an infinity that matters.
            self.constants.append(numpy_helper.from_array(np.asarray(values).astype(dtype or self.dtype), name))
        return Tensor(self, name)

    def integers(self, values: ArrayLike) -> Tensor:
        return self.constant(values, dtype=np.int64)

    def columns(self, x: Tensor, positions: ArrayLike) -> Tensor:
        return self.node("Gather", x, self.integers(positions), axis=1)

    where, exp, log, sqrt, tanh = map(_operator, ("Where", "Exp", "Log", "Sqrt", "Tanh"))
    sin, max, min, abs, sigmoid = map(_operator, ("Sin", "Max", "Min", "Abs", "Sigmoid"))

    def expm1(self, u: Value) -> Value:
        return self.tanh(u * 0.5) * (self.exp(u) + 1.0)  # The same, without subtracting nearly equal numbers.

    def log1p(self, u: Value) -> Value:
        rounded = u + 1.0
        return self.log(rounded) - self.where(self.abs(u) < 0.5, (rounded - 1.0 - u) / rounded, 0.0)

    def normal(self, u: Value) -> Value:
        if self.dtype == np.float64:  # Runtimes have Erf only for float32.
            return super().normal(u)
        return (self.node("Erf", u / sqrt(2)) + 1.0) * 0.5

    def along(self, u: Value, points: Points) -> Value:
        """A binary search, so that nodes and time grow only with the logarithm of the number of points."""
        xs, ys = np.array(points).T
        rounds = (len(points) - 2).bit_length()
        line = self.integers(0)
        if rounds:
            starts = self.constant(np.pad(xs[:-1], (0, 2**rounds - len(xs) + 1), constant_values=np.nan))
            for bit in reversed(range(rounds)):
                later = line + self.integers(2**bit)
                line = self.where(u >= self.node("Gather", starts, later), later, line)
        x, y, run, rise = (self.node("Gather", table, line) for table in (xs, ys, np.diff(xs), np.diff(ys)))
        return y + (u - x) / run * rise

    def sum(self, u: Value) -> Value:
        return self.node("ReduceSum", u, self.integers([1]))

    def largest(self, u: Value) -> Value:
        return self.node("ReduceMax", u, axes=[1])

    def count(self, u: Value) -> Value:
        return float(self.width)
