"""Operators that read a whole layer: products with weights, softmax and reductions."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from onnx import TensorProto

from nnspec import limits
from nnspec.diagnostics import quote
from nnspec.formats.onnx.read.arithmetic import extreme, over, plus, power, times
from nnspec.formats.onnx.read.layout import as_matrix
from nnspec.formats.onnx.read.nodes import DENSE_ONLY, OUTSIDE, Node, Operator
from nnspec.formats.onnx.read.norms import softmax
from nnspec.formats.onnx.read.parsing import Tensor
from nnspec.formats.onnx.read.scores import are_shares, is_positive, order
from nnspec.formats.onnx.read.values import FLOATS, Unfit, Value, as_typed, equal, is_symbolic, scaled, type_of

_JOINS: dict[str, Callable[..., Any]] = {
    "ReduceMax": partial(extreme, largest=True),
    "ReduceMean": plus,
    "ReduceMin": partial(extreme, largest=False),
    "ReduceSum": plus,
}


def _dense(node: Node, x: Tensor, weights: Tensor, factor: float = 1.0) -> Tensor:
    """Apply weights, (neurons, inputs), along the last axis of x. A stack of them goes with its earlier axes."""
    if is_symbolic(weights):
        raise Unfit("multiplies two values that both depend on the input, as attention does", DENSE_ONLY)
    if type_of(weights) not in FLOATS:
        raise Unfit(f"computes in {weights.dtype}", "export the model in floating point, before any quantisation")
    if weights.ndim < 2 or not weights.size or weights.shape[-1:] != x.shape[-1:]:
        raise ValueError(f"weights of shape {list(weights.shape)} do not fit data of shape {list(x.shape)}")
    matrices = weights.reshape(-1, *weights.shape[-2:])
    which = np.arange(len(matrices)).reshape(*weights.shape[:-2], 1) if len(matrices) > 1 else np.array(0)
    shape = (*np.broadcast_shapes(x.shape[:-1], which.shape), x.shape[-1])
    node.require(shape)

    def rule(vector: Value, index: int) -> Value:
        node.budget.spend_layer(matrices[index].size)
        matrix = matrices[index] if weights.itemsize > 2 else matrices[index].astype(np.float32)
        matrix = matrix if factor == 1 else matrix.astype(np.float64) * factor
        return vector.then("dense", width=len(matrix), weights=matrix, float32=weights.dtype != np.float64)

    return node.each_vector(rule, np.broadcast_to(x, shape), which)


def _product(node: Node, a: Tensor, b: Tensor, factor: float = 1.0) -> Tensor:
    """numpy's matmul, with the data on either side."""
    x, weights = (a, b) if is_symbolic(a) else (b, a)
    if x is a:
        y = _dense(node, x, weights.mT if weights.ndim > 1 else weights[None], factor)
    else:
        y = _dense(node, x.mT if x.ndim > 1 else x, np.atleast_2d(weights), factor)
    if weights.ndim == 1:
        return y[..., 0]
    if x.ndim == 1:
        return y.reshape(*weights.shape[:-2], -1)
    y = y.mT if x is b else y
    return y.reshape((1,) * (weights.ndim - y.ndim) + y.shape)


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
    """A product that sums over axes which the data shares with the weights, and keeps all others."""
    left, arrow, result = node["equation"].replace(" ", "").replace("...", ".").partition("->")
    terms = sorted(zip(left.split(","), map(np.asarray, node.inputs), strict=True), key=lambda t: not is_symbolic(t[1]))
    if not arrow or len(terms) != 2 or "." in terms[1][0]:
        raise Unfit("is not a plain product of the data with weights", DENSE_ONLY)
    (x_axes, x), (w_axes, weights) = terms
    others = "0123456789"[: x.ndim - len(x_axes) + 1]  # The axes that "..." stands for.
    x_axes, result = x_axes.replace(".", others), result.replace(".", others)
    stacked = [axis for axis in x_axes if axis in w_axes and axis in result]  # Such as the members of an ensemble.
    summed = [axis for axis in x_axes if axis in w_axes and axis not in result]
    kept, new = ([axis for axis in axes if axis not in stacked + summed] for axes in (x_axes, w_axes))
    if sorted(result) != sorted({*stacked, *kept, *new}):
        raise Unfit("is not a plain product of the data with weights", DENSE_ONLY)
    sizes = dict(zip(x_axes + w_axes, x.shape + weights.shape, strict=True))
    if x.shape != tuple(sizes[axis] for axis in x_axes):
        raise ValueError("the sizes of the shared axes differ")

    def grouped(tensor: Tensor, axes: str, *groups: list[str]) -> Tensor:
        moved = tensor.transpose([axes.index(axis) for group in groups for axis in group])
        return moved.reshape([math.prod(sizes[axis] for axis in group) for group in groups])

    y = _dense(node, grouped(x, x_axes, stacked, kept, summed), grouped(weights, w_axes, stacked, new, summed))
    y_axes = stacked + kept + new
    return y.reshape([sizes[axis] for axis in y_axes]).transpose([y_axes.index(axis) for axis in result])


def _conv(node: Node) -> Tensor:
    """A kernel that covers its whole input is a dense layer."""
    x, kernel, bias = node.data, np.asarray(node.constant(1)), node.constant(2)
    extent = kernel.shape[2:]
    padded = any(node.attributes.get("pads", ())) or (node["auto_pad"].startswith("SAME") and math.prod(extent) > 1)
    dilated = any(
        gap != 1 and size > 1 for gap, size in zip(node.attributes.get("dilations", ()), extent, strict=False)
    )
    if padded or dilated or node["group"] != 1 or x.shape[2:] != extent:
        raise Unfit("is a real convolution: its kernel does not cover its whole input exactly once", DENSE_ONLY)
    y = _dense(node, as_matrix(x, 1), as_matrix(kernel, 1))
    y = y if bias is None else node.each(plus, y, bias.ravel())
    return y.reshape(y.shape + (1,) * len(extent))


def _along(node: Node, axes: Any, rule: Callable[[Value], Value]) -> Tensor:
    """Apply a layer-wide function to the values along some axes."""
    axes = sorted(normalize_axis_tuple(axes, node.data.ndim))
    ends = range(-len(axes), 0)
    moved = np.moveaxis(node.data, axes, ends)
    vectors = as_matrix(moved, moved.ndim - len(axes))
    limits.check_network(len(vectors) // node.batch.rows, 0)  # Each part of a row needs a layer of its own.
    y = node.each_vector(rule, vectors)
    return np.moveaxis(y.reshape(moved.shape), ends, axes)


def _reduce(node: Node, rule: Callable[[Value], Value], type: int | None = None) -> Tensor:
    """Make one number of the values along the node's axes."""
    x = node.data
    every = () if node.attributes.get("noop_with_empty_axes") else range(x.ndim)
    axes = normalize_axis_tuple(node.attributes.get("axis", node.integers(1, "axes") or every), x.ndim)
    moved = np.moveaxis(x, sorted(axes), range(-len(axes), 0))
    vectors = as_matrix(moved, x.ndim - len(axes))
    terms = vectors.shape[1]
    # Members of an ensemble are joined as whole layers, and not each of their outputs on its own.
    if node.op in _JOINS and len(vectors) > node.batch.rows and terms <= limits.LAYERS:
        node.budget.spend_pieces(terms)
        share = 1 / terms if node.op == "ReduceMean" else 1.0
        y = node.each(lambda *parts: times(reduce(_JOINS[node.op], parts), share), *vectors.T)
    else:
        y = node.each_vector(rule, vectors, type=type)
    y = y.reshape(moved.shape[: x.ndim - len(axes)])
    return np.expand_dims(y, axes) if node["keepdims"] else y


def _total(x: Value) -> Value:
    return x.then("total", width=1)


def _mean(x: Value) -> Value:
    return _total(x).then("divide", by=float(x.width))


def _extreme(x: Value, sign: float) -> Value:
    """The largest value for a sign of 1, and the smallest for -1."""
    return scaled(scaled(x, sign).then("largest", width=1), sign)


def _average_pool(node: Node) -> Tensor:
    """tf2onnx writes it for a mean over the last axes."""
    x = node.data
    return node.each_vector(_mean, as_matrix(x, 2)).reshape(x.shape[:2] + (1,) * (x.ndim - 2))


def _length(x: Value) -> Value:
    return _total(power(x, 2.0)).then("power", exponent=0.5)


def _softmax(node: Node) -> Tensor:
    # Up to opset 12 it takes in every axis from this one on.
    axes = range(node.data.ndim)[node["axis"] :] or [-1] if node.opset < 13 else [node["axis"]]
    return _along(node, axes, lambda x: softmax(x, "softmax" if node.op == "Softmax" else "log_softmax"))


def _running_sum(node: Node) -> Tensor:
    def rule(x: Value) -> Value:
        node.budget.spend_layer(x.width**2)
        weights = np.tri(x.width, k=-bool(node["exclusive"]))
        return x.then("dense", width=x.width, weights=weights.T if node["reverse"] else weights, float32=True)

    return _along(node, node.integers(1), rule)


def _norm(node: Node) -> Tensor:
    """Normalisation with a gain and a bias. For InstanceNormalization they go with the second axis."""
    x, gain, bias = node.data, node.constant(1), node.constant(2)
    if node.op == "InstanceNormalization":
        gain, bias = (numbers.reshape(-1, *[1] * (x.ndim - 2)) for numbers in (gain, bias))
    axes = range(normalize_axis_index(node.attributes.get("axis", 2), x.ndim), x.ndim)
    return node.each(_gained, _along(node, axes, partial(_normed, node)), gain, 0.0 if bias is None else bias)


def _group_norm(node: Node) -> Tensor:
    x = node.data
    y = node.each_vector(partial(_normed, node), x.reshape(len(x), node["num_groups"], -1))
    gain, bias = (node.constant(position)[:, None] for position in (1, 2))  # For each channel, or once for each group.
    return node.each(_gained, y.reshape(len(x), len(gain), -1), gain, bias).reshape(x.shape)


def _normed(node: Node, x: Value) -> Value:
    kind = "rms_norm" if node.op == "RMSNormalization" else "layer_norm"
    return x.then(kind, epsilon=max(as_typed(node["epsilon"], x), 1e-30))


def _gained(x: Value, gain: Any, bias: Any) -> Any:
    return plus(times(x, gain), bias)


def _normalise(node: Node) -> Tensor:
    """Normalizer and LpNormalization."""

    def rule(x: Value) -> Any:
        norm = node.attributes.get("norm") or f"L{node['p']}"
        if norm == "L2":
            return over(x, _length(x))
        if norm == "L1" and (is_positive(x) or are_shares(x)):
            return over(x, _total(x))
        raise Unfit(f"divides by the {quote(norm)} norm, and nnspec has only the L2 norm", OUTSIDE)

    return _along(node, [node.attributes.get("axis", -1)], rule)


def _winner(node: Node) -> Tensor:
    if node.attributes.get("select_last_index"):
        raise Unfit("picks the last class on a tie, and nnspec the first", "export it with select_last_index=0")
    return _reduce(
        node, lambda x: x.then("winner", width=1, largest=node.op == "ArgMax", classes=()), TensorProto.INT64
    )


def _score_of_winner(node: Node) -> Tensor:
    """GatherElements at the place that ArgMax found, as for the log-probability of a policy's best action."""
    unfit = Unfit("picks values by a position that depends on the input, as nnspec cannot", OUTSIDE)
    x, index = (np.moveaxis(tensor, node["axis"], -1) for tensor in node.inputs)
    if not is_symbolic(x) or index.shape != (*x.shape[:-1], 1):
        raise unfit

    def rule(both: Value) -> Value:
        scores, winner = map(node.values.pick, np.split(both.places, [-1]))
        is_place = winner.kind == "winner" and not winner["classes"] and winner.source.width == scores.width
        if not is_place or not (sign := order(winner, scores)):
            raise unfit
        return _extreme(scores, sign)

    return np.moveaxis(node.each_vector(rule, np.concatenate([x, index], -1), type=type_of(x)), -1, node["axis"])


def _linear_model(node: Node) -> list[Tensor]:
    """LinearRegressor and LinearClassifier."""
    labels = tuple(node.attributes.get("classlabels_strings") or node.attributes.get("classlabels_ints", ()))
    weights = np.array(node["coefficients"], np.float32).reshape(len(labels) or node["targets"], -1)
    bias = np.array(node.attributes.get("intercepts", [0.0] * len(weights)))
    function = {"NONE": "identity", "LOGISTIC": "sigmoid", "SOFTMAX": "softmax"}.get(node["post_transform"])
    if not function or (function != "identity" and not labels):
        raise Unfit(f"ends in {quote(node['post_transform'])}, which nnspec does not have", OUTSIDE)
    # Two classes come as z and -z, and one neuron holds both.
    mirrored = len(labels) == 2 and function != "softmax" and equal(weights[0], -weights[1]) and bias[0] == -bias[1]
    first = int(mirrored)
    x = np.atleast_2d(node.data).copy()
    x["type"] = TensorProto.FLOAT
    node.values.computes_in(TensorProto.FLOAT)
    y = node.each(plus, _dense(node, x, weights[first:]), bias[first:])
    y = y if function == "identity" else node.each_vector(lambda z: z.then(function), y)
    if mirrored:
        y = np.hstack([node.each(lambda p: plus(times(p, -1.0), float(function == "sigmoid")), y), y])
    if not labels:
        return [y]
    type = TensorProto.STRING if isinstance(labels[0], str) else TensorProto.INT64
    return [node.each_vector(lambda z: z.then("winner", width=1, largest=True, classes=labels), y, type=type)[:, 0], y]


OPERATORS: dict[str, Operator] = {
    "ArgMax": _winner,
    "ArgMin": _winner,
    "Conv": _conv,
    "CumSum": _running_sum,
    "Einsum": _einsum,
    "GatherElements": _score_of_winner,
    "Gemm": _gemm,
    "GlobalAveragePool": _average_pool,
    "GroupNormalization": _group_norm,
    "InstanceNormalization": _norm,
    "LayerNormalization": _norm,
    "LinearClassifier": _linear_model,
    "LinearRegressor": _linear_model,
    "LogSoftmax": _softmax,
    "LpNormalization": _normalise,
    "MatMul": lambda node: _product(node, node.data, np.asarray(node.inputs[1])),
    "Normalizer": _normalise,
    "ReduceL1": lambda node: _reduce(node, lambda x: _total(x.then("leaky_relu", alpha=-1.0))),
    "ReduceL2": lambda node: _reduce(node, _length),
    "ReduceLogSumExp": lambda node: _reduce(node, lambda x: x.then("log_sum_exp", width=1)),
    "ReduceMax": lambda node: _reduce(node, partial(_extreme, sign=1.0)),
    "ReduceMean": lambda node: _reduce(node, _mean),
    "ReduceMin": lambda node: _reduce(node, partial(_extreme, sign=-1.0)),
    "ReduceSum": lambda node: _reduce(node, _total),
    "ReduceSumSquare": lambda node: _reduce(node, lambda x: _total(power(x, 2.0))),
    "RMSNormalization": _norm,
    "Softmax": _softmax,
}
