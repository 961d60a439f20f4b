"""Arithmetic on values, which notices when a small branch spells one function, such as x * sigmoid(x).

What matches no pattern is recorded as it is. It is refused only if an output needs it and no later node explains it.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnspec.formats.onnx.read.values import LINEAR, Line, Numbers, Value, equal, fork, line, relative

Operand = Any
"""A `Value` or `Numbers`."""


def plus(a: Operand, b: Operand) -> Operand:
    if not isinstance(b, Value):
        return a.then("add", by=b) if isinstance(a, Value) else a + b
    if not isinstance(a, Value):
        return plus(b, a)
    if found := fork(a, b):
        (x, factor, shift), (_, other_factor, other_shift) = found
        return plus(times(x, factor + other_factor), shift + other_shift)
    return _two_halves(a, b) or a.then("sum", b)


def minus(a: Operand, b: Operand) -> Operand:
    return plus(a, times(b, -1.0))


def times(a: Operand, b: Operand) -> Operand:
    if not isinstance(b, Value):
        if not isinstance(a, Value):
            return a * b
        return 0.0 if equal(b, 0) else a.then("multiply", by=b)
    if not isinstance(a, Value):
        return times(b, a)
    if a is b:
        return power(a, 2.0)
    for x, other in ((a, b), (b, a)):
        if found := _gated(x, line(other)) or _normalised(x, line(other)):
            return found
    return a.then("product", b)


def over(a: Operand, b: Operand) -> Operand:
    return times(a, power(b, -1.0)) if isinstance(b, Value) else a.then("divide", by=b)


def power(x: Value, exponent: Numbers) -> Operand:
    if equal(exponent, 1):
        return x
    if equal(exponent, -1) and (u := _inside(x, "exp", 1, 1)):
        return u.then("multiply", by=-1.0).then("sigmoid")
    return x.then("power", exponent=exponent)


def exp(x: Value) -> Value:
    square = line(x).base
    if _inside(x, "power", -1, 0) and equal(square["exponent"], 2):
        return square.source.then("gaussian")
    return x.then("exp")


def log(x: Value) -> Value:
    if u := _inside(x, "exp", 1, 1):
        return u.then("softplus")
    if u := _inside(x, "sigmoid", 1, 0):
        return u.then("softplus", sharpness=-1.0).then("multiply", by=-1.0)
    return x.source.then("log_softmax") if x.kind == "softmax" else x.then("log")


def softmax(x: Value, kind: str = "softmax") -> Value:
    """Adding one number to all inputs changes nothing, so x - max(x) is as good as x."""
    while x.kind == "log_softmax" or (x.kind == "sum" and x.sources[1].width == 1 < x.source.width):
        x = x.source
    return x.then(kind)


def clip(x: Value, low: Numbers, high: Numbers) -> Value:
    if x.kind == "clip":
        low, high, x = *(np.minimum(np.maximum(x[end], low), high) for end in ("low", "high")), x.source
    return x.then("clip", low=low, high=high)


def extreme(a: Value, b: Operand, largest: bool) -> Value:
    """The larger or smaller of a value and a constant, or of two lines, as in max(x, alpha * x)."""
    if not isinstance(b, Value):
        return clip(a, b, math.inf) if largest else clip(a, -math.inf, b)
    if not (found := fork(a, b)) or np.any(found[0].factor == found[1].factor):
        return a.then("choice", b)
    (x, factor, shift), (_, other_factor, other_shift) = found
    at = (other_shift - shift) / (factor - other_factor) + 0.0
    slopes = np.minimum(factor, other_factor), np.maximum(factor, other_factor)
    return _bend(x, at, _height(a, x, at), *(slopes if largest else slopes[::-1]))


def choice(test: Value, yes: Operand, no: Operand) -> Value:
    """What a Where node makes: a stand-in for NaN, a step, elu, softplus, or straight lines that meet."""
    if test.kind == "is_nan" and no is test.source and not isinstance(yes, Value):
        return test.source.then("fill", by=yes)
    sides = [side for side in (yes, no) if isinstance(side, Value)]
    if test.kind == "step":
        x, at = test.source, test["at"]
        above, below = (yes if test[side] else no for side in ("high", "low"))
        if not sides:
            return x.then("step", at=at, low=below, high=above, inclusive=test["inclusive"])
        if found := _smooth(x, at, above, below) or _joined(x, at, above, below):
            return found
    return test.then("choice", *sides)


@dataclass(frozen=True, eq=False)
class Curve:
    """Straight lines in x, from a first point on. Each point links to the next, so adding one copies nothing."""

    x: Value
    point: tuple[Numbers, Numbers]
    left: Numbers
    right: Numbers
    """The slopes on either side of the point."""
    rest: Curve | None


def close(a: Numbers, b: Numbers, x: Value) -> bool:
    """Whether two constants are the same but for the rounding of x's graph."""
    return bool(np.all(np.abs(a - b) <= 4 * x.owner.epsilon * np.abs(b)))


def as_typed(number: Numbers, x: Value) -> Numbers:
    """In a float32 graph, 0.009999999776 is the 0.01 that somebody typed."""
    return np.asarray(number, np.float32).astype(str).astype(np.float64)[()] if x.owner.float32 else number


def _inside(x: Value, kind: str, factor: float, shift: float) -> Value | None:
    """If x is kind(u) * factor + shift: u."""
    found = line(x)
    matches = found.base.kind == kind and equal(found.factor, factor) and equal(found.shift, shift)
    return found.base.source if matches else None


def _gated(x: Value, gate: Line) -> Value | None:
    """x times a function of x: silu, or gelu as x * (1 + erf(x / sqrt(2))) / 2."""
    function, factor, shift = gate
    inner = relative(function.source, x) if function.kind in ("sigmoid", "erf") else None
    if not inner or not np.all(inner.factor) or not equal(inner.shift, 0):
        return None
    if function.kind == "sigmoid" and equal(shift, 0):
        return _sharpened(x, "silu", inner.factor, factor)
    if function.kind == "erf" and equal(abs(factor), abs(shift)) and np.all(shift):
        return _sharpened(x, "gelu", inner.factor * math.sqrt(2) * factor / shift, 2 * shift)
    return None


def _sharpened(x: Value, function: str, sharpness: Numbers, top: Numbers) -> Value:
    """x * gate(x * sharpness) * top, where the function is u * gate(u)."""
    nearest = np.copysign(2.0 ** np.round(np.log2(np.abs(sharpness))), sharpness)
    if close(sharpness, nearest, x):  # Only the rounding of a constant such as sqrt(2) is in the way.
        sharpness = nearest
    return x.then(function, sharpness=sharpness).then("multiply", by=top / sharpness)


def _normalised(x: Value, scale: Line) -> Value | None:
    """x over a measure of its size: softsign as x / (1 + |x|), simplemax as x / sum(x), or softmax."""
    if scale.base.kind != "power" or not equal(scale.shift, 0) or not equal(scale.base["exponent"], -1):
        return None
    size = scale.base.source
    if _inside(size, "leaky_relu", 1, 1) is x and equal(line(size).base["alpha"], -1):
        return x.then("softsign").then("multiply", by=scale.factor)
    if size.kind == "total" and size.source is x:
        shares = softmax(x.source) if x.kind == "exp" else x.then("simplemax")
        return shares if equal(scale.factor, 1) else shares.then("multiply", by=scale.factor)
    return None


def _two_halves(a: Value, b: Value) -> Value | None:
    """leaky_relu as the sum of its halves, such as relu(x) - alpha * relu(-x)."""
    halves = line(a), line(b)
    sides = [_side(half.base) for half in halves]
    if not all(sides) or not (inner := fork(halves[0].base.source, halves[1].base.source)):
        return None
    slopes = {}
    for half, side, (_, factor, shift) in zip(halves, sides, inner, strict=True):
        if np.ndim(factor) or not equal(0, shift, half.shift):
            return None
        slopes[side * factor > 0] = half.factor * factor
    return _bend(inner[0].base, 0.0, 0.0, slopes[False], slopes[True]) if len(slopes) == 2 else None


def _side(half: Value) -> int:
    """1 for max(u, 0), -1 for min(u, 0), and 0 for any other function."""
    if half.kind == "clip" and equal(half["low"], -math.inf) and equal(half["high"], 0):
        return -1
    return int(half.kind == "relu" or (half.kind == "clip" and equal(half["low"], 0) and equal(half["high"], math.inf)))


def _bend(x: Value, at: Numbers, height: Numbers, left: Numbers, right: Numbers) -> Value:
    """Two lines that meet, as a clip, a relu or a leaky_relu."""
    if equal(right, 0):
        bent = x.then("clip", low=-math.inf, high=at).then("add", by=-at).then("multiply", by=left)
    else:
        u = x.then("add", by=-at)
        bent = u.then("relu") if equal(left, 0) else u.then("leaky_relu", alpha=left / right)
        bent = bent.then("multiply", by=right)
    return bent.then("add", by=height)


def _smooth(x: Value, at: Numbers, above: Operand, below: Operand) -> Value | None:
    """A line through 0 above the cut, and below it the rest of an elu or a softplus."""
    straight = relative(above, x)
    if not straight or not np.all(straight.factor) or not equal(straight.shift, 0) or not isinstance(below, Value):
        return None
    function, factor, shift = line(below)
    inner = relative(function.source, x) if function.kind in ("exp", "softplus") else None
    if not inner or not np.all(inner.factor > 0) or not equal(inner.shift, 0):
        return None
    sharpness, slope = inner.factor, straight.factor
    if function.kind == "exp" and equal(0, at, factor + shift):
        return x.then("elu", sharpness=sharpness, alpha=factor * sharpness / slope).then(
            "multiply", by=slope / sharpness
        )
    # Past 20, softplus(x) is x to within 1e-10 of its size.
    if function.kind == "softplus" and close(sharpness * factor, slope, x) and equal(shift, 0):
        return below if np.all(sharpness * at > 19.999) else None
    return None


def _joined(x: Value, at: Numbers, above: Operand, below: Operand) -> Value | None:
    """The curve that follows a line up to a point, and a line or another curve from there."""
    if not (left := relative(below, x)):
        return None
    rest = None
    if right := relative(above, x):
        (next_at, next_height), slope = (at, _height(above, x, at)), right.factor
    elif above.kind == "curve" and (rest := above["curve"]).x is x and x.width == 1 and np.all(at < rest.point[0]):
        (next_at, next_height), slope = rest.point, rest.left
    else:
        return None
    height = _height(below, x, at)
    slack = 4 * x.owner.epsilon * (abs(next_height) + abs(height) + abs(slope) * (abs(next_at) + abs(at)))
    if not np.all(abs(next_height + slope * (at - next_at) - height) <= slack):
        return None
    curve = Curve(x, (at, height), left.factor, slope, rest)
    return (x if rest else _bend(x, at, height, left.factor, slope)).then("curve", curve=curve)


def _height(value: Operand, x: Value, at: Numbers) -> Numbers:
    """A straight line in x at one point. It is worked out step by step, so that the file's numbers come out exactly."""
    if value is x or not isinstance(value, Value):
        return at if value is x else value
    if value.kind in LINEAR:
        return LINEAR[value.kind](_height(value.source, x, at), value["by"])
    _, factor, shift = line(x)
    return (at - shift) / factor
