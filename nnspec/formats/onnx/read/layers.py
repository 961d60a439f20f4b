"""Operators that read a whole layer: products with weights, softmax and reductions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from onnx import TensorProto

from nnspec.formats.onnx.read import patterns
from nnspec.formats.onnx.read.layout import as_matrix
from nnspec.formats.onnx.read.nodes import Node, Operator
from nnspec.formats.onnx.read.parsing import Tensor
from nnspec.formats.onnx.read.patterns import plus
from nnspec.formats.onnx.read.values import Unfit, Value, is_symbolic

_DENSE_ONLY = "nnspec holds dense networks: export only the dense part that follows"


def _dense(node: Node, x: Tensor, weights: Tensor, factor: float = 1.0) -> Tensor:
    """Apply weights, (neurons, inputs), along the last axis of x."""
    if is_symbolic(weights):
        raise Unfit("multiplies two values that both depend on the input, as attention does", _DENSE_ONLY)
    if weights.dtype not in (np.float32, np.float64):
        raise Unfit(f"computes in {weights.dtype}, and nnspec only in float32 and float64")
    if weights.ndim != 2 or not weights.size or weights.shape[1:] != x.shape[-1:]:
        raise ValueError(f"weights of shape {list(weights.shape)} do not fit data of shape {list(x.shape)}")

    def rule(vector: Value) -> Value:
        node.budget.spend_layer(weights.size)
        scaled = weights if factor == 1 else weights.astype(np.float64) * factor
        return vector.then("dense", width=len(weights), weights=scaled, float32=weights.dtype != np.float64)

    return node.each_vector(rule, x)


def _product(node: Node, a: Tensor, b: Tensor, factor: float = 1.0) -> Tensor:
    """numpy's matmul, with the data on either side."""
    x, weights = (a, b) if is_symbolic(a) else (b, a)
    if math.prod(weights.shape[:-2]) != 1 and not is_symbolic(weights):
        raise Unfit("multiplies by a stack of matrices")
    matrix = weights if is_symbolic(weights) else weights.reshape(weights.shape[-2:])
    if x is a:
        y = _dense(node, x, np.atleast_2d(matrix.T), factor)
    else:
        y = _dense(node, x.mT if x.ndim > 1 else x, np.atleast_2d(matrix), factor)
    if weights.ndim == 1:
        return y[..., 0]
    y = y.mT if x is b and x.ndim > 1 else y
    return y.reshape((1,) * (weights.ndim - max(x.ndim, 2)) + y.shape)


def _gemm(node: Node) -> Tensor:
    a, b = map(np.asarray, node.inputs[:2])
    # The standard asks for matrices, but old exporters pass on tensors that they never flattened.
    a = as_matrix(a, 1) if a.ndim > 2 else np.atleast_2d(a)
    b = as_matrix(b, 1) if math.prod(b.shape[:-2]) > 1 else np.atleast_2d(b.reshape(b.shape[-2:]))
    bias = node.constant(2)
    y = _product(node, a.T if node["transA"] else a, b.T if node["transB"] else b, node["alpha"])
    if bias is None:
        return y
    bias = np.broadcast_to(bias.ravel() if bias.ndim > 2 else bias, y.shape)
    return node.each(plus, y, bias.astype(np.float64) * node["beta"])


def _einsum(node: Node) -> Tensor:
    """A product that sums over the axes which the data shares with the weights, and keeps all others."""
    left, arrow, result = node["equation"].replace(" ", "").replace("...", ".").partition("->")
    terms = sorted(zip(left.split(","), map(np.asarray, node.inputs), strict=True), key=lambda t: not is_symbolic(t[1]))
    if not arrow or len(terms) != 2 or "." in terms[1][0]:
        raise Unfit("is not a plain product of the data with weights")
    (x_axes, x), (w_axes, weights) = terms
    others = "0123456789"[: x.ndim - len(x_axes) + 1]  # The axes that "..." stands for.
    x_axes, result = x_axes.replace(".", others), result.replace(".", others)
    summed = [axis for axis in x_axes if axis in w_axes]
    kept, new = ([axis for axis in axes if axis not in summed] for axes in (x_axes, w_axes))
    if sorted(result) != sorted({*kept, *new}):
        raise Unfit("is not a plain product of the data with weights")
    x, weights = (
        x.transpose(list(map(x_axes.index, kept + summed))),
        weights.transpose(list(map(w_axes.index, new + summed))),
    )
    if x.shape[len(kept) :] != weights.shape[len(new) :]:
        raise ValueError("the sizes of the summed axes differ")
    y = _dense(node, as_matrix(x, len(kept)), as_matrix(weights, len(new)))
    return y.reshape(x.shape[: len(kept)] + weights.shape[: len(new)]).transpose(list(map((kept + new).index, result)))


def _conv(node: Node) -> Tensor:
    """A kernel that covers its whole input is a dense layer."""
    x, kernel, bias = node.data, np.asarray(node.constant(1)), node.constant(2)
    extent = kernel.shape[2:]
    padded = any(node.attributes.get("pads", ())) or (node["auto_pad"].startswith("SAME") and math.prod(extent) > 1)
    dilated = any(
        gap != 1 and size > 1 for gap, size in zip(node.attributes.get("dilations", ()), extent, strict=False)
    )
    if padded or dilated or node["group"] != 1 or x.shape[2:] != extent:
        raise Unfit("is a real convolution: its kernel does not cover its whole input exactly once", _DENSE_ONLY)
    y = _dense(node, as_matrix(x, 1), as_matrix(kernel, 1))
    y = y if bias is None else node.each(plus, y, bias.ravel())
    return y.reshape(y.shape + (1,) * len(extent))


def _along(node: Node, axes: Any, rule: Callable[[Value], Value]) -> Tensor:
    """Apply a layer-wide function to the values along some axes."""
    axes = sorted(normalize_axis_tuple(axes, node.data.ndim))
    ends = range(-len(axes), 0)
    moved = np.moveaxis(node.data, axes, ends)
    y = node.each_vector(rule, as_matrix(moved, moved.ndim - len(axes)))
    return np.moveaxis(y.reshape(moved.shape), ends, axes)


def _reduce(node: Node, rule: Callable[[Value], Value], type: int | None = None) -> Tensor:
    """Make one number of the values along the node's axes."""
    x = node.data
    every = () if node.attributes.get("noop_with_empty_axes") else range(x.ndim)
    axes = normalize_axis_tuple(
        node["axis"] if "axis" in node.attributes else node.integers(1, "axes") or every, x.ndim
    )
    moved = np.moveaxis(x, sorted(axes), range(-len(axes), 0))
    kept = moved.shape[: x.ndim - len(axes)]
    y = node.each_vector(rule, as_matrix(moved, len(kept)), type=type).reshape(kept)
    return np.expand_dims(y, axes) if node["keepdims"] else y


def _softmax(node: Node) -> Tensor:
    # Up to opset 12 it takes in every axis from this one on.
    axes = range(node.data.ndim)[node["axis"] :] or [-1] if node.opset < 13 else [node["axis"]]
    return _along(node, axes, lambda x: patterns.softmax(x, "softmax" if node.op == "Softmax" else "log_softmax"))


def _winner(node: Node) -> Tensor:
    if node.attributes.get("select_last_index"):
        raise Unfit("picks the last class on a tie, and nnspec the first")
    return _reduce(node, lambda x: x.then("winner", width=1, classes=()), TensorProto.INT64)


OPERATORS: dict[str, Operator] = {
    "ArgMax": _winner,
    "Conv": _conv,
    "Einsum": _einsum,
    "Gemm": _gemm,
    "LogSoftmax": _softmax,
    "MatMul": lambda node: _product(node, node.data, np.asarray(node.inputs[1])),
    "ReduceMax": lambda node: _reduce(node, lambda x: x.then("largest", width=1)),
    "ReduceSum": lambda node: _reduce(node, lambda x: x.then("total", width=1)),
    "Softmax": _softmax,
}
