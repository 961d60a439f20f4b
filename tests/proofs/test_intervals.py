"""Interval arithmetic against fractions."""

import operator
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

from nnspec.proofs.bounds.intervals import Interval
from nnspec.proofs.bounds.linear import Matrix

SIZES = [0.0, 5e-324, 1e-310, 1e-200, 1e-17, 0.1, 1 / 3, 1 - 2**-53, 1.0, 3.0, 100.0, 2.0**53, 1e200, 1.7e308]
NUMBERS = [*SIZES, *(-size for size in SIZES[1:])]


@pytest.mark.parametrize("operation", [operator.add, operator.sub, operator.mul, operator.truediv])
@np.errstate(all="ignore")
def test_results_hold_the_exact_one_and_are_exact_where_they_can_be(operation):
    pairs = [(a, b) for a, b in product(NUMBERS, NUMBERS) if b or operation is not operator.truediv]
    found = operation(*map(Interval.point, zip(*pairs, strict=True)))
    for (a, b), low, high in zip(pairs, found.low.tolist(), found.high.tolist(), strict=True):
        exact = operation(Fraction(a), Fraction(b))
        assert low <= exact <= high, (a, b)
        if all(x == 0 or 1e-100 < abs(x) < 1e100 for x in (a, b)):
            assert high == (low if float(exact) == exact else np.nextafter(low, np.inf)), (a, b)


@np.errstate(all="ignore")
def test_open_ends():
    half_line, around_zero = Interval(np.array(0.0), np.array(np.inf)), Interval(np.array(-1.0), np.array(2.0))
    results = [half_line * Interval.point(0.0), half_line * Interval.point(-2.0), Interval.point(1.0) / around_zero]
    assert [(x.low, x.high) for x in results] == [(0, 0), (-np.inf, 0), (-np.inf, np.inf)]


@np.errstate(all="ignore")
def test_sums_hold_through_cancellation_underflow_and_overflow():
    rng = np.random.default_rng(0)
    for choices in (
        NUMBERS,
        [0.0, 1.0, -1.0, 0.5, 2.0**53],
        [0.0, 0.1, -0.1, 0.3, 1e16, -1e16],
        [0.0, 1e-200, -1e-200],
    ):
        for _ in range(15):
            weights, thresholds, x = rng.choice(choices, (4, 3)), rng.choice(choices, 4), rng.choice(choices, (5, 3))
            found, totals = Matrix(0, weights, thresholds).bounds(Interval.point(x)), Interval.point(x).sum()
            for row, neuron in product(range(5), range(4)):
                terms = map(operator.mul, map(Fraction, weights[neuron]), map(Fraction, x[row]))
                exact = sum(terms) + Fraction(thresholds[neuron])
                assert float(found.low[row, neuron]) <= exact <= float(found.high[row, neuron])
                assert float(totals.low[row, 0]) <= sum(map(Fraction, x[row])) <= float(totals.high[row, 0])
