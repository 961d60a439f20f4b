"""A graph under construction, and each activation spelled in its nodes."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, helper, numpy_helper

from nnspec.core.activations import Activation
from nnspec.formats.onnx.write.gelu import FLOAT64_GELU


class Graph:
    """Call it to add a node. It returns the name of the node's output."""

    def __init__(self, precision: str) -> None:
        self.dtype = np.dtype(precision)
        self.type = helper.np_dtype_to_tensor_dtype(self.dtype)
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def __call__(self, op: str, *inputs: ArrayLike, **attributes: Any) -> str:
        """An input is a tensor's name, or numbers to store in the graph's precision."""
        name = f"{op.lower()}_{len(self.nodes) + 1}"
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        self.nodes.append(helper.make_node(op, names, [name], name, **attributes))
        return name

    def constant(self, values: ArrayLike, name: str = "", dtype: Any = None) -> str:
        name = name or f"constant_{len(self.constants) + 1}"
        with np.errstate(over="ignore"):  # Verification finds the infinity, and the file is made again in float64.
            self.constants.append(numpy_helper.from_array(np.asarray(values).astype(dtype or self.dtype), name))
        return name

    def columns(self, x: str, positions: ArrayLike) -> str:
        return self("Gather", x, self.constant(positions, dtype=np.int64), axis=1)

    def activation(self, x: str, activation: Activation, weights: int) -> str:
        u = x if activation.sharpness == 1 else self("Mul", x, activation.sharpness)
        if activation.function == "mean":
            return self("Div", u, weights)
        spelling = (self.dtype == np.float64 and _IN_FLOAT64.get(activation.function)) or SPELLINGS[activation.function]
        return (
            self(spelling, u, **dict(activation.parameters))
            if isinstance(spelling, str)
            else spelling(self, u, activation)
        )


def _step(g: Graph, u: str, a: Activation) -> str:
    return g("Where", g("GreaterOrEqual" if a["inclusive"] else "Greater", u, a["at"]), a["high"], a["low"])


Spelling = str | Callable[[Graph, str, Activation], str]
SPELLINGS: dict[str, Spelling] = {
    "identity": lambda g, u, a: u,
    "clamp": lambda g, u, a: g("Clip", u, a["min"], a["max"]),
    "step": _step,
    "sigmoid": "Sigmoid",
    "bipolar_sigmoid": lambda g, u, a: g("Tanh", g("Mul", u, 0.5)),
    "tanh": "Tanh",
    "exp": "Exp",
    "sine": "Sin",
    "softsign": "Softsign",
    "gaussian": lambda g, u, a: g("Exp", g("Neg", g("Mul", u, u))),
    "relu": "Relu",
    "leaky_relu": "LeakyRelu",
    "elu": "Elu",
    "gelu": lambda g, u, a: g("Mul", g("Mul", u, g("Add", g("Erf", g("Div", u, math.sqrt(2))), 1)), 0.5),
    "silu": lambda g, u, a: g("Mul", u, g("Sigmoid", u)),
    "softplus": "Softplus",
    "softmax": "Softmax",
    "log_softmax": "LogSoftmax",
    "simplemax": lambda g, u, a: g("Div", u, g("ReduceSum", u, g.constant([1], dtype=np.int64))),
}
# onnxruntime has the operators for these only for float32, and their attributes are float32 everywhere.
_IN_FLOAT64: dict[str, Spelling] = {
    "gelu": lambda g, u, a: g(FLOAT64_GELU.name, u, domain=FLOAT64_GELU.domain),
    "softsign": lambda g, u, a: g("Div", u, g("Add", g("Abs", u), 1)),
    "leaky_relu": lambda g, u, a: g("Where", g("Greater", u, 0), u, g("Mul", u, a["alpha"])),
    "elu": lambda g, u, a: g("Where", g("Greater", u, 0), u, g("Mul", g("Sub", g("Exp", u), 1), a["alpha"])),
    "softplus": lambda g, u, a: g("Where", g("Greater", u, 40), u, g("Log", g("Add", g("Exp", u), 1))),
}
