"""A program's operations as nodes of a graph. Every tensor is batch x values."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import reduce
from itertools import groupby
from operator import add

import numpy as np

from nnspec.core.columns import Input
from nnspec.core.network import Network
from nnspec.formats.onnx.write.graph import Graph, Tensor
from nnspec.program.operations import (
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

_NATIVE: dict[str, Callable[..., Tensor]] = {
    "relu": lambda g, u: g.node("Relu", u),
    "clamp": lambda g, u, min, max: g.node("Clip", u, min, max),
    "softmax": lambda g, u: g.node("Softmax", u),
    "log_softmax": lambda g, u: g.node("LogSoftmax", u),
    # Runtimes know these two spellings, and fuse them.
    "silu": lambda g, u: u * g.sigmoid(u),
    "gelu": lambda g, u: u * g.normal(u),
}
"""The functions that are not written out from their formulas."""
_NATIVE_IN_FLOAT32: dict[str, Callable[..., Tensor]] = {
    **_NATIVE,
    "softsign": lambda g, u: g.node("Softsign", u),
    "softplus": lambda g, u: g.node("Softplus", u),
    "leaky_relu": lambda g, u, alpha: g.node("LeakyRelu", u, alpha=alpha),
    "elu": lambda g, u, alpha: g.node("Elu", u, alpha=alpha),
    "hard_swish": lambda g, u: g.node("HardSwish", u),
    "layer_norm": lambda g, u, epsilon: g.node("LayerNormalization", u, np.ones(g.width), epsilon=epsilon),
}
"""onnxruntime has most of these operators only for float32, and their attributes are float32 everywhere."""


class NetworkGraph(Graph):
    """The nodes that lead from the tensor `input` to the tensor `output`."""

    def __init__(self, net: Network) -> None:
        super().__init__(net.precision)
        self.net = net
        net.program.run(_HANDLERS, self, Tensor(self, "input"))
        self.nodes[-1].output[0] = "output"

    def numbers(self, op: Dense | OneToOne) -> tuple[Tensor, Tensor]:
        """A layer's weights and thresholds, under the names by which the reader finds them."""
        layer = f"layer{int(op.path[1]) + 1}"
        return self.constant(op.weights, f"{layer}.weights"), self.constant(op.thresholds, f"{layer}.thresholds")


def _fill(g: NetworkGraph, op: Fill, x: Tensor) -> Tensor:
    return g.node("Where", g.node("IsNaN", x), op.fills, x)


def _arithmetic(g: NetworkGraph, op: Arithmetic, x: Tensor) -> Tensor:
    alike = (op.constants == op.constants[0]).all()
    return x.operate(op.symbol, x, op.constants[0] if alike else op.constants)


def _gather(g: NetworkGraph, op: Gather, x: Tensor) -> Tensor:
    return g.columns(x, op.positions)


def _clip(g: NetworkGraph, op: Clip, x: Tensor) -> Tensor:
    x = g.node("Max", x, op.lows) if np.isfinite(op.lows).any() else x
    return g.node("Min", x, op.highs) if np.isfinite(op.highs).any() else x


def _one_hot(g: NetworkGraph, op: OneHot, x: Tensor) -> Tensor:
    parts = []
    for size, run in groupby(range(len(op.categories)), op.categories.__getitem__):
        if not size:
            parts.append(g.columns(x, list(run)))
            continue
        for index in run:
            position = _position(g, g.columns(x, [index]), g.net.inputs[index])
            # With zeros=0 a position that is no category is an error, not a row of zeros.
            hot = g.node("OneHotEncoder", position, domain="ai.onnx.ml", cats_int64s=range(size), zeros=0)
            parts.append(g.node("Cast", g.node("Flatten", hot), to=g.type))
    return g.node("Concat", *parts, axis=1)


def _position(g: Graph, cell: Tensor, column: Input) -> Tensor:
    """-1 unless the cell is a whole number. The encoder would cut off a fraction, and on Arm take NaN for 0."""
    is_whole = g.node("Equal", g.node("Mod", cell, 1.0, fmod=1), 0.0)
    if (unknown := column.position(column.unknown)) is not None:
        unlisted = g.node("Or", cell < 0.0, cell >= len(column.categories))
        cell = g.node("Where", unlisted, unknown, cell)
    return g.node("Where", is_whole, cell, -1.0)


def _dense(g: NetworkGraph, op: Dense, x: Tensor) -> Tensor:
    if g.net.program.in_order and g.dtype == np.float64:  # Gemm adds in an order of its own, which would move ties.
        return _sum_in_order(g, op, (g.columns(x, [index]) for index in range(op.weights.shape[1])))
    return g.node("Gemm", x, *g.numbers(op), transB=1)


def _sum_in_order(g: NetworkGraph, op: Dense | OneToOne, terms: Iterable[Tensor]) -> Tensor:
    weights, thresholds = g.numbers(op)
    total: Tensor = reduce(add, (x * g.columns(weights, index) for index, x in enumerate(terms))) + thresholds
    return total


def spell(g: Graph, op: Apply, x: Tensor) -> Tensor:
    """Add the nodes of a function. The reader knows them again by calling this."""
    g.width = op.width
    native = (_NATIVE_IN_FLOAT32 if g.dtype == np.float32 else _NATIVE).get(op.function.name)
    y: Tensor = native(g, x, **op.parameters) if native else op.formula(g, x)
    return y


_HANDLERS: dict[type, Callable[..., Tensor]] = {
    Fill: _fill,
    Clip: _clip,
    Arithmetic: _arithmetic,
    OneHot: _one_hot,
    Dense: _dense,
    OneToOne: lambda g, op, *sources: _sum_in_order(g, op, sources),
    Apply: spell,
    Gather: _gather,
    Concatenate: lambda g, op, *sources: g.node("Concat", *sources, axis=1),
}
