"""Arithmetic on constants, which exporters leave in a graph to work out weights and shapes."""

from __future__ import annotations

import math
import warnings
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from nnspec.formats.onnx.read.nodes import OBSOLETE, Node, Operator
from nnspec.formats.onnx.read.parsing import Tensor, domain_of
from nnspec.formats.onnx.read.values import TRUNCATED, Unfit, type_of

# Only operators whose work can be told from their inputs' shapes go to onnx's evaluator, which has no limits.
_ELEMENTWISE = (
    "Abs", "Add", "And", "Ceil", "Clip", "Cos", "Div", "Elu", "Equal", "Exp", "Floor", "Greater", "GreaterOrEqual",
    "LeakyRelu", "Less", "LessOrEqual", "Log", "Max", "Min", "Mod", "Mul", "Neg", "Not", "Or", "Pow", "Reciprocal",
    "Relu", "Round", "Sigmoid", "Sign", "Sin", "Softplus", "Sqrt", "Sub", "Sum", "Tanh", "Where",
)  # fmt: skip
_NO_LARGER = (
    "LabelEncoder", "ReduceL1", "ReduceL2", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum",
    "Softmax", "Trilu",
)  # fmt: skip
FOLD = "export the model with constant folding"


def _evaluate(node: Node) -> Any:
    from onnx.reference import ReferenceEvaluator  # Slow to import, and most graphs do without it.

    elementwise = node.op in _ELEMENTWISE
    tensors = node.operands() if elementwise and node.op != "Clip" else node.inputs
    if any(tensor is not None and tensor.dtype.kind in "OSU" for tensor in tensors):
        raise ValueError("an input does not hold numbers")
    if node.op == "Clip" and any(np.size(bound) > 1 for bound in tensors[1:]):
        raise ValueError("a bound is not a single number")
    names = ["" if tensor is None else f"x{position}" for position, tensor in enumerate(tensors)]
    step = helper.make_node(node.op, names, ["y"], domain=domain_of(node.proto))
    step.attribute.extend(
        a for a in node.proto.attribute if a.name not in OBSOLETE and not (elementwise and a.name == "axis")
    )
    graph = helper.make_graph([step], "", [], [helper.make_empty_tensor_value_info("y")])
    try:
        with warnings.catch_warnings(action="ignore"):
            feeds = {name: tensor for name, tensor in zip(names, tensors, strict=True) if name}
            return list(ReferenceEvaluator(graph, opsets={step.domain: node.opset}).run(None, feeds))
    except Exception as fault:  # Its operators raise whatever they like.
        raise ValueError(" ".join(str(fault).split())) from None


def _constant(node: Node) -> Tensor:
    ((name, value),) = node.attributes.items()
    if name == "sparse_value":
        raise Unfit("holds a sparse tensor", "export the model with dense weights")
    return np.asarray(value, np.float32 if "float" in name else object if "string" in name else None)


def _constant_of_shape(node: Node) -> Tensor:
    shape = node.integers(0)
    node.require(shape)
    return np.full(shape, np.reshape(node.attributes.get("value", np.float32(0)), ()))


def _range(node: Node) -> Any:
    start, limit, delta = (tensor.item() for tensor in node.operands())
    node.require([max(0, math.ceil((limit - start) / delta))])
    return np.arange(start, limit, delta, dtype=node.data.dtype)


def _non_zero(node: Node) -> Tensor:
    node.require([node.data.size, node.data.ndim])
    return np.array(np.nonzero(node.data), np.int64)


def cast(node: Node) -> Tensor:
    to = helper.tensor_dtype_to_np_dtype(cast_type(node))
    if to.kind in "Oc" and to != node.data.dtype:
        raise Unfit("casts to text or to complex numbers", FOLD)
    node.budget.require(node.data.shape, symbolic=False, itemsize=to.itemsize)
    return node.data.astype(to)


def cast_type(node: Node) -> int:
    if node.op == "CastLike":
        like = type_of(np.asarray(node.inputs[1]))
        return TensorProto.INT64 if like == TRUNCATED else like
    return TensorProto.DataType.Value(node["to"]) if isinstance(node["to"], str) else int(node["to"])


def _matmul(node: Node) -> Any:
    a, b = map(np.asarray, node.inputs)
    if max(a.ndim, b.ndim) > 2 or "O" in (a.dtype.kind, b.dtype.kind):
        raise Unfit("multiplies constants that are not matrices", FOLD)
    node.require([a.size, *b.shape[1:]])
    rows = a.reshape(*a.shape, *[1] * (b.ndim - 1))
    return (rows * b).sum(axis=a.ndim - 1)  # Unlike BLAS, this adds in one order on every machine.


OPERATORS: dict[str, Operator] = {
    **dict.fromkeys(_ELEMENTWISE + _NO_LARGER, _evaluate),
    "Cast": cast,
    "CastLike": cast,
    "Constant": _constant,
    "ConstantOfShape": _constant_of_shape,
    "MatMul": _matmul,
    "NonZero": _non_zero,
    "Range": _range,
}
