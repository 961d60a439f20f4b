"""Functions that are spelled as a choice between pieces: steps, bends, curves, elu and stand-ins for cells."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnspec.formats.onnx.read.values import (
    LINEAR,
    Numbers,
    Operand,
    Value,
    close,
    equal,
    fork,
    line,
    relative,
)


def choice(test: Value, yes: Operand, no: Operand) -> Any:
    """What a Where node makes: a stand-in for NaN, a step, elu, softplus, or straight lines."""
    if test.kind == "is_nan" and no is test.source and not isinstance(yes, Value):
        return test.source.then("fill", by=yes)
    if _is_empty_text(test) and no is test.source and isinstance(yes, str):
        return test.source.then("fill", by=yes)
    if test.kind == "unlisted" and no is test.source and isinstance(yes, float):
        return test.source.then("unknown", position=yes, end=test["end"])
    if test.kind == "is_whole" and isinstance(yes, Value) and isinstance(no, float) and no == -1:
        tests_itself = test.source is (yes.source if yes.kind == "unknown" else yes)
        return yes.then("whole_or_invalid") if tests_itself else test.then("choice", yes)
    if any(isinstance(side, str | tuple) for side in (yes, no)):
        return test.then("choice")
    sides = [side for side in (yes, no) if isinstance(side, Value)]
    if test.kind == "step":
        x, at = test.source, test["at"]
        above, below = (yes if test[side] else no for side in ("high", "low"))
        if not sides:
            return step(x, at, below, above, test["inclusive"])
        if found := _smooth(x, at, above, below) or _yeo_johnson(x, at, above, below) or _joined(x, at, above, below):
            return found
        if found := _broken(x, at, above, below, test["inclusive"]):
            return found
    return test.then("choice", *sides)


def step(x: Value, at: Numbers, low: Numbers = 0.0, high: Numbers = 1.0, inclusive: bool = False) -> Value:
    return x.then("step", at=at, low=low, high=high, inclusive=inclusive)


def negated(test: Value) -> Value:
    if test.kind != "step":
        return test.then("multiply", by=-1.0).then("add", by=1.0)
    return step(test.source, test["at"], test["high"], test["low"], test["inclusive"])


@dataclass(frozen=True, eq=False)
class Curve:
    """Straight lines in x, from a first point on. Each point links to the next, so adding one copies nothing."""

    x: Value
    point: tuple[Numbers, Numbers]
    left: Numbers
    right: Numbers
    """The slopes on either side of the point."""
    rest: Curve | None


def two_halves(a: Value, b: Value) -> Value | None:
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
    return bend(inner[0].base, 0.0, 0.0, slopes[False], slopes[True]) if len(slopes) == 2 else None


def bend(x: Value, at: Numbers, height: Numbers, left: Numbers, right: Numbers) -> Value:
    """Two lines that meet, as a clip, a relu or a leaky_relu."""
    if equal(right, 0):
        bent = x.then("clip", low=-math.inf, high=at).then("add", by=-at).then("multiply", by=left)
    else:
        u = x.then("add", by=-at)
        bent = u.then("relu") if equal(left, 0) else u.then("leaky_relu", alpha=left / right)
        bent = bent.then("multiply", by=right)
    return bent.then("add", by=height)


def height_at(value: Operand, x: Value, at: Numbers) -> Numbers:
    """A straight line in x at one point. It is worked out step by step, so that the file's numbers come out exactly."""
    if value is x or not isinstance(value, Value):
        return at if value is x else value
    if value.kind in LINEAR:
        return LINEAR[value.kind](height_at(value.source, x, at), value["by"])
    _, factor, shift = line(x)
    return (at - shift) / factor


def _is_empty_text(test: Value) -> bool:
    """How skl2onnx finds a missing label."""
    if test.kind != "look_up" or test["labels"] != ("",) or test["default"] is None:
        return False
    return (test["rows"] is None or equal(test["rows"], 1)) and equal(test["default"], 0)


def _side(half: Value) -> int:
    """1 for max(u, 0), -1 for min(u, 0), and 0 for any other function."""
    if half.kind == "clip" and equal(half["low"], -math.inf) and equal(half["high"], 0):
        return -1
    return int(half.kind == "relu" or (half.kind == "clip" and equal(half["low"], 0) and equal(half["high"], math.inf)))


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
        elu = x.then("elu", sharpness=sharpness, alpha=factor * sharpness / slope)
        return elu.then("multiply", by=slope / sharpness)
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
        (next_at, next_height), slope = (at, height_at(above, x, at)), right.factor
    elif above.kind == "curve" and (rest := above["curve"]).x is x and x.width == 1 and np.all(at < rest.point[0]):
        (next_at, next_height), slope = rest.point, rest.left
    else:
        return None
    height = height_at(below, x, at)
    slack = 4 * x.owner.epsilon * (abs(next_height) + abs(height) + abs(slope) * (abs(next_at) + abs(at)))
    if not np.all(abs(next_height + slope * (at - next_at) - height) <= slack):
        return None
    curve = Curve(x, (at, height), left.factor, slope, rest)
    return (x if rest else bend(x, at, height, left.factor, slope)).then("curve", curve=curve)


def _broken(x: Value, at: Numbers, above: Operand, below: Operand, inclusive: bool) -> Value | None:
    """Two lines that do not meet, as a bend and a step."""
    left, right = relative(below, x), relative(above, x)
    if not left or not right or not (np.all(right.factor) or equal(right.factor, 0)):
        return None
    low, high = height_at(below, x, at), height_at(above, x, at)
    if not np.isfinite(high - low).all():
        return None
    return bend(x, at, low, left.factor, right.factor).then("sum", step(x, at, 0.0, high - low, inclusive))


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
