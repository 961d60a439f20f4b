"""Arithmetic on values, which notices when a small branch spells one function, such as x * sigmoid(x).

What matches no pattern is recorded as it is. It is refused only if an output needs it and no later node explains it.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import permutations, product
from typing import Any

import numpy as np

from nnspec.formats.onnx.read.values import LINEAR, Line, Numbers, Value, equal, fork, line, relative

Operand = Any
"""A `Value` or `Numbers`."""
_NO_BOUND = 1e30
"""From here on a bound stands for infinity, as the largest float32 does in old opsets."""
_TERMS = ("sum", "product", "power")
_SHORTEST = 1.001e-6
"""The largest floor under a vector's length that is taken for a guard against dividing by 0."""


def plus(a: Operand, b: Operand) -> Operand:
    if not isinstance(b, Value):
        return a.then("add", by=b) if isinstance(a, Value) else a + b
    if not isinstance(a, Value):
        return plus(b, a)
    if found := fork(a, b):
        (x, factor, shift), (_, other_factor, other_shift) = found
        return plus(times(x, factor + other_factor), shift + other_shift)
    if a.width < b.width:
        a, b = b, a
    total = _inside(b, "log", -1, 0)
    if total and total.kind == "total" and total.source.kind == "exp" and total.source.source is a:
        return softmax(a, "log_softmax")
    return _two_halves(a, b) or _two_products(a, b) or a.then("sum", b)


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
        if found := _gated(x, line(other)) or _normalised(x, line(other)) or _unit_length(x, line(other)):
            return found
    return a.then("product", b)


def over(a: Operand, b: Operand) -> Operand:
    if isinstance(b, Value):
        return 1.0 if a is b else times(a, power(b, -1.0))
    return a.source.then("log10") if a.kind == "log" and close(b, math.log(10), a) else a.then("divide", by=b)


def power(x: Value, exponent: Numbers) -> Operand:
    if equal(exponent, 1):
        return x
    if equal(exponent, 2) and x.kind == "leaky_relu" and equal(x["alpha"], -1):
        x = x.source
    if equal(exponent, -1) and (u := _inside(x, "exp", 1, 1)):
        return u.then("multiply", by=-1.0).then("sigmoid")
    return x.then("power", exponent=exponent)


def exp(x: Value) -> Value:
    square = line(x).base
    if _inside(x, "power", -1, 0) and equal(square["exponent"], 2):
        return square.source.then("gaussian")
    return x.source.then("exp10") if x.kind == "multiply" and close(x["by"], math.log(10), x) else x.then("exp")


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
    if np.all(low <= -_NO_BOUND) and np.all(high >= _NO_BOUND):
        return x
    low, high = np.where(low <= -_NO_BOUND, -np.inf, low)[()], np.where(high >= _NO_BOUND, np.inf, high)[()]
    if x.kind == "clip":
        low, high, x = *(np.minimum(np.maximum(x[end], low), high) for end in ("low", "high")), x.source
    return x.then("clip", low=low, high=high)


def extreme(a: Value, b: Operand, largest: bool) -> Operand:
    """The larger or smaller of two operands. Two lines in one value, as in max(x, alpha * x), make one bend."""
    if not isinstance(b, Value):
        return clip(a, b, math.inf) if largest else clip(a, -math.inf, b)
    if not (found := fork(a, b)) or np.any(found[0].factor == found[1].factor):
        gap = minus(a, b) if largest else minus(b, a)
        excess = gap.then("relu") if isinstance(gap, Value) else np.maximum(gap, 0)
        return (plus if largest else minus)(b, excess)
    (x, factor, shift), (_, other_factor, other_shift) = found
    at = (other_shift - shift) / (factor - other_factor) + 0.0
    slopes = np.minimum(factor, other_factor), np.maximum(factor, other_factor)
    return _bend(x, at, _height(a, x, at), *(slopes if largest else slopes[::-1]))


def choice(test: Value, yes: Operand, no: Operand) -> Any:
    """What a Where node makes: a stand-in for NaN, a step, elu, softplus, or straight lines that meet."""
    if test.kind == "is_nan" and no is test.source and not isinstance(yes, Value):
        return test.source.then("fill", by=yes)
    if _is_empty_text(test) and no is test.source and isinstance(yes, str):
        return test.source.then("fill", by=yes)
    if test.kind == "unlisted" and no is test.source and isinstance(yes, float):
        return test.source.then("unknown", position=yes, end=test["end"])
    if any(isinstance(side, str | tuple) for side in (yes, no)):
        return test.then("choice")
    sides = [side for side in (yes, no) if isinstance(side, Value)]
    if test.kind == "step":
        x, at = test.source, test["at"]
        above, below = (yes if test[side] else no for side in ("high", "low"))
        if not sides:
            return x.then("step", at=at, low=below, high=above, inclusive=test["inclusive"])
        if found := _smooth(x, at, above, below) or _yeo_johnson(x, at, above, below) or _joined(x, at, above, below):
            return found
    return test.then("choice", *sides)


def are_shares(x: Value) -> bool:
    """Whether x is positive and adds up to 1 already."""
    half = positive_half(x) if x.width == 2 else None
    return x.kind == "softmax" or (half is not None and (half[0].kind, half[1]) == ("sigmoid", 0.5))


def is_positive(x: Value) -> bool:
    return all(part.kind in ("sigmoid", "softmax", "exp", "softplus") for part in x.owner.holding(x.places))


def positive_half(x: Value) -> tuple[Value, float] | None:
    """For c - p followed by p, as a classifier scores both answers to a question: p, and where the two are equal."""
    if x.width % 2:
        return None
    no, yes = map(x.owner.pick, np.split(x.places, 2))
    found = relative(no, yes)
    return (yes, float(found.shift) / 2) if found and equal(found.factor, -1) and not np.ndim(found.shift) else None


@dataclass(frozen=True, eq=False)
class Curve:
    """Straight lines in x, from a first point on. Each point links to the next, so adding one copies nothing."""

    x: Value
    point: tuple[Numbers, Numbers]
    left: Numbers
    right: Numbers
    """The slopes on either side of the point."""
    rest: Curve | None


def close(a: Numbers, b: Numbers, x: Value, roundings: int = 4) -> bool:
    """Whether two constants are the same but for the rounding of x's graph."""
    return bool(np.all(np.abs(a - b) <= roundings * x.owner.epsilon * np.abs(b)))


def as_typed(number: Numbers, x: Value) -> Numbers:
    """In a float32 graph, 0.009999999776 is the 0.01 that somebody typed."""
    return np.asarray(number, np.float32).astype(str).astype(np.float64)[()] if x.owner.float32 else number


def _is_empty_text(test: Value) -> bool:
    """How skl2onnx finds a missing label."""
    if test.kind != "look_up" or test["labels"] != ("",) or test["default"] is None:
        return False
    return (test["rows"] is None or equal(test["rows"], 1)) and equal(test["default"], 0)


def _inside(x: Value, kind: str, factor: float, shift: float) -> Value | None:
    """If x is kind(u) * factor + shift: u."""
    found = line(x)
    matches = found.base.kind == kind and equal(found.factor, factor) and equal(found.shift, shift)
    return found.base.source if matches else None


def _gated(x: Value, gate: Line) -> Value | None:
    """x times a function of x that rises from 0, such as silu, or gelu as x * (1 + erf(x / sqrt(2))) / 2."""
    function, factor, shift = gate
    if function.kind not in ("sigmoid", "erf", "tanh", "clip"):
        return None
    kind, u = function.kind, function.source
    if kind == "tanh" and u.kind == "softplus" and not u.settings:
        kind, u = "mish", u.source
    if not (inner := relative(u, x)):
        return _gelu_tanh(x, gate)
    if not np.all(inner.factor):
        return None
    if kind == "clip":
        low, high = ((function[end] - inner.shift) / inner.factor for end in ("low", "high"))
        fits = np.all((high > 0) & (high < np.inf)) and close(-low, high, x)
        if fits and equal(function["low"] * factor, -shift):
            return _sharpened(x, "hard_swish", 3 / high, function["high"] * factor + shift)
    elif equal(inner.shift, 0):
        if kind in ("sigmoid", "mish") and equal(shift, 0):
            return _sharpened(x, "silu" if kind == "sigmoid" else kind, inner.factor, factor)
        if kind == "erf" and equal(abs(factor), abs(shift)) and np.all(shift):
            return _sharpened(x, "gelu", inner.factor * math.sqrt(2) * factor / shift, 2 * shift)
    return None


def _gelu_tanh(x: Value, gate: Line) -> Value | None:
    """x * (1 + tanh(c)), or x * sigmoid(2 c), for the cubic c of gelu's approximation."""
    function, factor, shift = gate
    by_tanh = function.kind == "tanh" and equal(factor, shift)
    cubic = _polynomial(function.source, x) if by_tanh or (function.kind == "sigmoid" and equal(shift, 0)) else None
    if cubic is None or cubic.degree() != 3 or cubic.coef[::2].any() or not cubic.coef[1]:
        return None
    linear, cubed = cubic.coef[1::2] / math.sqrt((2 if by_tanh else 8) / math.pi)
    return _sharpened(x, "gelu_tanh", linear, factor + shift) if close(cubed, 0.044715 * linear**3, x, 16) else None


def _polynomial(value: Value, x: Value, depth: int = 4) -> Any:
    """A value as a small polynomial in x that is the same at every position, or None."""
    straight = relative(value, x)
    base, factor, shift = straight or line(value)
    if np.ndim(factor + shift):
        return None
    if straight:
        return np.polynomial.Polynomial([shift, factor])
    parts: list[Any] = (
        [_polynomial(source, x, depth - 1) for source in base.sources] if depth and base.kind in _TERMS else [None]
    )
    if any(part is None for part in parts):
        return None
    if base.kind == "power":
        whole = not np.ndim(base["exponent"]) and base["exponent"] in (2, 3)
        return parts[0] ** int(base["exponent"]) * factor + shift if whole else None
    return (parts[0] + parts[1] if base.kind == "sum" else parts[0] * parts[1]) * factor + shift


def _sharpened(x: Value, function: str, sharpness: Numbers, top: Numbers) -> Value:
    """x * gate(x * sharpness) * top, where the function is u * gate(u)."""
    nearest = np.copysign(2.0 ** np.round(np.log2(np.abs(sharpness))), sharpness)
    if close(sharpness, nearest, x):  # Only the rounding of a constant such as sqrt(2) is in the way.
        sharpness = nearest
    return _scaled(x.then(function, sharpness=sharpness), top / sharpness)


def _scaled(x: Value, factor: Numbers) -> Value:
    return x if close(factor, 1.0, x) else x.then("multiply", by=factor)


def _normalised(x: Value, scale: Line) -> Value | None:
    """x over a measure of its size: softsign as x / (1 + |x|), simplemax as x / sum(x), or softmax."""
    if scale.base.kind != "power" or not equal(scale.shift, 0) or not equal(scale.base["exponent"], -1):
        return None
    size = scale.base.source
    if _inside(size, "leaky_relu", 1, 1) is x and equal(line(size).base["alpha"], -1):
        return x.then("softsign").then("multiply", by=scale.factor)
    if size.kind == "total" and size.source is x:
        shares = x if are_shares(x) else softmax(x.source) if x.kind == "exp" else x.then("simplemax")
        return _scaled(shares, scale.factor)
    return None


def _unit_length(x: Value, scale: Line) -> Value | None:
    """x over the root of its squares: rms_norm, which is also L2 normalisation, or layer_norm if x is centred."""
    if scale.base.kind != "power" or not equal(scale.shift, 0) or np.ndim(exponent := scale.base["exponent"]):
        return None
    squares, floor, stretch = scale.base.source, 0.0, 1.0
    if exponent == -1:
        length, floor = _floored(squares)
        root, stretch, added = line(length)
        if root.kind != "power" or root.width > 1 or length.width > 1 or root["exponent"] != 0.5:
            return None
        if not (stretch > 0 and 0 <= added <= _SHORTEST / 100):  # Unlike a floor, this shows in longer vectors too.
            return None
        squares, floor = root.source, (floor + added) / stretch
    elif exponent != -0.5:
        return None
    squares, least = _floored(squares)
    total, weight, epsilon = line(squares)
    if total.kind != "total" or squares.width > 1 or not (weight > 0 and epsilon >= 0):
        return None
    u, floor = _inside(total.source, "power", 1, 0), floor + math.sqrt(least)
    same = relative(x, u) if u and equal(line(total.source).base["exponent"], 2) else None
    if not u or not same or not equal(same.shift, 0) or u.width != total.source.width or floor > _SHORTEST:
        return None
    kind, share = "rms_norm", weight * u.width
    if u.kind == "sum" and _is_minus_mean(u.sources[1], u.source):
        kind, u = "layer_norm", u.source
    share = 1.0 if close(share, 1.0, x) else share
    norm = u.then(kind, epsilon=as_typed(max((epsilon + floor**2) / share, 1e-30), x))
    if floor:
        x.owner.notes[norm] = (
            f"{norm.node} became {kind}, which differs from it on vectors of a length near {floor:.0e}"
        )
    return _scaled(norm, same.factor * scale.factor / stretch / math.sqrt(share))


def _is_minus_mean(value: Value, x: Value) -> bool:
    total, factor, shift = line(value)
    return total.kind == "total" and total.source is x and equal(shift, 0) and close(factor, -1 / x.width, x)


def _floored(x: Value) -> tuple[Value, float]:
    """For max(u, floor) with a floor of 0 or more: u and the floor."""
    if x.kind == "clip" and x.width == 1 and x["low"] >= 0 and x["high"] == math.inf:
        return x.source, x["low"]
    return x, 0.0


def _two_products(a: Value, b: Value) -> Operand:
    """A choice as p * test + q * (not test), or p * r + q * r as (p + q) * r, as Keras writes a layer norm."""
    first, second = line(a), line(b)
    if first.base.kind != "product" or second.base.kind != "product":
        return None
    for (p, r), (q, s) in product(permutations(first.base.sources), permutations(second.base.sources)):
        p, q, shift = _scaled(p, first.factor), _scaled(q, second.factor), first.shift + second.shift
        if r is s and line(r).base.kind == "power" and isinstance(both := plus(p, q), Value):
            return Value.then(times(both, r), "add", by=shift)
        if r.kind == "step" and equal(r["low"] + r["high"], 1) and equal(r["low"] * r["high"], 0) and s is negated(r):
            return choice(r, p, q).then("add", by=shift)
    return None


def negated(test: Value) -> Value:
    if test.kind != "step":
        return test.then("multiply", by=-1.0).then("add", by=1.0)
    return test.source.then("step", at=test["at"], low=test["high"], high=test["low"], inclusive=test["inclusive"])


def _yeo_johnson(x: Value, at: Numbers, above: Operand, below: Operand) -> Value | None:
    """((1 + x)^p - 1) / p above 0, and (1 - (1 - x)^(2 - p)) / (2 - p) below."""
    exponents = []
    for side, sign in ((above, 1), (below, -1)):
        if not isinstance(side, Value):
            return None
        raised, factor, shift = line(side.source if side.kind == "fill" else side)  # skl2onnx blanks the unused side.
        inner = relative(raised.source, x) if raised.kind == "power" else None
        if not inner or not equal(0, at, inner.factor - sign, inner.shift - 1, factor + shift):
            return None
        if not close(factor * raised["exponent"], sign, x):
            return None
        exponents.append(raised["exponent"])
    return x.then("yeo_johnson", power=exponents[0]) if close(sum(exponents), 2.0, x, 16) else None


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
