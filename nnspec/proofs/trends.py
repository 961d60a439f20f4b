"""Proving that outputs rise, or fall, with one input: in every box, their slopes in it have the right sign."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from nnspec.program.arrays import Array
from nnspec.proofs.bounds.graph import Graph
from nnspec.proofs.bounds.intervals import Interval
from nnspec.proofs.branching import SETTLED, Boxes, Claim, likely_points, plan_for
from nnspec.proofs.domain import Domain
from nnspec.proofs.effort import SECOND, Effort
from nnspec.proofs.points import NUMBER
from nnspec.proofs.search import Search


class Trend(Claim):
    """Each output is a goal. Its bound is on how fast it can move the wrong way.

    Neighbouring boxes share their faces, so what holds in each holds all along the input.
    """

    def __init__(
        self,
        domain: Domain,
        graph: Graph,
        step: int,
        column: int,
        outputs: NDArray[np.intp],
        direction: float,
        effort: Effort,
    ) -> None:
        """`step` gives all the outputs. `direction` is 1 if they must rise, and -1 if they must fall."""
        super().__init__(domain, plan_for(domain, graph), len(outputs))
        self._step, self.column, self.outputs, self._direction = step, column, outputs, direction
        self._search, self._rounds, self._next_search = Search(domain, effort), 0, 0.0
        self._furthest = 0.0

    def examine(self, boxes: Boxes, effort: Effort) -> tuple[Boxes, Array]:
        before = effort.spent
        bounds = self.bounds(boxes, effort if self._rounds else effort.part(0.5))
        self._rounds += 1
        # The column's own slope only scales all the others, so its sign is enough, and keeps the bounds tight.
        numbers = Interval(boxes.low[:, NUMBER], boxes.high[:, NUMBER])
        own = self.domain.preparations[0].slopes(numbers, either_way=True)[:, self.column]
        start = np.zeros((2, *bounds.values[0].low.shape))
        start[:, :, self.domain.first_neurons[self.column]] = np.sign(own.low), np.sign(own.high)
        start = np.where(start[0] * start[1] == 0, start.sum(axis=0), start)
        slopes = bounds.graph.slopes(bounds.values, Interval(*start), either_way=True)[self._step][:, self.outputs]
        effort.spend(min(effort.spent - before, len(boxes) * self.plan.box_values * 300 + SECOND / 1000))
        wrong = -slopes.low if self._direction > 0 else slopes.high
        is_fixed = self.domain.low[NUMBER, self.column] == self.domain.high[NUMBER, self.column]
        is_settled = ((wrong <= 0) | is_fixed | (boxes.limits == SETTLED)) & bounds.is_defined[:, None]
        fastest = np.nan_to_num(np.maximum(wrong, 0.0) * own.magnitude[:, None], nan=np.inf, posinf=np.inf)
        boxes.limits[:] = np.where(is_settled, SETTLED, np.minimum(boxes.limits, fastest))
        rows = np.flatnonzero(~is_settled.all(axis=1))
        if not len(rows):
            return boxes[rows], boxes.low[rows, NUMBER]
        self.may_lack_outputs = not bounds.is_defined.all()
        worst = self.outputs[boxes.limits[rows].argmax(axis=1), None]
        blame = bounds.blame(self._step, (worst == np.arange(self.plan.graph.widths[self._step])) * 1.0, rows)[0]
        # Where points show only rounding, the bound tells which box may hide a narrow dip.
        seen = np.maximum(self._look(boxes[rows], effort), 0.0)
        order = np.argsort(seen + 1e-6 * np.nan_to_num(boxes.limits[rows].max(axis=1)))
        return boxes[rows[order]], self.domain.by_column(blame)[order]

    def _look(self, boxes: Boxes, effort: Effort) -> Array:
        """Try a pair of points across each box, and now and then search afresh. Gives how near each came."""
        search, column = self._search, self.column
        level = np.zeros((len(boxes), len(self.domain.variable_columns)))
        middles, corners = np.split(likely_points(self.domain, boxes, level, search.rng), 2)
        starts = middles.copy()
        starts[:, NUMBER, column] = corners[:, NUMBER, column]
        scores = self._consider(starts, middles[:, NUMBER, column])
        if effort.spent >= self._next_search and not self.is_over:
            before = effort.spent
            for stretch in (1.0, 30.0, 1e3) if self.domain.is_vast.any() else (1.0,):
                self._search_afresh(stretch)
            self._next_search = effort.spent + 20 * (effort.spent - before)
        return scores

    def _search_afresh(self, stretch: float) -> None:
        """Long strides show a clear fall, and short ones find a small dip."""
        search, column = self._search, self.column
        low, high = (end[column] for end in search.reach(stretch))
        for share in (0.5, 0.05, 0.001):
            if self.is_over:
                return
            stride = (high - low) * share
            points = search.sample(search.affordable(500, 0.02 * SECOND), stretch)

            def objective(points: Array, stride: float = stride) -> tuple[Array, Callable[[], Array]]:
                return self._objective(points, np.minimum(points[:, NUMBER, column] + stride, high))

            scores = search.scores(objective, points)
            starts = points[np.argsort(-scores)[: min(search.affordable(16, 0.003 * SECOND), search.block)]]
            best = search.climb(objective, starts, 15, stretch=stretch)[0]
            self._consider(best, np.minimum(best[:, NUMBER, column] + stride, high))

    def _objective(self, points: Array, others: Array) -> tuple[Array, Callable[[], Array]]:
        """How far an output moves the wrong way, per unit, between the column's number and the other."""
        moved = points.copy()
        moved[:, NUMBER, self.column] = others
        (start,), (end,) = self._search.run(points), self._search.run(moved)
        factor = -self._direction / (others - points[:, NUMBER, self.column])
        wrong = (end.values[-1] - start.values[-1])[:, self.outputs] * factor[:, None]
        seeds = np.zeros(start.values[-1].shape)
        seeds[np.arange(len(points)), self.outputs[wrong.argmax(axis=1)]] = factor
        last = {len(start.values) - 1: seeds}
        scores = wrong.max(axis=1) * start.has_outputs * end.has_outputs
        self.is_hopeless |= self.may_lack_outputs and bool(np.isnan(start.has_outputs).any())
        return scores, lambda: end.gradient(last) - start.gradient(last)

    def _consider(self, points: Array, others: Array) -> Array:
        scores = np.fmax(self._objective(points, others)[0], -np.inf)
        falls = np.fmax(scores * np.abs(others - points[:, NUMBER, self.column]), -np.inf)
        best = int(falls.argmax())
        if falls[best] > self._furthest and not self.is_over:
            self._furthest = falls[best]
            other = points[best].copy()
            other[NUMBER, self.column] = others[best]
            firsts, seconds = self._search.shorter(points[best]), self._search.shorter(other)[:, NUMBER, self.column]
            promising = np.flatnonzero(self._objective(firsts, seconds)[0][:-1] > 0)
            for version in (*promising[:1], -1):
                self._check(firsts[version], seconds[version])
        return scores

    def _check(self, point: Array, other: float) -> None:
        """Bounds on the two points show whether their exact values move the wrong way too."""
        pair = np.stack([point, point])
        pair[:, NUMBER, self.column] = sorted([point[NUMBER, self.column], other])
        bounds = self.bounds(self.boxes(pair, pair), self._search.effort)
        exact = bounds.values[self._step][:, self.outputs]
        computed = np.array([self.domain.nets[0].evaluator().run(cells) for cells in self.domain.cells(pair)])
        both = exact | Interval.point(computed[:, self.outputs])
        both = both if self._direction > 0 else -both
        is_wrong = bounds.is_defined.all() and np.isfinite(computed).all() and (both.high[1] < both.low[0]).any()
        if is_wrong and self.domain.holds(pair) and not self.is_over:
            self.witness, self.is_over = pair, True
