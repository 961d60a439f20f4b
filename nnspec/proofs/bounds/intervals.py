"""Interval arithmetic that rounds outwards, and only where a result is inexact, so that 100 * [0, 1] is [0, 100].

Rounding to the nearest float never reverses an order. So a result holds the exact values and float64's alike.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nnspec.program.arrays import Array

Mask = NDArray[np.bool_]

ROUNDING = 2.0**-51
"""Four times the relative error of one operation. A sum of n products, in any order, is off by a quarter of n times
this, times the sum of their magnitudes. That leaves room for our own rounding, that of `eval`, and the allowance's.
"""
_LARGEST = float(np.finfo(np.float64).max)


@dataclass(frozen=True, eq=False, slots=True)
class Interval:
    """Real numbers from `low` to `high`, for each element. An infinite end is open, and no end is NaN."""

    low: Array
    high: Array

    @staticmethod
    def point(values: ArrayLike) -> Interval:
        array = np.asarray(values, np.float64)
        return Interval(array, array)

    @staticmethod
    def between(low: Array, high: Array) -> Interval:
        """From computed ends. NaN says nothing, and an end that overflowed is at least the largest float."""
        return Interval(np.minimum(np.fmax(low, -np.inf), _LARGEST), np.maximum(np.fmin(high, np.inf), -_LARGEST))

    @property
    def magnitude(self) -> Array:
        return np.maximum(-self.low, self.high)

    @property
    def middle(self) -> Array:
        return self.low / 2 + self.high / 2

    def __getitem__(self, index: Any) -> Interval:
        return Interval(self.low[index], self.high[index])

    def __and__(self, other: Interval) -> Interval:
        return Interval(np.maximum(self.low, other.low), np.minimum(self.high, other.high))

    def __or__(self, other: Interval) -> Interval:
        """The least interval that holds both."""
        return Interval(np.minimum(self.low, other.low), np.maximum(self.high, other.high))

    def where(self, condition: Mask, otherwise: Interval) -> Interval:
        return Interval(np.where(condition, self.low, otherwise.low), np.where(condition, self.high, otherwise.high))

    def widened(self, margin: Array | float) -> Interval:
        """The margin must have room for the rounding of this subtraction and addition."""
        return Interval.between(self.low - margin, self.high + margin)

    def __neg__(self) -> Interval:
        return Interval(-self.high, -self.low)

    def __add__(self, other: Interval) -> Interval:
        return Interval.between(_sum_below(self.low, other.low), -_sum_below(-self.high, -other.high))

    def __sub__(self, other: Interval) -> Interval:
        return self + -other

    def __mul__(self, other: Interval) -> Interval:
        products = [_product(mine, theirs) for mine in self._ends() for theirs in other._ends()]
        lows, highs = zip(*products, strict=True)
        return Interval.between(np.minimum.reduce(lows), np.maximum.reduce(highs))

    def __truediv__(self, other: Interval) -> Interval:
        """Unbounded where `other` holds 0."""
        quotients = [_quotient(mine, theirs) for mine in self._ends() for theirs in other._ends()]
        lows, highs = zip(*quotients, strict=True)
        result = Interval.between(np.minimum.reduce(lows), np.maximum.reduce(highs))
        return result.where((other.low > 0) | (other.high < 0), ANYTHING)

    def sum(self) -> Interval:
        """Along the last axis, which stays with a length of 1."""
        share = ROUNDING * self.low.shape[-1]
        low, high = self.low - share * np.abs(self.low), self.high + share * np.abs(self.high)
        return Interval.between(low.sum(-1, keepdims=True), high.sum(-1, keepdims=True))

    def mean(self) -> Interval:
        return self.sum() / Interval.point(self.low.shape[-1])

    def hull(self) -> Interval:
        """Of the values along the last axis, which stays with a length of 1."""
        return Interval(self.low.min(-1, keepdims=True), self.high.max(-1, keepdims=True))

    def _ends(self) -> tuple[Array, ...]:
        return (self.low,) if self.low is self.high else (self.low, self.high)


ANYTHING = Interval(np.array(-np.inf), np.array(np.inf))
ZERO, ONE = Interval.point(0.0), Interval.point(1.0)


def concatenate(parts: list[Interval]) -> Interval:
    return Interval(np.concatenate([x.low for x in parts], -1), np.concatenate([x.high for x in parts], -1))


def is_short(values: Array) -> Mask:
    """Multiples of 2^-16. Sums of their products are exact while the magnitudes add up to less than 2^20."""
    scaled = values * 2.0**16
    return np.asarray(scaled == np.rint(scaled))


def _sum_below(a: Array, b: Array) -> Array:
    """a + b, rounded down. Knuth's two-sum gives what the rounding lost, or NaN."""
    total = a + b
    part = total - a
    lost = (a - (total - part)) + (b - part)
    return np.where(lost >= 0, total, np.nextafter(total, -np.inf))


def _product(a: Array, b: Array) -> tuple[Array, Array]:
    """a * b, rounded down and up. Zero times an open end is zero. Dekker's method gives what the rounding lost."""
    product = a * b
    (a1, a2), (b1, b2) = _halves(a), _halves(b)
    lost = a2 * b2 - (((product - a1 * b1) - a2 * b1) - a1 * b2)
    size = np.abs(product)
    lost = np.where((size > 1e-280) & (size < 1e300), lost, np.nan)  # The method fails near under- and overflow.
    low = np.where(lost >= 0, product, np.nextafter(product, -np.inf))
    high = np.where(lost <= 0, product, np.nextafter(product, np.inf))
    sign = np.sign(a) * np.sign(b)
    low, high = np.where(sign > 0, np.maximum(low, 0.0), low), np.where(sign < 0, np.minimum(high, 0.0), high)
    return np.where(sign == 0, 0.0, low), np.where(sign == 0, 0.0, high)


def _halves(a: Array) -> tuple[Array, Array]:
    """Two numbers of 26 bits that add up to a."""
    spread = a * (2.0**27 + 1)
    first = spread - (spread - a)
    return first, a - first


def _quotient(a: Array, b: Array) -> tuple[Array, Array]:
    """a / b, rounded down and up. Multiplying back shows on which side the nearest float lies."""
    a, b = a * np.sign(b), np.abs(b)
    quotient = a / b
    below, above = _product(quotient, b)
    low = np.where(above <= a, quotient, np.nextafter(quotient, -np.inf))
    high = np.where(below >= a, quotient, np.nextafter(quotient, np.inf))
    return low, high
