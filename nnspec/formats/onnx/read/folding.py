"""Arithmetic on constants, which exporters leave in a graph to work out weights and shapes."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from nnspec.formats.onnx.read.lanes import Unfit, is_flow
from nnspec.formats.onnx.read.nodes import Node, Operator
from nnspec.formats.onnx.read.parsing import Tensor


def operands(node: Node) -> list[Tensor]:
    """The inputs of an elementwise node, ready for numpy's broadcasting."""
    tensors = [np.asarray(tensor) for tensor in node.inputs]
    if any(tensor.dtype.kind in "OSU" and not is_flow(tensor) for tensor in tensors):
        raise ValueError("an input is missing or does not hold real numbers")
    if node.opset < 7 and len(tensors) == 2 and tensors[1].size > 1:  # The second could then start at any axis.
        first, second = tensors
        axis = 1 if node.op == "PRelu" and second.ndim == 1 < first.ndim else node.attributes.get("axis")
        if axis is not None:
            tensors[1] = second.reshape(second.shape + (1,) * (len(first.shape[axis:]) - second.ndim))
    shape = np.broadcast_shapes(*{tensor.shape for tensor in tensors})
    node.require([*shape, max(1, len(tensors) // 3)])  # Sum and Max take any number of inputs.
    return tensors


def _elementwise(function: Callable[..., Any], node: Node) -> Any:
    tensors = operands(node)
    if isinstance(function, np.ufunc) and len(tensors) != function.nin:  # numpy would write into one too many.
        raise ValueError(f"it has {len(tensors)} inputs")
    return function(*tensors)


def _divide(a: Tensor, b: Tensor) -> Any:
    return (a - np.fmod(a, b)) // b if a.dtype.kind in "iu" else a / b


def _constant(node: Node) -> Tensor:
    ((name, value),) = node.attributes.items()
    if name == "sparse_value":
        raise Unfit("holds a sparse tensor")
    return np.asarray(value, np.float32 if "float" in name else object if "string" in name else None)


def _constant_of_shape(node: Node) -> Tensor:
    shape = node.integers(0)
    node.require(shape)
    return np.full(shape, np.reshape(node.attributes.get("value", np.float32(0)), ()))


def _range(node: Node) -> Any:
    start, limit, delta = (tensor.item() for tensor in operands(node))
    node.require([max(0, math.ceil((limit - start) / delta))])
    return np.arange(start, limit, delta, dtype=node.inputs[0].dtype)


def cast_constant(node: Node) -> Tensor:
    if node.op == "CastLike" and is_flow(node.inputs[1]):
        return np.asarray(node.inputs[0], np.float32 if node.inputs[1].item(0).lane.stage.float32 else np.float64)
    to = np.asarray(node.inputs[1]).dtype if node.op == "CastLike" else helper.tensor_dtype_to_np_dtype(cast_type(node))
    if to.kind in "Oc" and to != np.asarray(node.inputs[0]).dtype:
        raise Unfit("casts to text or to complex numbers")
    node.budget.require(np.shape(node.inputs[0]), cells=False, itemsize=to.itemsize)
    return np.asarray(node.inputs[0]).astype(to)


def cast_type(node: Node) -> int:
    if node.op == "CastLike":
        like = node.inputs[1]
        return TensorProto.DOUBLE if is_flow(like) else helper.np_dtype_to_tensor_dtype(np.asarray(like).dtype)
    return TensorProto.DataType.Value(node["to"]) if isinstance(node["to"], str) else int(node["to"])


def _matmul(node: Node) -> Any:
    a, b = map(np.asarray, node.inputs)
    if max(a.ndim, b.ndim) > 2 or "O" in (a.dtype.kind, b.dtype.kind):
        raise Unfit("multiplies constants that are not matrices")
    node.require([a.size, *b.shape[1:]])
    rows = a.reshape(*a.shape, *[1] * (b.ndim - 1))
    return (rows * b).sum(axis=a.ndim - 1)  # Unlike BLAS, this adds in one order on every machine.


def reduced_axes(node: Node) -> tuple[int, ...]:
    every = () if node.attributes.get("noop_with_empty_axes") else range(np.ndim(node.inputs[0]))
    return tuple(node.integers(1, "axes") or every)


def _reduce(function: Callable[..., Any], node: Node) -> Any:
    if np.asarray(node.inputs[0]).dtype.kind == "O":
        raise ValueError("its input does not hold numbers")
    return function(node.inputs[0], axis=reduced_axes(node), keepdims=bool(node["keepdims"]))


def _clip(node: Node) -> Any:
    x, low, high = node.inputs[0], node.constant(1, "min"), node.constant(2, "max")
    x = x if low is None else np.maximum(x, low.item())
    return x if high is None else np.minimum(x, high.item())


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Abs": np.abs,
    "Add": np.add,
    "And": np.logical_and,
    "Div": _divide,
    "Equal": np.equal,
    "Exp": np.exp,
    "Greater": np.greater,
    "Less": np.less,
    "Log": np.log,
    "Max": np.maximum,
    "Min": np.minimum,
    "Mul": np.multiply,
    "Neg": np.negative,
    "Not": np.logical_not,
    "Or": np.logical_or,
    "Pow": lambda base, exponent: np.power(base, exponent).astype(base.dtype),
    "Reciprocal": np.reciprocal,
    "Relu": lambda x: np.maximum(x, 0),
    "Sqrt": np.sqrt,
    "Sub": np.subtract,
    "Where": lambda condition, a, b: np.where(condition, a, b),
}
OPERATORS: dict[str, Operator] = {
    **{op: partial(_elementwise, function) for op, function in _FUNCTIONS.items()},
    "Cast": cast_constant,
    "CastLike": cast_constant,
    "Clip": _clip,
    "Constant": _constant,
    "ConstantOfShape": _constant_of_shape,
    "MatMul": _matmul,
    "Range": _range,
    "ReduceL2": partial(_reduce, np.linalg.vector_norm),
    "ReduceProd": partial(_reduce, np.prod),
    "ReduceSum": partial(_reduce, np.sum),
}
