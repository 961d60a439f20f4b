"""Elementwise operators on flows. A rule takes the node and one operand from each input, and gives the next lane."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from nnspec.formats.onnx.read import patterns
from nnspec.formats.onnx.read.broadcasting import each
from nnspec.formats.onnx.read.casts import as_float
from nnspec.formats.onnx.read.folding import operands
from nnspec.formats.onnx.read.lanes import Lane, Step, Steps, Unfit, activation, add, divide, multiply
from nnspec.formats.onnx.read.nodes import Node, Operator
from nnspec.formats.onnx.read.parsing import Tensor


def plus(a: Any, b: Any) -> Lane:
    if isinstance(a, Lane) and isinstance(b, Lane):
        return patterns.total(a, b)
    return a.then(add(b)) if isinstance(a, Lane) else plus(b, a)


def _minus(node: Node, a: Any, b: Any) -> Lane:
    if isinstance(b, Lane):
        return patterns.difference(a, b) if isinstance(a, Lane) else b.then(multiply(-1.0), add(a))
    return plus(a, -b)


def _times(node: Node, a: Any, b: Any) -> Lane:
    if not isinstance(a, Lane):
        a, b = b, a
    return patterns.product(a, b, node.label) if isinstance(b, Lane) else Lane.then(a, multiply(b))


def _over(node: Node, a: Any, b: Any) -> Lane:
    if not isinstance(b, Lane):
        return Lane.then(a, divide(b))
    if isinstance(a, Lane):
        return patterns.quotient(a, b)
    if x := patterns.ending(b, activation("exp"), 1, 1):
        return x.then(multiply(-1.0), activation("sigmoid"), multiply(a))
    raise Unfit("divides by a value that depends on the input")


def _power(node: Node, base: Any, exponent: Any) -> Lane:
    if exponent not in (1, 2):
        raise Unfit("raises to a power, which no activation of nnspec does")
    return patterns.product(base, base, node.label) if exponent == 2 else Lane.then(base)


def _exp(node: Node, lane: Lane) -> Lane:
    x = patterns.ending(lane, Step("square"), -1, 0)
    return x.then(activation("gaussian")) if x else lane.then(activation("exp"))


def _log(node: Node, lane: Lane) -> Lane:
    if x := patterns.ending(lane, activation("exp"), 1, 1):
        return x.then(activation("softplus"))
    if x := patterns.ending(lane, activation("sigmoid"), 1, 0):
        return x.then(activation("softplus", sharpness=-1.0), multiply(-1.0))
    return lane.then(Step("log", node=node.label))


def _clip(lane: Lane, low: float, high: float) -> Lane:
    if lane.last.kind == "clip":
        low, high, lane = *(min(max(bound, low), high) for bound in lane.last.value), lane.back()
    return lane.then(Step("clip", (low, high)))


def _extreme(node: Node, *values: Any) -> Lane:
    def pick(a: Lane, b: Any) -> Lane:
        if isinstance(b, Lane):
            return patterns.extreme(a, b, node.op == "Max", node.label)
        return _clip(a, b, math.inf) if node.op == "Max" else _clip(a, -math.inf, b)

    lane: Lane = reduce(pick, sorted(values, key=lambda value: not isinstance(value, Lane)))
    return lane


def _compare(node: Node, a: Any, b: Any) -> Lane:
    if isinstance(a, Lane) and isinstance(b, Lane):
        raise Unfit(patterns.BRANCH)
    rising = node.op.startswith("Greater") == isinstance(a, Lane)
    lane, at = (a, b) if isinstance(a, Lane) else (b, a)
    inclusive = node.op.endswith("OrEqual") == rising
    return as_float(lane).then(
        activation("step", at=at, low=float(not rising), high=float(rising), inclusive=inclusive)
    )


def _where(node: Node, test: Any, yes: Any, no: Any) -> Lane:
    if isinstance(test, Lane):
        return patterns.choice(test, yes, no, node.label)
    chosen, other = (yes, no) if test else (no, yes)
    return chosen if isinstance(chosen, Lane) else Lane.then(other, multiply(0.0), add(chosen))


def _leaky(lane: Lane, alpha: Any) -> Lane:
    if isinstance(alpha, Lane):
        raise Unfit(patterns.BRANCH)
    return lane.then(activation("leaky_relu", alpha=_as_typed(alpha, lane)))


def _as_typed(number: float, lane: Lane) -> float:
    """In a float32 graph, 0.009999999776 is the 0.01 that somebody typed."""
    return float(str(np.float32(number))) if lane.stage.float32 else number


def _celu(node: Node, lane: Lane) -> Lane:
    if node["alpha"] <= 0:  # Dividing by it would put the curve on the wrong side of 0.
        raise Unfit("has an alpha that is not positive, which gives a function that nnspec does not have")
    return lane.then(divide(node["alpha"]), activation("elu"), multiply(node["alpha"]))


def _gelu(node: Node, lane: Lane) -> Lane:
    if node["approximate"] != "none":
        raise Unfit("uses the tanh approximation of gelu, and nnspec has only the exact function")
    return lane.then(activation("gelu"))


def _clip_node(node: Node) -> Tensor:
    largest = float(np.finfo(np.float32).max)  # What old opsets give for no bound.
    bounds = (node.constant(1, "min"), -math.inf), (node.constant(2, "max"), math.inf)
    low, high = (
        end if bound is None or bound.item() == math.copysign(largest, end) else bound for bound, end in bounds
    )
    return each(node, _clip, node.inputs[0], low, high)


def _batch_norm(node: Node) -> Tensor:
    if node.attributes.get("training_mode") or node.outputs > 1:
        raise Unfit("uses the batch's own statistics, because the model was exported in training mode")
    x = node.inputs[0]
    settings = (np.asarray(node.constant(position), np.float64) for position in range(1, 5))
    gain, shift, mean, variance = (a.reshape(a.shape + (1,) * (np.ndim(x) - 1 - a.ndim)) for a in settings)

    def rule(lane: Lane, gain: float, shift: float, mean: float, deviation: float) -> Lane:
        return lane.then(add(-mean), divide(deviation), multiply(gain), add(shift))

    return each(node, rule, x, gain, shift, mean, np.sqrt(variance + node["epsilon"]))


def _scaler(node: Node) -> Tensor:
    offset, scale = node.attributes.get("offset", 0.0), node.attributes.get("scale", 1.0)
    return each(node, lambda lane, a, b: as_float(lane).then(add(-a), multiply(b)), node.inputs[0], offset, scale)


def _imputer(node: Node) -> Tensor:
    if not math.isnan(node["replaced_value_float"]):
        raise Unfit("replaces a value other than NaN")
    fills = node["imputed_value_floats"]
    return each(node, lambda lane, fill: lane.then(Step("missing", fill, node.label)), node.inputs[0], fills)


def _fixed(steps: Steps, node: Node, lane: Lane) -> Lane:
    return lane.then(*steps)


_NAMED = {
    "Relu": "relu", "Sigmoid": "sigmoid", "Sin": "sine", "Softplus": "softplus", "Softsign": "softsign", "Tanh": "tanh",
}  # fmt: skip
_RULES: dict[str, Callable[..., Lane]] = {
    **{op: partial(_fixed, (activation(function),)) for op, function in _NAMED.items()},
    **dict.fromkeys(("Greater", "GreaterOrEqual", "Less", "LessOrEqual"), _compare),
    "Abs": partial(_fixed, (activation("leaky_relu", alpha=-1.0),)),
    "Add": lambda node, a, b: plus(a, b),
    "Binarizer": lambda node, x: x.then(activation("step", at=node["threshold"])),
    "Celu": _celu,
    "Cos": partial(_fixed, (add(math.pi / 2), activation("sine"))),
    "Div": _over,
    "Elu": lambda node, x: x.then(activation("elu", alpha=_as_typed(node["alpha"], x))),
    "Erf": lambda node, x: x.then(Step("erf", node=node.label)),
    "Exp": _exp,
    "Gelu": _gelu,
    "HardSigmoid": lambda node, x: _clip(x.then(multiply(node["alpha"]), add(node["beta"])), 0.0, 1.0),
    "IsNaN": lambda node, x: x.then(Step("is nan", node=node.label)),
    "LeakyRelu": lambda node, x: _leaky(x, node["alpha"]),
    "Log": _log,
    "Max": _extreme,
    "Min": _extreme,
    "Mul": _times,
    "Neg": partial(_fixed, (multiply(-1.0),)),
    "Pow": _power,
    "PRelu": lambda node, x, slope: _leaky(x, slope),
    "Reciprocal": lambda node, x: _over(node, 1.0, x),
    "Selu": lambda node, x: x.then(activation("elu", alpha=node["alpha"]), multiply(node["gamma"])),
    "Sub": _minus,
    "Sum": lambda node, *values: reduce(plus, sorted(values, key=lambda value: not isinstance(value, Lane))),
    "Swish": lambda node, x: x.then(activation("silu", sharpness=node["alpha"]), divide(node["alpha"])),
    "Where": _where,
}
OPERATORS: dict[str, Operator] = {
    **dict.fromkeys(_RULES, lambda node: each(node, partial(_RULES[node.op], node), *operands(node))),
    "BatchNormalization": _batch_norm,
    "Clip": _clip_node,
    "Imputer": _imputer,
    "Scaler": _scaler,
}
