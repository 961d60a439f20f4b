"""Proving that the outputs never meet some comparisons: the work behind `within`, `class` and VNN-LIB."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nnspec.program.arrays import Array
from nnspec.proofs.bounds.graph import Graph
from nnspec.proofs.bounds.intervals import ROUNDING, Interval, Mask
from nnspec.proofs.bounds.linear import Matrix
from nnspec.proofs.bounds.propagation import Bounds
from nnspec.proofs.branching import SETTLED, Boxes, Claim, likely_points, plan_for
from nnspec.proofs.domain import Domain
from nnspec.proofs.effort import CALL, SECOND, Effort
from nnspec.proofs.points import NUMBER
from nnspec.proofs.search import Search

_STRETCHES = (1.0, 30.0, 1e3, 1e6, 1e12, 1e50, 1e300)
"""How many times wider than expected an open domain is searched, in turn."""
_NEAR = 1e-7
"""A point that is this near to being forbidden is checked, as rounding may have hidden the rest."""


@dataclass(frozen=True, slots=True)
class Comparison:
    """The sum of weights times the values at their positions is at least `limit`, or above it."""

    weights: tuple[tuple[int, float], ...]
    limit: float
    strict: bool
    doubt: float = 0.0
    """So near to its limit, it counts as neither met nor missed."""


@dataclass(frozen=True, eq=False)
class Forbidden:
    """Comparison r is weights[r] · values >= limits[r], or > where it is `strict`.

    A row of inputs is forbidden if it meets every comparison of some group.
    """

    operation: int
    """Whose values are compared."""
    weights: Array
    limits: Array
    strict: Mask
    groups: NDArray[np.intp]
    """(groups, comparisons). A short group repeats one."""
    doubt: Array

    @classmethod
    def of(cls, groups: Sequence[Sequence[Comparison]], operation: int, width: int) -> Forbidden:
        filled = [group or [Comparison((), 0.0, False)] for group in groups]  # Which is always met.
        rows = {comparison: None for group in filled for comparison in group}
        places, weights = {comparison: row for row, comparison in enumerate(rows)}, np.zeros((len(rows), width))
        for comparison, row in places.items():
            for position, weight in comparison.weights:
                weights[row, position] = weight
        longest = max(map(len, filled))
        members = np.array([np.resize([places[comparison] for comparison in group], longest) for group in filled])
        limits, strict = np.array([row.limit for row in rows]), np.array([row.strict for row in rows])
        return cls(operation, weights, limits, strict, members, np.array([row.doubt for row in rows]))

    def surely_missed(self, highest: Array) -> Mask:
        limits = self.limits - self.doubt
        return np.asarray((highest < limits) | (self.strict & (highest == limits)))

    def surely_met(self, lowest: Array) -> Mask:
        limits = self.limits + self.doubt
        return np.asarray((lowest > limits) | (~self.strict & (lowest == limits)))


class Outcomes(Claim):
    """Each group is a goal. Its bound is on how far all of its comparisons can pass their limits at once."""

    def __init__(self, domain: Domain, graph: Graph, step: int, forbidden: Forbidden, effort: Effort) -> None:
        """`step` gives the forbidden operation's values."""
        graph = graph.copy()
        self._compared = graph.add(Matrix(step, forbidden.weights, np.zeros(len(forbidden.weights))))
        super().__init__(domain, plan_for(domain, graph), len(forbidden.groups))
        self._forbidden, self._search, self._rounds = forbidden, Search(domain, effort), 0
        self._nearest, self._next_search = -np.inf, 0.0

    def examine(self, boxes: Boxes, effort: Effort) -> tuple[Boxes, Array]:
        # The first bounds on a huge network must leave some effort for the search.
        bounds = self.bounds(boxes, effort if self._rounds else effort.part(0.5))
        self._rounds += 1
        widths = (boxes.high - boxes.low)[:, NUMBER]
        coefficients = self._bound_groups(bounds, boxes)
        rows = np.flatnonzero((boxes.limits > SETTLED).any(axis=1))
        if not len(rows):
            return boxes[rows], boxes.low[rows, 0]
        self.may_lack_outputs = not bounds.is_defined.all()
        blame, slopes = bounds.blame(self._compared, coefficients[rows, boxes.limits[rows].argmax(axis=1)], rows)
        points = likely_points(self.domain, boxes[rows], slopes, self._search.rng)
        scores = self._search.scores(self._objective, points)
        self.is_hopeless |= self.may_lack_outputs and bool(np.isinf(scores).any())
        self._consider(points, scores)
        self._look_around(points, scores, effort)
        order = np.argsort(scores.reshape(2, -1).max(axis=0))
        kept = np.nan_to_num((boxes.high - boxes.low)[:, NUMBER] / widths, nan=1.0)[rows]
        return boxes[rows[order]], (self.domain.by_column(blame) * kept)[order]

    def _bound_groups(self, bounds: Bounds, boxes: Boxes) -> Array:
        """Lower the boxes' limits, and cut off their safe ends. Gives the coefficients of each group's best bound."""
        forbidden, groups, variables = self._forbidden, self._forbidden.groups, bounds.values[0]
        highest, slopes = self._highest(bounds, 1.0)
        tightest = np.minimum(highest, bounds.values[self._compared].high)
        is_settled = forbidden.surely_missed(tightest)[:, groups].any(axis=2) | (boxes.limits == SETTLED)
        each = np.eye(len(forbidden.limits))[groups]
        coefficients = np.broadcast_to(each, (len(boxes), *each.shape))
        excess, slopes = self._excess(highest, np.eye(len(forbidden.limits)))[:, groups], slopes[:, groups]
        if groups.shape[1] > 1 and not is_settled.all():
            # What meets every comparison of a group also meets any sum of them with weights of 0 or more.
            radius = np.nan_to_num(variables.high / 2 - variables.low / 2, posinf=0.0)
            mixtures = (np.fmax(_best_mixture(excess, slopes * radius[:, None, None]), 0.0)[:, :, None] @ each)[:, :, 0]
            self._search.effort.spend(excess.size * (slopes.shape[3] + 8) * 30 + 200 * CALL)
            highest, own_slopes = bounds.highest(self._compared, mixtures, np.arange(len(boxes)))
            excess = np.concatenate([excess, self._excess(highest, mixtures)[..., None]], axis=2)
            slopes = np.concatenate([slopes, own_slopes[:, :, None]], axis=2)
            coefficients = np.concatenate([coefficients, mixtures[:, :, None]], axis=2)
        slopes[..., self.plan.labels] = 0.0  # A column's labels are chosen together, so one alone says nothing.
        suspect = _where_reached(variables, excess, slopes)
        is_settled |= (excess < 0).any(axis=2) | (suspect.low > suspect.high).any(axis=2)
        is_settled &= bounds.is_defined[:, None]
        limits = np.minimum(excess.min(axis=2), (tightest - forbidden.limits)[:, groups].min(axis=2))
        boxes.limits[:] = np.where(is_settled, SETTLED, np.clip(limits, 0.0, np.maximum(boxes.limits, 0.0)))
        is_open = ~is_settled[..., None]
        needed = Interval(
            np.where(is_open, suspect.low, np.inf).min(axis=1), np.where(is_open, suspect.high, -np.inf).max(axis=1)
        )
        self.domain.trim(boxes.low, boxes.high, needed.where(bounds.is_defined[:, None], variables))
        return np.take_along_axis(coefficients, excess.argmin(axis=2)[..., None, None], axis=2)[:, :, 0]

    def _excess(self, highest: Array, coefficients: Array) -> Array:
        """From upper bounds on sums of the comparisons' left sides, to how far those can pass their limits."""
        needed = self._forbidden.limits - self._forbidden.doubt
        excess = (
            highest - coefficients @ needed + self.plan.rounding * (coefficients @ np.abs(needed) + np.abs(highest))
        )
        return np.asarray(np.fmin(excess, np.inf))

    def _highest(self, bounds: Bounds, sign: float) -> tuple[Array, Array]:
        """Linear bounds on the comparisons' left sides times `sign`, and their slopes."""
        boxes, count = bounds.values[self._compared].low.shape
        each = np.broadcast_to(sign * np.eye(count), (boxes, count, count))
        return bounds.highest(self._compared, each, np.arange(boxes))

    def _objective(self, points: Array) -> tuple[Array, Callable[[], Array]]:
        forbidden, (run,) = self._forbidden, self._search.run(points)
        excess = (run.values[forbidden.operation] @ forbidden.weights.T - forbidden.limits)[:, forbidden.groups]
        group, rows = excess.min(axis=2).argmax(axis=1), np.arange(len(points))
        weakest = excess[rows, group].argmin(axis=1)
        seeds = {forbidden.operation: forbidden.weights[forbidden.groups[group, weakest]]}
        return excess[rows, group, weakest] * run.has_outputs, lambda: run.gradient(seeds)

    def _look_around(self, points: Array, scores: Array, effort: Effort) -> None:
        """Now and then: search the whole domain afresh, or climb from the best points of the latest boxes."""
        search = self._search
        if self.is_over:
            return
        if effort.spent >= self._next_search:
            before = effort.spent
            for stretch in _STRETCHES if self.domain.is_vast.any() else (1.0,):
                if not self.is_over:
                    self._search_afresh(stretch)
            self._next_search = effort.spent + 20 * (effort.spent - before)
        elif self._rounds % 16 == 0:
            starts = points[np.argsort(-scores)[: min(16, search.block)]]
            self._consider(*search.climb(self._objective, starts, 20, first_step=0.003))

    def _search_afresh(self, stretch: float) -> None:
        search = self._search
        points = search.sample(search.affordable(1000, 0.05 * SECOND), stretch)
        scores = search.scores(self._objective, points)
        self._consider(points, scores)
        if not self.is_over:
            starts = points[np.argsort(-scores)[: min(search.affordable(24, 0.005 * SECOND), search.block)]]
            self._consider(*search.climb(self._objective, starts, 25, stretch=stretch))

    def _consider(self, points: Array, scores: Array) -> None:
        """Check the best of these points, if it seems forbidden, or is the nearest to that so far.

        It may owe its score to rounding, so a few others that seem forbidden get their turn too.
        """
        best, past = int(scores.argmax()), np.flatnonzero(scores > 0)
        near = -_NEAR * float(np.abs(self._forbidden.limits).max()) - 2 * self._forbidden.doubt.max()
        if scores[best] <= self._nearest or scores[best] < near:
            return
        self._nearest = min(scores[best], 0.0)
        others = self._search.rng.permutation(past[past != best])[:3]
        for point in points[[best, *others]]:
            if self.is_over:
                return
            versions = self._search.shorter(point)
            promising = np.flatnonzero(self._search.scores(self._objective, versions[:-1]) >= 0)
            for version in (*promising[:1], -1):
                if not self.is_over:
                    self._check(versions[version][None])

    def _check(self, point: Array) -> None:
        """Bounds on a single point show whether its exact values are forbidden too, and not just its rounded ones."""
        forbidden = self._forbidden
        bounds = self.bounds(self.boxes(point, point), self._search.effort)
        found = bounds.values[self._compared] & Interval(-self._highest(bounds, -1.0)[0], self._highest(bounds, 1.0)[0])
        net = self.domain.nets[0]
        has_outputs = bounds.is_defined[0] and np.isfinite(net.evaluator().run(self.domain.cells(point))).all()
        if has_outputs and self.domain.holds(point):
            computed = self._search.run(point)[0].values[forbidden.operation] @ forbidden.weights.T
            if forbidden.surely_met(np.minimum(found.low, computed))[0, forbidden.groups].all(axis=1).any():
                self.witness, self.is_over = point, True
        self.is_hopeless |= not forbidden.surely_missed(found.high)[0, forbidden.groups].any(axis=1).all()


def _where_reached(variables: Interval, excess: Array, slopes: Array) -> Interval:
    """For each box and group, the variables' values at which no linear bound has yet dropped below its limit.

    A bound is at its `excess` in its best corner, and drops by its slope with each step away from there.
    """
    reach = np.fmin(np.maximum(excess, 0.0)[..., None] / np.abs(slopes) * (1 + ROUNDING), np.inf)
    low, high = variables.low[:, None], variables.high[:, None]
    from_top, from_bottom = (np.where(is_best, reach, np.inf).min(axis=2) for is_best in (slopes > 0, slopes < 0))
    lowest, highest = np.nextafter(high - from_top, -np.inf), np.nextafter(low + from_bottom, np.inf)
    return Interval(np.fmax(low, lowest), np.fmin(high, highest))


def _best_mixture(excess: Array, reach: Array) -> Array:
    """Weights for the comparisons of each group, (boxes, groups, comparisons), whose sum has a low linear bound.

    `excess` is each one's own bound, and `reach` how far each variable moves it. It uses exponentiated gradients.
    """
    reach = np.nan_to_num(reach, posinf=0.0, neginf=0.0)
    widths = np.abs(reach).sum(axis=3)
    scales = 1 / (widths + 1e-12 * np.abs(excess) + 1e-200)
    centres, reach = np.nan_to_num((excess - widths) * scales), reach * scales[..., None]
    shares = best = np.full(excess.shape, 1 / excess.shape[2])
    lowest = np.full((*excess.shape[:2], 1), np.inf)
    for step in range(12):
        corner = np.sign(shares[:, :, None] @ reach)
        at_corner = centres + np.vecdot(reach, corner)
        bound = np.vecdot(shares, at_corner)[..., None]
        best, lowest = np.where(bound < lowest, shares, best), np.minimum(lowest, bound)
        shares = shares * np.exp(
            np.maximum(at_corner.min(axis=2, keepdims=True) - at_corner, -9) * 1.5 / (1 + step) ** 0.5
        )
        shares /= shares.sum(axis=2, keepdims=True)
    weights = best * scales
    return np.asarray(np.nan_to_num(weights / weights.sum(axis=2, keepdims=True)))
