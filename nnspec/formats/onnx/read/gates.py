"""Activations that are spelled as x times a function of x, such as x * sigmoid(x)."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from nnspec.formats.onnx.read.values import (
    Line,
    Numbers,
    Value,
    close,
    equal,
    line,
    relative,
    scaled,
)

_TERMS = ("sum", "product", "power")


def gated(x: Value, gate: Line) -> Value | None:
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
    return scaled(x.then(function, sharpness=sharpness), top / sharpness)
