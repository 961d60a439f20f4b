"""The few primitives that every formula is written in. Each back end supplies them for its own kind of value."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cache
from typing import Any

import numpy as np

Value = Any
"""A layer's values as a back end holds them: an array, a C expression, a tensor in a graph.

Values take + - * / with each other and with floats on either side, and unary minus. Comparing one with < <= > >= gives
a condition for `Math.where`, which is false for NaN.
"""
Points = tuple[tuple[float, float], ...]

# Φ(-a) = e^(-a²/2) · t · p(t) with t = 5 / (5 + a). These are p's Chebyshev coefficients, for a from 0 to 40.
_NORMAL_TAIL = (
    0.2287613852174938, 0.18769547803980854, 0.06239321990510727, 0.016855086798726566, 0.0036355001775807668,
    0.000594975357989259, 6.370379293973851e-05, 1.5698427285342095e-06, -8.04159039403197e-07,
    -1.2105025354029165e-07, 3.308649882150314e-09, 2.7183472770281044e-09, 1.0927126635831207e-10,
    -5.5934761183856093e-11, -4.787176457693579e-12, 1.2646788868103565e-12, 1.4346874030116182e-13,
    -3.345005771673991e-14, -3.806916736616001e-15, 1.0241468488385621e-15, 8.77341303649086e-17,
    -3.429822009880907e-17,
)  # fmt: skip


class Math(ABC):
    """A back end supplies the abstract methods, and replaces the others where it has something native."""

    epsilon = 2.0**-52
    """The gap between 1 and the next number."""

    @abstractmethod
    def where(self, condition: Value, then: Value, otherwise: Value) -> Value:
        """Both branches may be computed, so the one that is not taken may be infinite or NaN."""

    @abstractmethod
    def exp(self, u: Value) -> Value: ...

    @abstractmethod
    def expm1(self, u: Value) -> Value: ...

    @abstractmethod
    def log(self, u: Value) -> Value: ...

    @abstractmethod
    def log1p(self, u: Value) -> Value: ...

    @abstractmethod
    def sqrt(self, u: Value) -> Value: ...

    @abstractmethod
    def tanh(self, u: Value) -> Value: ...

    @abstractmethod
    def sin(self, u: Value) -> Value: ...

    @abstractmethod
    def along(self, u: Value, points: Points) -> Value:
        """y0 + (u - x0) / (x1 - x0) * (y1 - y0), from the last point with x0 <= u. The outer lines continue."""

    @abstractmethod
    def sum(self, u: Value) -> Value:
        """Of a layer's values, added in order."""

    @abstractmethod
    def largest(self, u: Value) -> Value:
        """Of a layer's values."""

    @abstractmethod
    def count(self, u: Value) -> Value:
        """How many values the layer has."""

    def max(self, u: Value, low: float) -> Value:
        """NaN stays NaN."""
        return self.where(u < low, low, u)

    def min(self, u: Value, high: float) -> Value:
        """NaN stays NaN."""
        return self.where(u > high, high, u)

    def abs(self, u: Value) -> Value:
        return self.where(u < 0.0, -u, u)

    def sigmoid(self, u: Value) -> Value:
        return 1.0 / (1.0 + self.exp(-u))

    def normal(self, u: Value) -> Value:
        """The normal distribution function Φ, which keeps its relative accuracy far into the lower tail."""
        distance = self.min(self.abs(u), 40.0)
        t = 5.0 / (5.0 + distance)
        centred = t * 2.25 - 1.25
        polynomial, *rest = _tail_polynomial(self.epsilon)
        for coefficient in rest:
            polynomial = polynomial * centred + coefficient
        tail = self.exp(-0.5 * distance * distance) * t * polynomial
        return self.where(u > 0.0, 1.0 - tail, tail)


@cache
def _tail_polynomial(epsilon: float) -> list[float]:
    """Coefficients from the highest power down, as many as the precision can use."""
    series = np.polynomial.chebyshev.chebtrim(_NORMAL_TAIL, epsilon / 16)
    return [float(coefficient) for coefficient in np.polynomial.chebyshev.cheb2poly(series)[::-1]]
