"""Operators that read a whole layer, and so start a new stage: products with weights, softmax and reductions."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from nnspec.formats.onnx.read.broadcasting import each
from nnspec.formats.onnx.read.elementwise import plus
from nnspec.formats.onnx.read.folding import reduced_axes
from nnspec.formats.onnx.read.lanes import Stage, Unfit, flow, is_flow, rows_and_lanes
from nnspec.formats.onnx.read.layout import as_matrix
from nnspec.formats.onnx.read.nodes import Node, Operator
from nnspec.formats.onnx.read.parsing import Tensor


def _dense(node: Node, x: Tensor, weights: Tensor, factor: float = 1.0) -> Tensor:
    """Apply weights, (neurons, inputs), along the last axis of x."""
    if is_flow(weights):
        raise Unfit("multiplies two values that both depend on the input")
    if weights.dtype not in (np.float32, np.float64):
        raise Unfit(f"computes in {weights.dtype}, and nnspec only in float32 and float64")
    if weights.ndim != 2 or not weights.size or weights.shape[1:] != x.shape[-1:]:
        raise ValueError(f"weights of shape {list(weights.shape)} do not fit data of shape {list(x.shape)}")
    node.budget.spend_layer(weights.size)
    rows, lanes = rows_and_lanes(as_matrix(x, -1))
    node.require([len(rows), len(weights)])
    scaled = weights if factor == 1 else weights.astype(np.float64) * factor
    stage = Stage("dense", node.label, weights.dtype == np.float32, lanes, scaled)
    return flow(stage, rows, len(weights)).reshape(*x.shape[:-1], -1)


def _product(node: Node, a: Tensor, b: Tensor, factor: float = 1.0) -> Tensor:
    """numpy's matmul, with the data on either side."""
    x, weights = (a, b) if is_flow(a) else (b, a)
    if math.prod(weights.shape[:-2]) != 1:
        raise Unfit("multiplies by a stack of matrices")
    matrix = weights.reshape(weights.shape[-2:])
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
    return each(node, plus, y, bias.astype(np.float64) * node["beta"])


def _einsum(node: Node) -> Tensor:
    """A product that sums over the axes which the data shares with the weights, and keeps all others."""
    left, arrow, result = node["equation"].replace(" ", "").replace("...", ".").partition("->")
    terms = sorted(zip(left.split(","), map(np.asarray, node.inputs), strict=True), key=lambda t: not is_flow(t[1]))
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
    x, kernel, bias = np.asarray(node.inputs[0]), np.asarray(node.constant(1)), node.constant(2)
    extent = kernel.shape[2:]
    padded = any(node.attributes.get("pads", ())) or (node["auto_pad"].startswith("SAME") and math.prod(extent) > 1)
    dilated = any(
        gap != 1 and size > 1 for gap, size in zip(node.attributes.get("dilations", ()), extent, strict=False)
    )
    if padded or dilated or node["group"] != 1 or x.shape[2:] != extent:
        raise Unfit("is a real convolution: its kernel does not cover its whole input exactly once")
    y = _dense(node, as_matrix(x, 1), as_matrix(kernel, 1))
    y = y if bias is None else each(node, plus, y, bias.ravel())
    return y.reshape(y.shape + (1,) * len(extent))


def _along(node: Node, kind: str, axes: Any, reduces: bool) -> Tensor:
    """A new stage that reads the values along some axes."""
    x = np.asarray(node.inputs[0])
    axes = sorted(normalize_axis_tuple(axes, x.ndim))
    ends = range(x.ndim - len(axes), x.ndim)
    moved = np.moveaxis(x, axes, ends)
    rows, lanes = rows_and_lanes(as_matrix(moved, ends.start))
    stage = Stage(kind, node.label, lanes[0].stage.float32, lanes)
    if not reduces:
        return np.moveaxis(flow(stage, rows, len(lanes)).reshape(moved.shape), ends, axes)
    y = flow(stage, rows, 1).reshape(moved.shape[: ends.start])
    return np.expand_dims(y, axes) if node["keepdims"] else y


def _softmax(node: Node) -> Tensor:
    rank = np.ndim(node.inputs[0])
    # Up to opset 12 it takes in every axis from this one on.
    axes = range(rank)[node["axis"] :] or [-1] if node.opset < 13 else [node["axis"]]
    return _along(node, "softmax" if node.op == "Softmax" else "log_softmax", axes, reduces=False)


def _argmax(node: Node) -> Tensor:
    if node.attributes.get("select_last_index"):
        raise Unfit("picks the last class on a tie, and nnspec the first")
    return _along(node, "ArgMax", [node["axis"]], reduces=True)


OPERATORS: dict[str, Operator] = {
    "ArgMax": _argmax,
    "Conv": _conv,
    "Einsum": _einsum,
    "Gemm": _gemm,
    "LogSoftmax": _softmax,
    "MatMul": lambda node: _product(node, np.asarray(node.inputs[0]), np.asarray(node.inputs[1])),
    "ReduceMax": lambda node: _along(node, node.op, reduced_axes(node), reduces=True),
    "ReduceSum": lambda node: _along(node, node.op, reduced_axes(node), reduces=True),
    "Softmax": _softmax,
}
