"""Arithmetic on values, which notices when a small branch spells one function.

`gates`, `norms` and `choices` hold the larger patterns. What matches none is recorded as it is. It is refused only if
an output needs it and no later node explains it.
"""

from __future__ import annotations

import math
from itertools import permutations, product

import numpy as np

from nnspec.formats.onnx.read.choices import bend, choice, height_at, negated, two_halves
from nnspec.formats.onnx.read.gates import gated
from nnspec.formats.onnx.read.norms import normalised, softmax, unit_length
from nnspec.formats.onnx.read.scores import is_positive
from nnspec.formats.onnx.read.values import (
    Numbers,
    Operand,
    Value,
    close,
    equal,
    fork,
    inside,
    line,
    scaled,
)

_NO_BOUND = 1e30
"""From here on a bound stands for infinity, as the largest float32 does in old opsets."""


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
    if (u := inside(b, "log_sum_exp", -1, 0)) and u is a:
        return softmax(u, "log_softmax")
    return two_halves(a, b) or _two_products(a, b) or a.then("sum", b)


def minus(a: Operand, b: Operand) -> Operand:
    return plus(a, times(b, -1.0))


def times(a: Operand, b: Operand) -> Operand:
    if not isinstance(b, Value):
        if not isinstance(a, Value):
            return a * b
        return 0.0 if equal(b, 0) and not a.owner.keeps_zeros else a.then("multiply", by=b)
    if not isinstance(a, Value):
        return times(b, a)
    if a is b:
        return power(a, 2.0)
    for x, other in ((a, b), (b, a)):
        if found := gated(x, line(other)) or normalised(x, line(other)) or unit_length(x, line(other)):
            return found
    return a.then("product", b)


def over(a: Operand, b: Operand) -> Operand:
    if isinstance(b, Value):
        if isinstance(a, Value) and is_positive(a) and b.kind == "add" and b.source is a and equal(b["by"], 1):
            return a.source.then("sigmoid") if a.kind == "exp" else a.then("softsign")
        return 1.0 if a is b else times(a, power(b, -1.0))
    return a.source.then("log10") if a.kind == "log" and close(b, math.log(10), a) else a.then("divide", by=b)


def power(x: Value, exponent: Numbers) -> Operand:
    if equal(exponent, 1):
        return x
    if equal(exponent, 2) and x.kind == "leaky_relu" and equal(x["alpha"], -1):
        x = x.source
    if equal(exponent, 2) and x.kind == "sine":  # (1 - cos 2u) / 2
        return plus(times(plus(times(x.source, 2.0), -math.pi / 2).then("sine"), 0.5), 0.5)
    if equal(exponent, -1) and (u := inside(x, "exp", 1, 1)):
        return u.then("multiply", by=-1.0).then("sigmoid")
    return x.then("power", exponent=exponent)


def exp(x: Value) -> Value:
    square, factor, shift = line(x)
    if square.kind == "power" and equal(square["exponent"], 2) and np.all(factor < 0) and equal(shift, 0):
        return square.source.then("gaussian", sharpness=np.sqrt(-factor))
    return x.source.then("exp10") if x.kind == "multiply" and close(x["by"], math.log(10), x) else x.then("exp")


def log(x: Value) -> Value:
    if u := inside(x, "exp", 1, 1):
        return u.then("softplus")
    if u := inside(x, "sigmoid", 1, 0):
        return u.then("softplus", sharpness=-1.0).then("multiply", by=-1.0)
    if x.kind == "total" and x.source.kind == "exp":
        return x.source.source.then("log_sum_exp", width=1)
    return x.source.then("log_softmax") if x.kind == "softmax" else x.then("log")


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
    return bend(x, at, height_at(a, x, at), *(slopes if largest else slopes[::-1]))


def _two_products(a: Value, b: Value) -> Operand:
    """A choice as p * test + q * (not test), or p * r + q * r as (p + q) * r, as Keras writes a layer norm."""
    first, second = line(a), line(b)
    if first.base.kind != "product" or second.base.kind != "product":
        return None
    for (p, r), (q, s) in product(permutations(first.base.sources), permutations(second.base.sources)):
        p, q, shift = scaled(p, first.factor), scaled(q, second.factor), first.shift + second.shift
        if r is s and line(r).base.kind == "power" and isinstance(both := plus(p, q), Value):
            return Value.then(times(both, r), "add", by=shift)
        if r.kind == "step" and equal(r["low"] + r["high"], 1) and equal(r["low"] * r["high"], 0) and s is negated(r):
            return choice(r, p, q).then("add", by=shift)
    return None
