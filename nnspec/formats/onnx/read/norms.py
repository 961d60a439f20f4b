"""Functions that are spelled as x over some measure of its size."""

from __future__ import annotations

import math

import numpy as np

from nnspec.formats.onnx.read.scores import are_shares
from nnspec.formats.onnx.read.values import (
    Line,
    Value,
    as_typed,
    close,
    equal,
    inside,
    line,
    relative,
    scaled,
)

_SHORTEST = 1.001e-6
"""The largest floor under a vector's length that is taken for a guard against dividing by 0."""


def softmax(x: Value, kind: str = "softmax") -> Value:
    """Adding one number to all inputs changes nothing, so x - max(x) is as good as x."""
    while x.kind == "log_softmax" or (x.kind == "sum" and x.sources[1].width == 1 < x.source.width):
        x = x.source
    return x.then(kind)


def normalised(x: Value, scale: Line) -> Value | None:
    """x over a measure of its size: softsign as x / (1 + |x|), simplemax as x / sum(x), or softmax."""
    if scale.base.kind != "power" or not equal(scale.shift, 0) or not equal(scale.base["exponent"], -1):
        return None
    size = scale.base.source
    if inside(size, "leaky_relu", 1, 1) is x and equal(line(size).base["alpha"], -1):
        return x.then("softsign").then("multiply", by=scale.factor)
    if size.kind == "total" and size.source is x:
        shares = x if are_shares(x) else softmax(x.source) if x.kind == "exp" else x.then("simplemax")
        return scaled(shares, scale.factor)
    return None


def unit_length(x: Value, scale: Line) -> Value | None:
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
    u, floor = inside(total.source, "power", 1, 0), floor + math.sqrt(least)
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
    return scaled(norm, same.factor * scale.factor / stretch / math.sqrt(share))


def _is_minus_mean(value: Value, x: Value) -> bool:
    total, factor, shift = line(value)
    return total.kind == "total" and total.source is x and equal(shift, 0) and close(factor, -1 / x.width, x)


def _floored(x: Value) -> tuple[Value, float]:
    """For max(u, floor) with a floor of 0 or more: u and the floor."""
    if x.kind == "clip" and x.width == 1 and x["low"] >= 0 and x["high"] == math.inf:
        return x.source, x["low"]
    return x, 0.0
