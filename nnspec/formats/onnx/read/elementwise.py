"""Elementwise operators on symbolic tensors. A rule takes the node and one operand for each input."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from onnx import TensorProto

from nnspec.formats.onnx.read import constants
from nnspec.formats.onnx.read.arithmetic import clip, exp, extreme, log, minus, over, plus, power, times
from nnspec.formats.onnx.read.choices import choice, negated, step
from nnspec.formats.onnx.read.layout import EVALUATION_MODE, as_symbolic
from nnspec.formats.onnx.read.nodes import CUT_TO_INTEGERS, OUTSIDE, Node, Operator
from nnspec.formats.onnx.read.parsing import Tensor
from nnspec.formats.onnx.read.scores import is_positive
from nnspec.formats.onnx.read.values import (
    FLOATS,
    TRUNCATED,
    Numbers,
    Operand,
    Unfit,
    Value,
    as_typed,
    equal,
    is_symbolic,
    line,
    type_of,
)

_INTEGERS = (TensorProto.INT32, TensorProto.INT64)
_COMPARISONS = ("Greater", "GreaterOrEqual", "Less", "LessOrEqual")


def _cast(node: Node) -> Tensor:
    if not is_symbolic(node.data):
        return constants.cast(node)
    x, before, to = node.data.copy(), type_of(node.data), constants.cast_type(node)
    values = node.values.holding(x["place"])
    yes_or_no = before == TensorProto.BOOL or all(map(_is_yes_or_no, values))
    has_fractions = before in FLOATS and not yes_or_no and not all(map(_is_index, values))
    if to in _INTEGERS and (before == TRUNCATED or has_fractions):
        to = TRUNCATED
    elif before == TRUNCATED:
        raise Unfit(CUT_TO_INTEGERS, OUTSIDE)
    elif to != before and not yes_or_no and (to not in FLOATS + _INTEGERS or before == TensorProto.STRING):
        names = (TensorProto.DataType.Name(type).lower() for type in (before, to))
        raise Unfit("casts from {} to {}, and nnspec has no such conversion".format(*names), OUTSIDE)
    x["type"] = to
    node.values.computes_in(to)
    return x


def _is_yes_or_no(value: Value) -> bool:
    names = {"step": ("low", "high"), "look_up": ("rows", "default")}.get(value.kind, ())
    return bool(names) and all(value[name] is None or np.isin(value[name], (0, 1)).all() for name in names)


def _is_index(value: Value) -> bool:
    return value.kind == "winner" and not any(isinstance(label, float) and label % 1 for label in value["classes"])


def _compare(node: Node, a: Operand, b: Operand) -> Value:
    if isinstance(a, Value) and isinstance(b, Value):
        return a.then("choice", b)
    rising = node.op.startswith("Greater") == isinstance(a, Value)
    x, at = (a, b) if isinstance(a, Value) else (b, a)
    return step(x, at, float(not rising), float(rising), inclusive=node.op.endswith("OrEqual") == rising)


def _is_infinite(node: Node, x: Value) -> Operand:
    """Part of nan_to_num. An infinite cell makes a bad row, so the answer is no."""
    if any(part.kind not in ("input", "fill") for part in x.owner.holding(x.places)):
        raise Unfit("tests a computed value for infinity, which no function of nnspec does", OUTSIDE)
    return 0.0


def _both(node: Node, a: Operand, b: Operand) -> Operand:
    a, b = _values_first((a, b))
    return a.then("choice", b) if isinstance(b, Value) else times(a, b)


def _round(node: Node, x: Value) -> Value:
    if any(part.kind not in ("sigmoid", "softmax") for part in x.owner.holding(x.places)):
        raise Unfit("rounds a value that is no probability, and nnspec has no such rounding", OUTSIDE)
    return step(x, 0.5)


def _either(node: Node, a: Operand, b: Operand) -> Value:
    """x < 0 or x >= n, by which nnspec's exports find a position that is no category."""
    if not (isinstance(a, Value) and isinstance(b, Value)):
        raise Unfit("joins a test with a constant", OUTSIDE)
    if a.kind == b.kind == "step" and a.source is b.source and a.width == b.width == 1:
        tests = [(test["low"], test["high"], test["inclusive"]) for test in (a, b)]
        if tests == [(1, 0, True), (0, 1, True)] and a["at"] == 0:
            return a.source.then("unlisted", end=b["at"])
    return a.then("choice", b)


def _fraction(node: Node, x: Operand, divisor: Operand) -> Value:
    """x mod 1, by which nnspec's exports find a position that is no whole number."""
    if isinstance(divisor, Value) or not equal(divisor, 1):
        raise Unfit("takes a remainder, which no function of nnspec does", OUTSIDE)
    return Value.then(x, "fraction")


def _where(node: Node) -> Tensor:
    test, yes, no = node.operands()
    if is_symbolic(test):
        return node.each(choice, test, yes, no, type=min(type_of(yes), type_of(no)))
    beside = yes if is_symbolic(yes) else no
    return np.where(test, as_symbolic(node, yes, beside), as_symbolic(node, no, beside))


def _leaky(x: Value, alpha: Operand) -> Value:
    return x.then("product", alpha) if isinstance(alpha, Value) else x.then("leaky_relu", alpha=as_typed(alpha, x))


def _celu(node: Node, x: Value) -> Operand:
    if node["alpha"] <= 0:  # Dividing by it would put the curve on the wrong side of 0.
        raise Unfit("has an alpha that is not positive, which gives a function that nnspec does not have", OUTSIDE)
    return times(over(x, node["alpha"]).then("elu"), node["alpha"])


def _power(node: Node, base: Operand, exponent: Operand) -> Operand:
    if not isinstance(exponent, Value):
        return power(base, exponent)
    if isinstance(base, Value) or not np.all(base > 0):
        raise Unfit("has an exponent that depends on the input, and no positive constant as its base", OUTSIDE)
    return exponent.then("exp10") if equal(base, 10) else exponent.then("multiply", by=np.log(base)).then("exp")


def _clip(node: Node) -> Tensor:
    low, high = node.constant(1, "min"), node.constant(2, "max")
    return node.each(
        clip, node.data, -math.inf if low is None else low.item(), math.inf if high is None else high.item()
    )


def _batch_norm(node: Node) -> Tensor:
    if node.attributes.get("training_mode") or node.outputs > 1:
        raise Unfit("uses the batch's own statistics, because the model was exported in training mode", EVALUATION_MODE)
    x, *settings = map(np.asarray, node.inputs)

    def rule(x: Value, gain: Operand, shift: Operand, mean: Operand, variance: Operand) -> Operand:
        """The mean and the variance may be computed from the row, as in tf2onnx's layer norm."""
        variance = plus(variance, node["epsilon"])
        deviation = power(variance, 0.5) if isinstance(variance, Value) else np.sqrt(variance)
        return plus(times(over(minus(x, mean), deviation), gain), shift)

    return node.each(rule, x, *(a.reshape(a.shape + (1,) * (x.ndim - 1 - a.ndim)) for a in settings))


def _scaler(node: Node) -> Tensor:
    offset, scale = node.attributes.get("offset", 0.0), node.attributes.get("scale", 1.0)
    type = None if type_of(node.data) in FLOATS else TensorProto.FLOAT
    return node.each(lambda x, a, b: times(minus(x, a), b), node.data, offset, scale, type=type)


def _imputer(node: Node) -> Tensor:
    def rule(x: Value, fill: Numbers) -> Value:
        if math.isnan(node["replaced_value_float"]):
            return x.then("fill", by=fill)
        if math.isinf(node["replaced_value_float"]) and line(x).base.kind == "power":
            return x  # Only a value outside the transform's domain gets here, and nnspec refuses that row.
        raise Unfit("replaces a value other than NaN", "make the missing cells NaN before fitting the imputer")

    return node.each(rule, node.data, node.attributes.get("imputed_value_floats", 0.0))


def _apply(node: Node) -> Tensor:
    type = TensorProto.BOOL if node.op in (*_COMPARISONS, "IsInf", "IsNaN") else None
    return node.each(partial(_RULES[node.op], node), *node.operands(), type=type)


_KINDS = {
    "Erf": "erf", "HardSwish": "hard_swish", "IsNaN": "is_nan", "Mish": "mish",
    "Relu": "relu", "Sigmoid": "sigmoid", "Sin": "sine", "Softplus": "softplus", "Softsign": "softsign", "Tanh": "tanh",
}  # fmt: skip
_RULES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(_KINDS, lambda node, x: x.then(_KINDS[node.op])),
    **dict.fromkeys(_COMPARISONS, _compare),
    "Abs": lambda node, x: x if is_positive(x) else _leaky(x, -1.0),
    "Add": lambda node, a, b: plus(a, b),
    "And": _both,
    "Binarizer": lambda node, x: step(x, node["threshold"]),
    "Celu": _celu,
    "Cos": lambda node, x: plus(x, math.pi / 2).then("sine"),
    "Div": lambda node, a, b: over(a, b),
    "Elu": lambda node, x: x.then("elu", alpha=as_typed(node["alpha"], x)),
    "Exp": lambda node, x: exp(x),
    "Gelu": lambda node, x: x.then({"none": "gelu", "tanh": "gelu_tanh"}[node["approximate"]]),
    "HardSigmoid": lambda node, x: clip(x.then("multiply", by=node["alpha"]).then("add", by=node["beta"]), 0.0, 1.0),
    "IsInf": _is_infinite,
    "LeakyRelu": lambda node, x: _leaky(x, node["alpha"]),
    "Log": lambda node, x: log(x),
    "Max": lambda node, *xs: reduce(partial(extreme, largest=True), _values_first(xs)),
    "Mean": lambda node, *xs: times(reduce(plus, xs), 1 / len(xs)),
    "Min": lambda node, *xs: reduce(partial(extreme, largest=False), _values_first(xs)),
    "Mod": _fraction,
    "Mul": lambda node, a, b: times(a, b),
    "Neg": lambda node, x: times(x, -1.0),
    "Not": lambda node, x: negated(x),
    "Or": _either,
    "Pow": _power,
    "PRelu": lambda node, x, slope: _leaky(x, slope),
    "Reciprocal": lambda node, x: power(x, -1.0),
    "Round": _round,
    "Selu": lambda node, x: times(x.then("elu", alpha=node["alpha"]), node["gamma"]),
    "Sign": lambda node, x: plus(step(x, 0.0), step(x, 0.0, -1.0, 0.0, inclusive=True)),
    "Sqrt": lambda node, x: power(x, 0.5),
    "Sub": lambda node, a, b: minus(a, b),
    "Sum": lambda node, *xs: reduce(plus, xs),
    "Swish": lambda node, x: over(x.then("silu", sharpness=node["alpha"]), node["alpha"]),
    "ThresholdedRelu": lambda node, x: choice(step(x, node["alpha"]), x, 0.0),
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
