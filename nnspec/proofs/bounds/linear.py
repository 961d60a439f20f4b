"""The linear steps of a graph. Values have a box on their first axis, and a layer's neurons on their last."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property, reduce
from operator import add

import numpy as np
from numpy.typing import NDArray

from nnspec.program.arrays import Array
from nnspec.proofs.bounds.intervals import ROUNDING, Interval, Mask, concatenate, is_short

_SMALL = 1e-140
"""Products of larger numbers do not underflow."""


class Linear(ABC):
    """A linear map of its sources' values, plus constants."""

    def __init__(self, sources: Sequence[int], width: int, constants: Array | None = None) -> None:
        self.sources, self.width, self.constants = tuple(sources), width, constants
        self.cost = 2.0 * width
        """The work of taking one row of coefficients back through it."""

    @abstractmethod
    def bounds(self, *x: Interval, with_constants: bool = True) -> Interval: ...

    @abstractmethod
    def forward(self, *x: Array) -> Array:
        """The map alone."""

    @abstractmethod
    def back(self, coefficients: Array) -> Sequence[Array]:
        """The transposed map: from coefficients on its values to those on each source's."""

    def unsigned(self, *x: Array) -> Array:
        """The map with each weight's magnitude in its place."""
        return self.forward(*x)


class Matrix(Linear):
    def __init__(self, source: int, weights: Array, constants: Array) -> None:
        super().__init__([source], len(weights), constants if constants.any() else None)
        self.weights, self._thresholds = weights, constants
        self.cost = weights.size / 16 + sum(weights.shape)

    def bounds(self, *x: Interval, with_constants: bool = True) -> Interval:
        """Each end is the sum at the corner that favours it. Rounding never reverses an order, so float64's sum at any
        other point is no further out than at that corner, whose terms therefore set the allowance.
        """
        ends = np.stack([x[0].low, -x[0].high])
        # Moving ends outwards, away from the tiny numbers, keeps any product from underflowing.
        ends = np.where(np.abs(ends) < _SMALL, np.where(ends < 0, -_SMALL, 0.0), ends)
        is_open = np.isinf(ends)
        ends[is_open] = 0.0
        thresholds = self._thresholds if with_constants else np.zeros(self.width)
        positive, negative = self._parts

        def at_corners(values: Array) -> Array:
            return np.asarray(_times(values, positive) + _times(values, negative)[::-1])

        sums = at_corners(ends) + np.stack([thresholds, -thresholds])[:, None]
        sizes = at_corners(np.abs(ends)) + np.abs(thresholds)
        allowance = sizes * self._rounding + self._underflow
        if self._is_short:
            allowance[np.asarray(is_short(ends).all(axis=(0, 2)))[:, None] & (sizes < 2.0**20)] = 0.0
        sums = np.where(np.isfinite(sizes), sums - allowance, -np.inf)
        if is_open.any():
            sums[at_corners(is_open.astype(np.float64)) > 0] = -np.inf
        found = Interval.between(sums[0], -sums[1])
        # A neuron with one weight has no sum to put in order, so interval arithmetic can follow it exactly.
        neurons, columns = self._single_weights
        if len(neurons):
            exact = _scaled(x[0][:, columns], self.weights[neurons, columns])
            exact = exact + Interval.point(thresholds[neurons]) if thresholds[neurons].any() else exact
            found.low[:, neurons], found.high[:, neurons] = exact.low, exact.high
        return found

    def forward(self, *x: Array) -> Array:
        return _times(x[0], self.weights.T)

    def back(self, coefficients: Array) -> Sequence[Array]:
        return [_times(coefficients, self.weights)]

    def unsigned(self, *x: Array) -> Array:
        positive, negative = self._parts
        return _times(x[0], positive) + _times(x[0], negative)

    def between(self, columns: Mask | slice, rows: Mask | slice) -> Matrix:
        return Matrix(self.sources[0], np.ascontiguousarray(self.weights[rows][:, columns]), self._thresholds[rows])

    @cached_property
    def _parts(self) -> tuple[Array, Array]:
        """The magnitudes of the positive weights and of the negative ones, transposed."""
        return np.maximum(self.weights.T, 0.0), np.maximum(-self.weights.T, 0.0)

    @cached_property
    def _terms(self) -> NDArray[np.intp]:
        return np.asarray(np.count_nonzero(self.weights, axis=1))

    @cached_property
    def _rounding(self) -> Array:
        return (self._terms + 2) * ROUNDING

    @cached_property
    def _single_weights(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The neurons with at most one weight that is not 0, and where that is."""
        neurons = np.flatnonzero(self._terms <= 1)
        return neurons, np.abs(self.weights[neurons]).argmax(axis=1)

    @cached_property
    def _underflow(self) -> float:
        has_tiny = any(((part > 0) & (part < _SMALL)).any() for part in self._parts)
        return 1e-300 if has_tiny else 0.0

    @cached_property
    def _is_short(self) -> bool:
        return bool(is_short(self._thresholds).all() and all(is_short(row).all() for row in self.weights))


class Weighted(Linear):
    """Value i is the sum of weights[k][i] times value i of source k, plus constants[i].

    Its bounds hold for float64 if the terms are added in this order.
    """

    def __init__(self, sources: Sequence[int], weights: Array, constants: Array | None = None) -> None:
        super().__init__(sources, weights.shape[1], constants)
        self._weights, self._are_ones = weights, (weights == 1).all(axis=1)
        self.cost *= len(weights)

    def bounds(self, *x: Interval, with_constants: bool = True) -> Interval:
        terms = [_scaled(values, weights) for values, weights in zip(x, self._weights, strict=True)]
        if with_constants and self.constants is not None:
            terms.append(Interval.point(self.constants))
        return reduce(add, terms)

    def forward(self, *x: Array) -> Array:
        return reduce(add, map(np.multiply, x, self._weights))

    def back(self, coefficients: Array) -> Sequence[Array]:
        each = zip(self._weights, self._are_ones, strict=True)
        return [coefficients if are_ones else coefficients * weights for weights, are_ones in each]

    def unsigned(self, *x: Array) -> Array:
        return reduce(add, map(np.multiply, x, np.abs(self._weights)))

    def only(self, kept: Mask) -> Weighted:
        return type(self)(
            self.sources, self._weights[:, kept], None if self.constants is None else self.constants[kept]
        )


class Unordered(Weighted):
    """The same sum, which `eval` may take in any order and with fused operations."""

    def bounds(self, *x: Interval, with_constants: bool = True) -> Interval:
        sizes = self.unsigned(*[values.magnitude for values in x])
        sizes = sizes if self.constants is None else sizes + np.abs(self.constants)
        return super().bounds(*x, with_constants=with_constants).widened(sizes * (len(x) + 2) * ROUNDING + 1e-300)


class Divide(Linear):
    def __init__(self, source: int, divisors: Array) -> None:
        super().__init__([source], len(divisors))
        self._divisors = divisors

    def bounds(self, *x: Interval, with_constants: bool = True) -> Interval:
        return x[0] / Interval.point(self._divisors)

    def forward(self, *x: Array) -> Array:
        return x[0] / self._divisors

    def back(self, coefficients: Array) -> Sequence[Array]:
        return [coefficients / self._divisors]

    def unsigned(self, *x: Array) -> Array:
        return x[0] / np.abs(self._divisors)

    def only(self, kept: Mask) -> Divide:
        return Divide(self.sources[0], self._divisors[kept])


class Pick(Linear):
    """The values at these positions, which may repeat."""

    def __init__(self, source: int, positions: NDArray[np.intp], source_width: int) -> None:
        super().__init__([source], len(positions))
        self._positions, self._source_width = positions, source_width
        self._order = np.argsort(positions, kind="stable")
        self._picked, self._starts = np.unique(positions[self._order], return_index=True)
        self.cost = 6.0 * self.width + source_width

    def bounds(self, *x: Interval, with_constants: bool = True) -> Interval:
        return x[0][..., self._positions]

    def forward(self, *x: Array) -> Array:
        return x[0][..., self._positions]

    def back(self, coefficients: Array) -> Sequence[Array]:
        spread, ordered = np.zeros((*coefficients.shape[:-1], self._source_width)), coefficients[..., self._order]
        repeats = len(self._picked) < self.width
        spread[..., self._picked] = np.add.reduceat(ordered, self._starts, axis=-1) if repeats else ordered
        return [spread]


class Join(Linear):
    """The sources' values, one after the other."""

    def __init__(self, sources: Sequence[int], widths: Sequence[int]) -> None:
        super().__init__(sources, sum(widths))
        self._starts = np.cumsum(widths[:-1])

    def bounds(self, *x: Interval, with_constants: bool = True) -> Interval:
        return concatenate(list(x))

    def forward(self, *x: Array) -> Array:
        return np.concatenate(x, axis=-1)

    def back(self, coefficients: Array) -> Sequence[Array]:
        return np.split(coefficients, self._starts, axis=-1)


class Centre(Linear):
    """Each value less the mean of all."""

    def bounds(self, *x: Interval, with_constants: bool = True) -> Interval:
        return (x[0] - x[0].mean()).widened(self.unsigned(x[0].magnitude) * 2 * ROUNDING + 1e-300)

    def forward(self, *x: Array) -> Array:
        return np.asarray(x[0] - x[0].mean(axis=-1, keepdims=True))

    def back(self, coefficients: Array) -> Sequence[Array]:
        return [self.forward(coefficients)]

    def unsigned(self, *x: Array) -> Array:
        return np.asarray(x[0] + x[0].mean(axis=-1, keepdims=True))


def _scaled(x: Interval, weights: Array) -> Interval:
    if (weights == 1).all():
        return x
    return -x if (weights == -1).all() else x * Interval.point(weights)


def _times(values: Array, matrix: Array) -> Array:
    """As one product, which is much faster than a stack of them."""
    return (values.reshape(-1, values.shape[-1]) @ matrix).reshape(*values.shape[:-1], matrix.shape[1])
