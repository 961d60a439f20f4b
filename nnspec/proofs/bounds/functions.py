"""The steps of a graph that are not linear. Each bounds its values, how they change, and lines around them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import isqrt, sqrt

import numpy as np

from nnspec.program.arrays import Array
from nnspec.proofs.bounds.curves import ACCURACY, UNDERFLOW, Curve, Lines
from nnspec.proofs.bounds.intervals import ANYTHING, ONE, ROUNDING, ZERO, Interval, Mask, concatenate

_SHARES = Interval(np.array(0.0), np.array(1.0))


class Nonlinear(ABC):
    """Methods take the bounds of its sources. Lines are in its first source, value by value."""

    is_exact = False
    """Whether `eval` computes it without rounding."""
    is_layer_wide = True

    def __init__(self, sources: Sequence[int], width: int) -> None:
        self.sources, self.width = tuple(sources), width
        self.cost = 5.0 * width
        """The work of taking one row of coefficients back through it."""
        self.box_cost = 600.0 * width
        """The work of bounding it on one box."""
        self.box_values = 4 * width
        """How many values that holds at once, roughly."""

    @abstractmethod
    def bounds(self, *x: Interval) -> Interval: ...

    @abstractmethod
    def change(self, x: Sequence[Interval], moves: Sequence[Interval]) -> Interval:
        """How the exact values change when the sources move by these amounts, within x. Slopes go through alike."""

    def error(self, x: Sequence[Interval], values: Interval) -> Array | float:
        """How far `eval` may be from the exact values."""
        return self._accuracy * (values.magnitude + 1)

    def lines(self, x: Sequence[Interval], values: Interval) -> Lines:
        return level_lines(values)

    def lines_of_change(self, x: Sequence[Interval], moves: Sequence[Interval]) -> Lines:
        """Around `change`, in the first source's move."""
        return level_lines(self.change(x, moves))

    def is_bent(self, u: Interval) -> Mask:
        """Where tighter bounds on a source would give tighter lines."""
        return np.asarray(u.high - u.low > 1e-9 * u.magnitude)

    def is_defined(self, *x: Interval) -> Mask:
        """For each box."""
        return np.ones(len(x[0].low), bool)

    @property
    def _accuracy(self) -> float:
        """Of a formula that adds up the layer."""
        return ACCURACY + self.width * ROUNDING


def level_lines(values: Interval) -> Lines:
    return Lines(np.zeros((2, *values.low.shape)), np.stack([values.low, values.high]), np.zeros(values.low.shape))


class Elementwise(Nonlinear):
    is_layer_wide = False

    def __init__(self, source: int, width: int, curve: Curve) -> None:
        super().__init__([source], width)
        self._curve, self.is_exact = curve, curve.is_exact
        self.box_cost = width * curve.pieces * (50.0 if curve.is_exact else 150.0 if curve.is_straight else 900.0)
        self.box_values = width * curve.pieces * (1 if curve.is_straight else 4)

    def bounds(self, *x: Interval) -> Interval:
        return self._curve.values(x[0])

    def change(self, x: Sequence[Interval], moves: Sequence[Interval]) -> Interval:
        return self._curve.slopes(x[0]) * moves[0]

    def error(self, x: Sequence[Interval], values: Interval) -> Array | float:
        return self._curve.error(x[0], values)

    def lines(self, x: Sequence[Interval], values: Interval) -> Lines:
        return self._curve.lines(x[0], values)

    def lines_of_change(self, x: Sequence[Interval], moves: Sequence[Interval]) -> Lines:
        """The change is the move times some slope. The most that this can be is convex in the move, and the least is
        concave, so a line that holds at both ends holds between them.
        """
        slope, ends = self._curve.slopes(x[0]), np.stack([moves[0].low, moves[0].high])
        gentle, steep = slope.low * ends, slope.high * ends
        extremes = np.stack([np.minimum(gentle, steep), np.maximum(gentle, steep)])
        chords = (extremes[:, 1] - extremes[:, 0]) / (ends[1] - ends[0])
        slopes = np.fmin(np.fmax(chords, slope.low), slope.high)
        rest = extremes - slopes[:, None] * ends
        return Lines(slopes, np.stack([rest[0].min(axis=0), rest[1].max(axis=0)]), slope.magnitude * moves[0].magnitude)

    def is_bent(self, u: Interval) -> Mask:
        return self._curve.is_bent(u)

    def is_defined(self, *x: Interval) -> Mask:
        return np.asarray(self._curve.is_defined(x[0]).all(axis=-1))

    def only(self, kept: Mask) -> Elementwise:
        return Elementwise(self.sources[0], int(kept.sum()), self._curve)


class Limit(Nonlinear):
    """A column's `clip`."""

    is_exact, is_layer_wide = True, False

    def __init__(self, source: int, lows: Array, highs: Array) -> None:
        super().__init__([source], len(lows))
        self._lows, self._highs = lows, highs

    def bounds(self, *x: Interval) -> Interval:
        return Interval(np.clip(x[0].low, self._lows, self._highs), np.clip(x[0].high, self._lows, self._highs))

    def change(self, x: Sequence[Interval], moves: Sequence[Interval]) -> Interval:
        low, high = x[0].low, x[0].high
        all_inside, some_inside = (self._lows <= low) & (high <= self._highs), (self._lows < high) & (low < self._highs)
        return Interval(all_inside.astype(np.float64), (all_inside | some_inside).astype(np.float64)) * moves[0]


class Softmax(Nonlinear):
    """Or its logarithm. A second source, if any, has u[i] - u[j] for each i < j, which bounds it much more tightly."""

    def __init__(self, sources: Sequence[int], width: int, logarithm: bool) -> None:
        super().__init__(sources, width)
        self._logarithm = logarithm
        if len(sources) > 1:
            first, second = np.triu_indices(width, 1)
            self._pairs = np.full((width, width), 2 * len(first))
            self._pairs[first, second], self._pairs[second, first] = np.arange(2 * len(first)).reshape(2, -1)
            self.box_cost, self.box_values = 400.0 * width**2, 4 * width**2

    def bounds(self, *x: Interval) -> Interval:
        return self._logarithms(x) if self._logarithm else self._shares(x)

    def change(self, x: Sequence[Interval], moves: Sequence[Interval]) -> Interval:
        """Logarithm i changes by the sum over j of share j times (move i - move j), and share i by its own size times
        that. The other shares add up to 1 - share i.
        """
        shares = self._shares(x)
        if len(x) == 1:
            change = moves[0] - Interval(-_highest_other(-moves[0].low), _highest_other(moves[0].high)) | ZERO
            return change if self._logarithm else shares * change
        gains = self._by_pairs(moves[1])
        others = gains[:, ~np.eye(self.width, dtype=bool)]
        shape = (-1, self.width, self.width - 1)
        spread = Interval(others.low.reshape(shape), others.high.reshape(shape)).hull()[..., 0]
        change = (shares[:, None] * gains).sum()[..., 0] & (ONE - shares) * spread
        if self._logarithm:
            return change
        nearest_half = Interval.point(np.clip(0.5, shares.low, shares.high))
        both = Interval((shares * (ONE - shares)).low, (nearest_half * (ONE - nearest_half)).high)
        return shares * change & both * spread

    def _by_pairs(self, pairs: Interval) -> Interval:
        """[box, i, j] has u[i] - u[j]."""
        return concatenate([pairs, -pairs, Interval.point(np.zeros((len(pairs.low), 1)))])[:, self._pairs]

    def _logarithms(self, x: Sequence[Interval]) -> Interval:
        """u[i] - ln(sum of e^u[j]), which is also -ln(sum of e^(u[j] - u[i]))."""
        found = x[0] - self._log_of_sum(x[0]) if len(x) == 1 else -self._log_of_sum(-self._by_pairs(x[1]))[..., 0]
        low = found.low - self._accuracy * (np.abs(found.low) + 1)
        return Interval.between(low, np.minimum(found.high + self._accuracy * (np.abs(found.high) + 1), 0.0))

    def _log_of_sum(self, u: Interval) -> Interval:
        """ln of the sum of e^u along the last axis."""
        low, high = (np.logaddexp.reduce(end, axis=-1, keepdims=True) for end in (u.low, u.high))
        return Interval.between(low - self._accuracy * (np.abs(low) + 1), high + self._accuracy * (np.abs(high) + 1))

    def _shares(self, x: Sequence[Interval]) -> Interval:
        """The logarithms' allowance has room for the rounding of e^x."""
        logarithms = self._logarithms(x)
        return Interval(np.exp(logarithms.low), np.exp(logarithms.high)).widened(UNDERFLOW) & _SHARES


def _highest_other(values: Array) -> Array:
    """For each value, the highest of the others along the last axis. A value alone gets itself."""
    top = np.sort(values, axis=-1)[..., -2:]
    return np.where(values == top[..., -1:], top[..., :1], top[..., -1:])


class Normalise(Nonlinear):
    """Each value times one factor that depends on them all."""

    @abstractmethod
    def _factor(self, u: Interval) -> Interval:
        """Holds float64's as well."""

    def bounds(self, *x: Interval) -> Interval:
        found = x[0] * self._factor(x[0])
        return found.widened(self.error(x, found))

    def lines(self, x: Sequence[Interval], values: Interval) -> Lines:
        factor = self._factor(x[0])
        slope = np.broadcast_to(factor.middle, values.low.shape)
        rest = (x[0] * (factor - Interval.point(factor.middle))).widened(self.error(x, values))
        is_looser = ~(rest.high - rest.low < values.high - values.low)
        slope, rest = np.where(is_looser, 0.0, slope), values.where(is_looser, rest)
        return Lines(np.stack([slope, slope]), np.stack([rest.low, rest.high]), values.magnitude)


class RmsNorm(Normalise):
    def __init__(self, source: int, width: int, epsilon: float, most_squared: int, rounding_matters: bool) -> None:
        """No value's square is past `most_squared`."""
        super().__init__([source], width)
        self._epsilon = epsilon
        is_exact = isqrt(most_squared) ** 2 == most_squared
        most = sqrt(most_squared) if is_exact else np.nextafter(sqrt(most_squared), np.inf)
        self._limits = ANYTHING if rounding_matters else Interval(np.array(-most), np.array(most))
        self._rough_limits = Interval(np.array(-sqrt(width)), np.array(sqrt(width))).widened(width * self._accuracy)

    def bounds(self, *x: Interval) -> Interval:
        return super().bounds(*x) & self._limits & self._rough_limits

    def change(self, x: Sequence[Interval], moves: Sequence[Interval]) -> Interval:
        values = super().bounds(*x) & self._rough_limits
        return (moves[0] - values * (values * moves[0]).mean()) * self._factor(x[0])

    def _factor(self, u: Interval) -> Interval:
        sizes = Interval(np.maximum(np.maximum(u.low, -u.high), 0.0), u.magnitude)
        squares = (sizes * sizes).mean().widened(UNDERFLOW) + Interval.point(self._epsilon)
        roots = Interval.between(
            np.sqrt(squares.low) * (1 - self._accuracy), np.sqrt(squares.high) * (1 + self._accuracy)
        )
        return ONE / roots


class Simplemax(Normalise):
    def bounds(self, *x: Interval) -> Interval:
        one_sign = (x[0].low >= 0).all(axis=-1, keepdims=True) | (x[0].high <= 0).all(axis=-1, keepdims=True)
        return super().bounds(*x) & _SHARES.where(np.asarray(one_sign), ANYTHING)

    def change(self, x: Sequence[Interval], moves: Sequence[Interval]) -> Interval:
        return (moves[0] - self.bounds(*x) * moves[0].sum()) * self._factor(x[0])

    def error(self, x: Sequence[Interval], values: Interval) -> Array | float:
        """The sum may cancel, and its error then grows by as much."""
        cancelling = x[0].magnitude.sum(axis=-1, keepdims=True) * self._factor(x[0]).magnitude
        return np.asarray(self._accuracy * (values.magnitude + 1) * (cancelling + 1))

    def is_defined(self, *x: Interval) -> Mask:
        total = x[0].sum()[..., 0]
        return np.asarray((total.low > 0) | (total.high < 0))

    def _factor(self, u: Interval) -> Interval:
        return ONE / u.sum()
