"""Elementwise operators on symbolic tensors. A rule takes the node and one operand for each input."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from onnx import TensorProto

from nnspec.formats.onnx.read import constants, patterns
from nnspec.formats.onnx.read.layout import EVALUATION_MODE, as_symbolic
from nnspec.formats.onnx.read.nodes import Node, Operator
from nnspec.formats.onnx.read.parsing import Tensor
from nnspec.formats.onnx.read.patterns import Operand, as_typed, clip, minus, over, plus, power, times
from nnspec.formats.onnx.read.values import TRUNCATED, Numbers, Unfit, Value, is_symbolic, type_of

FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE)
_INTEGERS = (TensorProto.INT32, TensorProto.INT64)
_COMPARISONS = ("Greater", "GreaterOrEqual", "Less", "LessOrEqual")


def _cast(node: Node) -> Tensor:
    if not is_symbolic(node.data):
        return constants.cast(node)
    x, before, to = node.data.copy(), type_of(node.data), constants.cast_type(node)
    values = node.values.holding(x["place"])
    yes_or_no = all(v.kind == "step" and np.isin(np.r_[v["low"], v["high"]], (0, 1)).all() for v in values)
    if to in _INTEGERS and (before == TRUNCATED or (before in FLOATS and not yes_or_no)):
        to = TRUNCATED
    elif before == TRUNCATED:
        raise Unfit("reads numbers that were cut to integers, and nnspec has no such rounding")
    elif to != before and not yes_or_no and (to not in FLOATS + _INTEGERS or before == TensorProto.STRING):
        names = (TensorProto.DataType.Name(type).lower() for type in (before, to))
        raise Unfit("casts from {} to {}, and nnspec has no such conversion".format(*names))
    x["type"] = to
    node.values.float32 |= to == TensorProto.FLOAT
    return x


def _compare(node: Node, a: Operand, b: Operand) -> Value:
    if isinstance(a, Value) and isinstance(b, Value):
        return a.then("choice", b)
    rising = node.op.startswith("Greater") == isinstance(a, Value)
    x, at = (a, b) if isinstance(a, Value) else (b, a)
    inclusive = node.op.endswith("OrEqual") == rising
    return Value.then(x, "step", at=at, low=float(not rising), high=float(rising), inclusive=inclusive)


def _where(node: Node) -> Tensor:
    test, yes, no = node.operands()
    if is_symbolic(test):
        return node.each(patterns.choice, test, yes, no, type=min(type_of(yes), type_of(no)))
    beside = yes if is_symbolic(yes) else no
    return np.where(test, as_symbolic(node, yes, beside), as_symbolic(node, no, beside))


def _leaky(x: Value, alpha: Operand) -> Value:
    return x.then("product", alpha) if isinstance(alpha, Value) else x.then("leaky_relu", alpha=as_typed(alpha, x))


def _celu(node: Node, x: Value) -> Operand:
    if node["alpha"] <= 0:  # Dividing by it would put the curve on the wrong side of 0.
        raise Unfit("has an alpha that is not positive, which gives a function that nnspec does not have")
    return times(over(x, node["alpha"]).then("elu"), node["alpha"])


def _gelu(node: Node, x: Value) -> Value:
    if node["approximate"] != "none":
        raise Unfit("uses the tanh approximation of gelu, and nnspec has only the exact function")
    return x.then("gelu")


def _power(node: Node, base: Operand, exponent: Operand) -> Operand:
    if isinstance(exponent, Value):
        raise Unfit("has an exponent that depends on the input")
    return power(base, exponent)


def _clip(node: Node) -> Tensor:
    largest = float(np.finfo(np.float32).max)  # What old opsets give for no bound.
    bounds = (node.constant(1, "min"), -math.inf), (node.constant(2, "max"), math.inf)
    low, high = (end if b is None or b.item() == math.copysign(largest, end) else b for b, end in bounds)
    return node.each(clip, node.data, low, high)


def _batch_norm(node: Node) -> Tensor:
    if node.attributes.get("training_mode") or node.outputs > 1:
        raise Unfit("uses the batch's own statistics, because the model was exported in training mode", EVALUATION_MODE)
    settings = (np.asarray(node.constant(position), np.float64) for position in range(1, 5))
    gain, shift, mean, variance = (a.reshape(a.shape + (1,) * (node.data.ndim - 1 - a.ndim)) for a in settings)

    def rule(x: Value, gain: Numbers, shift: Numbers, mean: Numbers, deviation: Numbers) -> Operand:
        return plus(times(over(minus(x, mean), deviation), gain), shift)

    return node.each(rule, node.data, gain, shift, mean, np.sqrt(variance + node["epsilon"]))


def _scaler(node: Node) -> Tensor:
    offset, scale = node.attributes.get("offset", 0.0), node.attributes.get("scale", 1.0)
    type = None if type_of(node.data) in FLOATS else TensorProto.FLOAT
    return node.each(lambda x, a, b: times(minus(x, a), b), node.data, offset, scale, type=type)


def _imputer(node: Node) -> Tensor:
    if not math.isnan(node["replaced_value_float"]):
        raise Unfit("replaces a value other than NaN", "make the missing cells NaN before fitting the imputer")
    return node.each(lambda x, fill: x.then("fill", by=fill), node.data, node["imputed_value_floats"])


def _apply(node: Node) -> Tensor:
    type = TensorProto.BOOL if node.op in (*_COMPARISONS, "IsNaN") else None
    return node.each(partial(_RULES[node.op], node), *node.operands(), type=type)


_KINDS = {
    "Erf": "erf", "IsNaN": "is_nan", "Relu": "relu", "Sigmoid": "sigmoid", "Sin": "sine", "Softplus": "softplus",
    "Softsign": "softsign", "Tanh": "tanh",
}  # fmt: skip
_RULES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(_KINDS, lambda node, x: x.then(_KINDS[node.op])),
    **dict.fromkeys(_COMPARISONS, _compare),
    "Abs": lambda node, x: _leaky(x, -1.0),
    "Add": lambda node, a, b: plus(a, b),
    "Binarizer": lambda node, x: x.then("step", at=node["threshold"], low=0.0, high=1.0, inclusive=False),
    "Celu": _celu,
    "Cos": lambda node, x: plus(x, math.pi / 2).then("sine"),
    "Div": lambda node, a, b: over(a, b),
    "Elu": lambda node, x: x.then("elu", alpha=as_typed(node["alpha"], x)),
    "Exp": lambda node, x: patterns.exp(x),
    "Gelu": _gelu,
    "HardSigmoid": lambda node, x: clip(x.then("multiply", by=node["alpha"]).then("add", by=node["beta"]), 0.0, 1.0),
    "LeakyRelu": lambda node, x: _leaky(x, node["alpha"]),
    "Log": lambda node, x: patterns.log(x),
    "Max": lambda node, *xs: reduce(partial(patterns.extreme, largest=True), _values_first(xs)),
    "Min": lambda node, *xs: reduce(partial(patterns.extreme, largest=False), _values_first(xs)),
    "Mul": lambda node, a, b: times(a, b),
    "Neg": lambda node, x: times(x, -1.0),
    "Pow": _power,
    "PRelu": lambda node, x, slope: _leaky(x, slope),
    "Reciprocal": lambda node, x: power(x, -1.0),
    "Selu": lambda node, x: times(x.then("elu", alpha=node["alpha"]), node["gamma"]),
    "Sub": lambda node, a, b: minus(a, b),
    "Sum": lambda node, *xs: reduce(plus, xs),
    "Swish": lambda node, x: over(x.then("silu", sharpness=node["alpha"]), node["alpha"]),
}
OPERATORS: dict[str, Operator] = {
    **dict.fromkeys(_RULES, _apply),
    "BatchNormalization": _batch_norm,
    "Cast": _cast,
    "CastLike": _cast,
    "Clip": _clip,
    "Imputer": _imputer,
    "Scaler": _scaler,
    "Where": _where,
}


def _values_first(operands: tuple[Operand, ...]) -> list[Operand]:
    return sorted(operands, key=lambda operand: not isinstance(operand, Value))
