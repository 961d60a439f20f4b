"""The activation functions, each defined once.

A function overwrites its argument, which holds a neuron in each row: (neurons,) for one input, or (neurons, inputs).
The caller silences numpy's overflow warnings, so a formula may pass through infinity if it ends on the right value.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nnspec.program import bulk
from nnspec.program.arrays import Array

Points = tuple[tuple[float, float], ...]
# By item size. For one row, converting a Python float would cost numpy as much as the arithmetic.
_ZERO: dict[int, Array] = {8: np.zeros((), np.float64), 4: np.zeros((), np.float32)}
_ONE: dict[int, Array] = {8: np.ones((), np.float64), 4: np.ones((), np.float32)}


@dataclass(frozen=True)
class Function:
    apply: Callable[..., object]
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """Names and defaults, in canonical order. `points` has no default, and that of `outside` depends on it."""
    sharpness: float = 1.0
    layer_wide: bool = False
    gain: float = 1.0
    """`apply` takes gain * u. Joined with the sharpness, that often saves a pass over the values."""


def identity(u: Array) -> None:
    pass


def mean(u: Array, weights: int) -> None:
    u /= weights


def clamp(u: Array, min: float, max: float) -> None:
    np.minimum(np.maximum(u, min, out=u), max, out=u)


def step(u: Array, at: float, low: float, high: float, inclusive: bool) -> None:
    np.copyto(u, np.where(u >= at if inclusive else u > at, high, low), where=~np.isnan(u))


def piecewise(u: Array, points: Points, outside: tuple[float, float]) -> None:
    u[...] = np.interp(u, [x for x, _ in points], [y for _, y in points], *outside)


def sigmoid_of_negative(u: Array) -> None:
    one = _ONE[u.itemsize]
    np.divide(one, np.add((bulk.exp if u.ndim > 1 else np.exp)(u, u), one, u), u)


def tanh(u: Array) -> None:
    (bulk.tanh if u.ndim > 1 else np.tanh)(u, u)


def exp(u: Array) -> None:
    np.exp(u, u)


def sine(u: Array) -> None:
    np.sin(u, u)


def softsign(u: Array) -> None:
    clamp(u, -1e30, 1e30)  # The result is 1 long before, and infinity would give NaN.
    u /= 1.0 + np.abs(u)


def gaussian(u: Array) -> None:
    np.exp(np.negative(np.square(u, u), u), u)


def relu(u: Array) -> None:
    np.maximum(u, _ZERO[u.itemsize], out=u)


def leaky_relu(u: Array, alpha: float) -> None:
    below = np.minimum(u, 0.0)
    relu(u)
    u += alpha * below


def elu(u: Array, alpha: float) -> None:
    below = np.expm1(np.minimum(u, 0.0))
    relu(u)
    u += alpha * below


def gelu(u: Array) -> None:
    from scipy.special import ndtr  # Slow to import, and few networks need it.

    np.maximum(u, -1e30, out=u)
    u *= ndtr(u)


def silu(u: Array) -> None:
    gate = -np.maximum(u, -1e30, out=u)
    sigmoid_of_negative(gate)
    u *= gate


def softplus(u: Array) -> None:
    tail = np.log1p(np.exp(-np.abs(u)))
    relu(u)
    u += tail


def softmax(u: Array) -> None:
    u -= u.max(axis=0)
    np.exp(u, u)
    u /= u.sum(axis=0)


def log_softmax(u: Array) -> None:
    u -= u.max(axis=0)
    u -= np.log(np.exp(u).sum(axis=0))


def simplemax(u: Array) -> None:
    _, exponent = np.frexp(np.abs(u).max(axis=0))
    np.ldexp(u, -exponent, out=u)  # Exact, and keeps the sum from overflowing.
    u /= u.sum(axis=0)


FUNCTIONS: Mapping[str, Function] = {
    "identity": Function(identity),
    "mean": Function(mean),
    "clamp": Function(clamp, {"min": -1.0, "max": 1.0}),
    "step": Function(step, {"at": 0.0, "low": 0.0, "high": 1.0, "inclusive": False}),
    "piecewise": Function(piecewise, {"points": None, "outside": None}),
    "sigmoid": Function(sigmoid_of_negative, gain=-1.0),
    "bipolar_sigmoid": Function(tanh, sharpness=2.0, gain=0.5),
    "tanh": Function(tanh),
    "exp": Function(exp),
    "sine": Function(sine),
    "softsign": Function(softsign),
    "gaussian": Function(gaussian),
    "relu": Function(relu),
    "leaky_relu": Function(leaky_relu, {"alpha": 0.01}),
    "elu": Function(elu, {"alpha": 1.0}),
    "gelu": Function(gelu),
    "silu": Function(silu),
    "softplus": Function(softplus),
    "softmax": Function(softmax, layer_wide=True),
    "log_softmax": Function(log_softmax, layer_wide=True),
    "simplemax": Function(simplemax, layer_wide=True),
}
