"""The table of functions: each activation and column transform, with its formula, its slope and its shape.

A formula passes NaN on, and gives the right limit for an infinite argument. It may pass through infinity on the way.
Parameters arrive as plain Python values, so a formula may branch on them.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from math import inf, nan, pi, sqrt
from typing import Any

from nnspec.program.primitives import Math, Points, Value

Formula = Callable[..., Value]
Places = Callable[..., Sequence[float]]
"""Values of u, given the function's parameters."""

_HUGE = 1e30
"""Stands in for infinity where that would give NaN. Every formula is flat long before, and float32 holds it."""


def _at(*places: float) -> Places:
    return lambda **parameters: places


@dataclass(frozen=True)
class Function:
    """Between two neighbours among its turns, bends, corners and jumps, a function is smooth, only rises or only falls,
    and curves one way or not at all. Where it has a period, those places repeat.
    """

    name: str
    formula: Formula
    """`formula(m, u, **parameters)`."""
    slope: Formula
    """The derivative, called alike. A layer-wide one takes the gradient of its values after u, and gives that of u."""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """Names and defaults, in canonical order. None marks one without a fixed default."""
    sharpness: float = 1.0
    layer_wide: bool = False
    turns: Places = field(default=_at())
    """Where the slope is 0 and changes its sign."""
    bends: Places = field(default=_at())
    """Where the curvature changes its sign."""
    corners: Places = field(default=_at())
    """Where the slope changes at a stroke."""
    jumps: Places = field(default=_at())
    period: float | None = None
    straight: bool = False
    """Whether it is made of straight lines."""
    domain: Places = field(default=_at(-inf, inf))
    """The ends of the interval that it takes. Its formula gives NaN beyond them, and perhaps on them."""


FUNCTIONS: dict[str, Function] = {}
"""The activations, by their names in a model file."""
TRANSFORMS: dict[str, Function] = {}
"""What a column can apply, by their names in a model file. Each only rises."""
INVERSES: dict[str, Function] = {}
"""The inverse of each transform, under the transform's name."""


def function(table: dict[str, Function] = FUNCTIONS, name: str = "", **facts: Any) -> Callable[[Formula], Formula]:
    """Enter the formula below into a table, under its own name unless another is given."""

    def enter(formula: Formula) -> Formula:
        table[name or formula.__name__] = Function(formula.__name__, formula, **facts)
        return formula

    return enter


def _curve(m: Math, u: Value, points: Points) -> Value:
    return m.along(u, points)


def _curve_slope(m: Math, u: Value, points: Points) -> Value:
    slope: Value = None
    for (x0, y0), (x1, y1) in pairwise(points):
        rise = (y1 - y0) / (x1 - x0)
        slope = rise if slope is None else m.where(u >= x0, rise, slope)
    return slope


CURVE = Function("curve", _curve, _curve_slope, corners=lambda points: [x for x, _ in points[1:-1]], straight=True)
"""A column's `points`."""

# Activations of one value.


@function(slope=lambda m, u: 1.0, straight=True)
def identity(m: Math, u: Value) -> Value:
    return u


@function(slope=lambda m, u, weights: 1.0 / weights, straight=True)
def mean(m: Math, u: Value, weights: int) -> Value:
    return u / float(weights)


@function(
    parameters={"min": -1.0, "max": 1.0},
    slope=lambda m, u, min, max: m.where(u > min, m.where(u < max, 1.0, 0.0), 0.0),
    corners=lambda min, max: (min, max),
    straight=True,
)
def clamp(m: Math, u: Value, min: float, max: float) -> Value:
    return m.min(m.max(u, min), max)


@function(
    parameters={"at": 0.0, "low": 0.0, "high": 1.0, "inclusive": False},
    slope=lambda m, u, **_: 0.0,
    jumps=lambda at, **_: (at,),
    straight=True,
)
def step(m: Math, u: Value, at: float, low: float, high: float, inclusive: bool) -> Value:
    above, below = (u >= at, u < at) if inclusive else (u > at, u <= at)
    return m.where(above, high, m.where(below, low, u))


@function(
    parameters={"points": None, "outside": None},
    slope=lambda m, u, points, outside: m.where(
        u < points[0][0], 0.0, m.where(u >= points[-1][0], 0.0, _curve_slope(m, u, points))
    ),
    corners=lambda points, outside: [x for x, _ in points],
    jumps=lambda points, outside: [points[end][0] for end in (0, -1) if points[end][1] != outside[end]],
    straight=True,
)
def piecewise(m: Math, u: Value, points: Points, outside: tuple[float, float]) -> Value:
    (first, _), (last, last_value) = points[0], points[-1]
    inside = m.where(u >= last, last_value, m.along(u, points))
    return m.where(u < first, outside[0], m.where(u > last, outside[1], inside))


def _sigmoid_slope(m: Math, u: Value) -> Value:
    return m.sigmoid(u) * m.sigmoid(-u)


@function(slope=_sigmoid_slope, bends=_at(0.0))
def sigmoid(m: Math, u: Value) -> Value:
    return m.sigmoid(u)


@function(slope=lambda m, u: 2.0 * _sigmoid_slope(m, u), bends=_at(0.0), sharpness=2.0)
def bipolar_sigmoid(m: Math, u: Value) -> Value:
    return m.tanh(u * 0.5)


def _tanh_slope(m: Math, u: Value) -> Value:
    return 4.0 * _sigmoid_slope(m, 2.0 * u)  # Unlike 1 - tanh², this keeps its digits where tanh is nearly 1.


@function(slope=_tanh_slope, bends=_at(0.0))
def tanh(m: Math, u: Value) -> Value:
    return m.tanh(u)


@function(slope=lambda m, u: m.exp(u))
def exp(m: Math, u: Value) -> Value:
    return m.exp(u)


def _cosine(m: Math, u: Value) -> Value:
    half = m.sin(u * 0.5)
    return 1.0 - 2.0 * half * half


@function(slope=_cosine, turns=_at(pi / 2, 3 * pi / 2), bends=_at(0.0, pi), period=2 * pi)
def sine(m: Math, u: Value) -> Value:
    return m.sin(u)


@function(slope=lambda m, u: 1.0 / (1.0 + m.abs(u)) / (1.0 + m.abs(u)), bends=_at(0.0))
def softsign(m: Math, u: Value) -> Value:
    u = clamp(m, u, -_HUGE, _HUGE)
    return u / (1.0 + m.abs(u))


@function(
    slope=lambda m, u: -2.0 * clamp(m, u, -_HUGE, _HUGE) * gaussian(m, u),
    turns=_at(0.0),
    bends=_at(-sqrt(0.5), sqrt(0.5)),
)
def gaussian(m: Math, u: Value) -> Value:
    return m.exp(-(u * u))


@function(slope=lambda m, u: m.where(u > 0.0, 1.0, 0.0), corners=_at(0.0), straight=True)
def relu(m: Math, u: Value) -> Value:
    return m.max(u, 0.0)


@function(
    parameters={"alpha": 0.01}, slope=lambda m, u, alpha: m.where(u > 0.0, 1.0, alpha), corners=_at(0.0), straight=True
)
def leaky_relu(m: Math, u: Value, alpha: float) -> Value:
    return m.where(u > 0.0, u, u * alpha) if alpha else relu(m, u)


@function(
    parameters={"alpha": 1.0}, slope=lambda m, u, alpha: m.where(u > 0.0, 1.0, m.exp(u) * alpha), corners=_at(0.0)
)
def elu(m: Math, u: Value, alpha: float) -> Value:
    return m.where(u > 0.0, u, m.expm1(u) * alpha)


@function(
    slope=lambda m, u: m.normal(u) + clamp(m, u, -_HUGE, _HUGE) * m.exp(-0.5 * u * u) / sqrt(2 * pi),
    turns=_at(-0.7517915246935645),
    bends=_at(-sqrt(2), sqrt(2)),
)
def gelu(m: Math, u: Value) -> Value:
    return m.max(u, -_HUGE) * m.normal(u)


def _gelu_gate(u: Value) -> Value:
    """Twice the argument of tanh, since (1 + tanh x) / 2 = sigmoid(2x), which loses no digits for negative x."""
    return (u + u * u * u * 0.044715) * sqrt(8 / pi)


def _gelu_tanh_slope(m: Math, u: Value) -> Value:
    u = clamp(m, u, -100.0, 100.0)
    gate = _gelu_gate(u)
    return m.sigmoid(gate) + u * _sigmoid_slope(m, gate) * (1.0 + u * u * (3 * 0.044715)) * sqrt(8 / pi)


@function(slope=_gelu_tanh_slope, turns=_at(-0.7524614220710163), bends=_at(-1.4185040087908283, 1.4185040087908283))
def gelu_tanh(m: Math, u: Value) -> Value:
    return m.max(u, -_HUGE) * m.sigmoid(_gelu_gate(u))


@function(
    slope=lambda m, u: m.sigmoid(u) + clamp(m, u, -_HUGE, _HUGE) * _sigmoid_slope(m, u),
    turns=_at(-1.2784645427610737),
    bends=_at(-2.3993572805154675, 2.3993572805154675),
)
def silu(m: Math, u: Value) -> Value:
    return m.max(u, -_HUGE) * m.sigmoid(u)


@function(slope=lambda m, u: m.sigmoid(u))
def softplus(m: Math, u: Value) -> Value:
    return m.max(u, 0.0) + m.log1p(m.exp(-m.abs(u)))


@function(
    slope=lambda m, u: (
        m.tanh(softplus(m, u)) + clamp(m, u, -_HUGE, _HUGE) * _tanh_slope(m, softplus(m, u)) * m.sigmoid(u)
    ),
    turns=_at(-1.1924312145154952),
    bends=_at(-2.256376396360793, 1.4905711794854284),
)
def mish(m: Math, u: Value) -> Value:
    return m.max(u, -_HUGE) * m.tanh(softplus(m, u))


@function(
    slope=lambda m, u: m.where(u >= 3.0, 1.0, m.where(u > -3.0, u / 3.0 + 0.5, 0.0)),
    turns=_at(-1.5),
    corners=_at(-3.0, 3.0),
)
def hard_swish(m: Math, u: Value) -> Value:
    return m.where(u > 3.0, u, m.where(u <= -3.0, 0.0, u * (u + 3.0) / 6.0))


# Activations of a whole layer.


def _softmax_slope(m: Math, u: Value, gradient: Value) -> Value:
    shares = softmax(m, u)
    return shares * (gradient - m.sum(gradient * shares))


@function(slope=_softmax_slope, layer_wide=True)
def softmax(m: Math, u: Value) -> Value:
    powers = m.exp(u - m.largest(u))
    return powers / m.sum(powers)


@function(slope=lambda m, u, gradient: gradient - softmax(m, u) * m.sum(gradient), layer_wide=True)
def log_softmax(m: Math, u: Value) -> Value:
    u = u - m.largest(u)
    return u - m.log(m.sum(m.exp(u)))


def _room_to_add(m: Math, u: Value) -> Value:
    """A factor that keeps a sum of the values from overflowing. As a power of two, it changes no digit."""
    return m.where(m.largest(m.abs(u)) > _HUGE, 2.0**-32, 1.0)


@function(slope=lambda m, u, gradient: (gradient - m.sum(gradient * simplemax(m, u))) / m.sum(u), layer_wide=True)
def simplemax(m: Math, u: Value) -> Value:
    u = u * _room_to_add(m, u)
    return u / m.sum(u)


def _inverse_rms(m: Math, u: Value, epsilon: Value) -> Value:
    """1 / √(mean u² + epsilon). Values whose squares could overflow are made smaller first."""
    top = m.largest(m.abs(u))
    shrink = m.where(top > 1e15, 1.0 / top, 1.0)
    u = u * shrink
    return shrink / m.sqrt(m.sum(u * u) / m.count(u) + shrink * shrink * epsilon)


def _centred(m: Math, u: Value) -> Value:
    """Far from 0 the mean is rounded coarsely, so what that leaves is taken out in a second pass."""
    u = u - m.sum(u) / m.count(u)
    return u - m.sum(u) / m.count(u)


def _rms_norm_slope(m: Math, u: Value, gradient: Value, epsilon: float) -> Value:
    factor = _inverse_rms(m, u, epsilon)
    values = u * factor
    return (gradient - values * (m.sum(gradient * values) / m.count(u))) * factor


@function(
    parameters={"epsilon": 1e-5},
    slope=lambda m, u, gradient, epsilon: _centred(m, _rms_norm_slope(m, _centred(m, u), gradient, epsilon)),
    layer_wide=True,
)
def layer_norm(m: Math, u: Value, epsilon: float) -> Value:
    room = _room_to_add(m, u)
    return rms_norm(m, _centred(m, u * room), room * room * epsilon)


@function(parameters={"epsilon": 1e-5}, slope=_rms_norm_slope, layer_wide=True)
def rms_norm(m: Math, u: Value, epsilon: Value) -> Value:
    return u * _inverse_rms(m, u, epsilon)


# Column transforms, each with its inverse. `power` is the file's `lambda`, which Python reserves.

_LN_10 = 2.302585092994046
_NO_POWER = 1e-19
"""Below this, a power gives the logarithm to the last digit, and dividing by it could underflow."""


@function(TRANSFORMS, slope=lambda m, u: 1.0 / u, domain=_at(0.0, inf))
def log(m: Math, u: Value) -> Value:
    return m.where(u > 0.0, m.log(u), nan)


INVERSES["log"] = FUNCTIONS["exp"]


@function(TRANSFORMS, slope=lambda m, u: 1.0 / (u * _LN_10), domain=_at(0.0, inf))
def log10(m: Math, u: Value) -> Value:
    return log(m, u) / _LN_10


@function(INVERSES, "log10", slope=lambda m, u: exp10(m, u) * _LN_10)
def exp10(m: Math, u: Value) -> Value:
    return m.exp(u * _LN_10)


@function(TRANSFORMS, slope=lambda m, u: 1.0 / (1.0 + u), domain=_at(-1.0, inf))
def log1p(m: Math, u: Value) -> Value:
    return m.where(u > -1.0, m.log1p(u), nan)


@function(INVERSES, "log1p", slope=lambda m, u: m.exp(u))
def expm1(m: Math, u: Value) -> Value:
    return m.expm1(u)


@function(TRANSFORMS, "sqrt", slope=lambda m, u: 0.5 / m.sqrt(u), domain=_at(0.0, inf))
def square_root(m: Math, u: Value) -> Value:
    return m.where(u >= 0.0, m.sqrt(u), nan)


@function(INVERSES, "sqrt", slope=lambda m, u: 2.0 * u, domain=_at(0.0, inf))
def square(m: Math, u: Value) -> Value:
    return m.where(u >= 0.0, u * u, nan)


def _raised(m: Math, logarithm: Value, power: float) -> Value:
    """(x^power - 1) / power, from the logarithm of x."""
    return logarithm if abs(power) < _NO_POWER else m.expm1(logarithm * power) / power


def _lowered(m: Math, u: Value, power: float) -> Value:
    """The logarithm that `_raised` turns into u."""
    return u if abs(power) < _NO_POWER else log1p(m, u * power) / power


def _reach(power: float) -> float:
    """How far `_raised` rises."""
    return -1 / power if power <= -_NO_POWER else inf


@function(
    TRANSFORMS,
    parameters={"power": None},
    slope=lambda m, u, power: m.exp(m.log(u) * (power - 1)),
    domain=_at(0.0, inf),
)
def box_cox(m: Math, u: Value, power: float) -> Value:
    return _raised(m, log(m, u), power)


@function(
    INVERSES,
    "box_cox",
    parameters={"power": None},
    slope=lambda m, u, power: m.exp(_lowered(m, u, power) * (1 - power)),
    domain=lambda power: (-_reach(-power), _reach(power)),
)
def inverse_box_cox(m: Math, u: Value, power: float) -> Value:
    return m.exp(_lowered(m, u, power))


@function(
    TRANSFORMS,
    parameters={"power": None},
    slope=lambda m, u, power: m.exp(m.log1p(m.abs(u)) * m.where(u >= 0.0, power - 1, 1 - power)),
)
def yeo_johnson(m: Math, u: Value, power: float) -> Value:
    logarithm = m.log1p(m.abs(u))
    return m.where(u >= 0.0, _raised(m, logarithm, power), -_raised(m, logarithm, 2 - power))


@function(
    INVERSES,
    "yeo_johnson",
    parameters={"power": None},
    slope=lambda m, u, power: m.exp(
        m.where(u >= 0.0, _lowered(m, u, power) * (1 - power), _lowered(m, -u, 2 - power) * (power - 1))
    ),
    domain=lambda power: (-_reach(2 - power), _reach(power)),
)
def inverse_yeo_johnson(m: Math, u: Value, power: float) -> Value:
    return m.where(u >= 0.0, m.expm1(_lowered(m, u, power)), -m.expm1(_lowered(m, -u, 2 - power)))
