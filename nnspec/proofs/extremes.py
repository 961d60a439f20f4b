"""How low and how high some values get: what a search reaches, and what is proven never to be passed."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from nnspec.program.arrays import Array
from nnspec.proofs.bounds.graph import Graph
from nnspec.proofs.branching import Boxes, Tightening, likely_points, plan_for, tighten_worst
from nnspec.proofs.domain import Domain
from nnspec.proofs.effort import Effort
from nnspec.proofs.search import Run, Search

_CLOSE_ENOUGH = 0.005
_CLIMBERS = 96


class Extremes(Tightening):
    """Of one network's outputs, or of the second's less the first's.

    The goals are their negatives, then themselves. One more bound is 1 in a box where a function may have no value.
    """

    def __init__(self, domain: Domain, graph: Graph, step: int, effort: Effort) -> None:
        self.width = graph.widths[step]
        super().__init__(domain, plan_for(domain, graph, step), 2 * self.width + 1)
        self.search, self._step = Search(domain, effort), step
        self._signs = [1.0] if len(domain.nets) == 1 else [-1.0, 1.0]
        self.reached = np.full(2 * self.width, -np.inf)
        self.points = np.repeat(domain.low[None], 2 * self.width, axis=0)
        """Where each goal reached that."""
        self._sizes, self._next_climb = np.zeros(self.width), 0.0
        self.lacks_outputs = False
        """Whether a point was found that has no outputs."""

    @property
    def may_lack_outputs(self) -> bool:
        """After `prove`."""
        return self.lacks_outputs or bool(self.left[-1] > 0)

    def explore(self, points: Array, steps: int, first_step: float = 0.03) -> None:
        """Climb towards each goal from the points that are best for it."""
        search = self.search
        blocks = range(0, len(points), search.block)
        count = min(search.affordable(_CLIMBERS, 2e6), search.block)
        goals = np.argsort(-self.reached, kind="stable")[:count]
        scores = np.concatenate([self._note(points[start : start + search.block])[0][:, goals] for start in blocks])
        each = min(max(1, count // len(goals)), len(points))
        starts = np.argpartition(-scores, each - 1, axis=0)[:each]
        self.climb(points[starts.ravel()], np.tile(goals, each), steps, first_step)

    def climb(self, points: Array, goals: NDArray[np.intp], steps: int, first_step: float = 0.03) -> None:
        self.search.climb(partial(self._objective, goals), points, steps, first_step)

    def _objective(self, goals: NDArray[np.intp], points: Array) -> tuple[Array, Callable[[], Array]]:
        scores, runs = self._note(points)
        rows = np.arange(len(points))
        seeds = np.zeros((len(points), self.width))
        seeds[rows, goals % self.width] = np.where(goals < self.width, -1.0, 1.0)

        def gradient() -> Array:
            parts = [run.gradient({len(run.values) - 1: seeds * s}) for run, s in zip(runs, self._signs, strict=True)]
            return np.asarray(np.sum(parts, axis=0))

        return scores[rows, goals], gradient

    def _note(self, points: Array) -> tuple[Array, list[Run]]:
        """Every goal's value at each point. Records are kept."""
        runs = self.search.run(points)
        values = np.sum(
            [run.values[-1] * run.has_outputs[:, None] * s for run, s in zip(runs, self._signs, strict=True)], 0
        )
        self.lacks_outputs |= bool(np.isnan(values).any())
        scores = np.nan_to_num(np.concatenate([-values, values], axis=1), nan=-np.inf, neginf=-np.inf)
        best = scores.argmax(axis=0)
        highest = scores[best, np.arange(len(best))]
        better = highest > self.reached
        self.reached[better], self.points[better] = highest[better], points[best[better]]
        self._sizes = np.fmax(self._sizes, np.fmax.reduce(np.abs(runs[-1].values[-1] * runs[-1].has_outputs[:, None])))
        return scores, runs

    def shorten(self, goal: int) -> None:
        """Move a goal's record to a point with fewer digits, if that loses next to nothing."""
        reached, points = self.reached.copy(), self.points.copy()
        versions = self.search.shorter(points[goal])
        scores = self._note(versions)[0][:, goal]
        chosen = np.argmax(scores >= scores[-1] - 1e-4 * abs(scores[-1]))
        reached[goal], points[goal] = scores[chosen], versions[chosen]
        self.reached, self.points = reached, points

    def prove(self, effort: Effort) -> Array:
        """Each goal's upper bound. Where a row may lack outputs, it holds for those that have them."""
        tighten_worst(self, effort)
        return self.left[:-1]

    def excess(self, limits: Array) -> Array:
        """How far each bound is from good enough, on a scale common to all goals."""
        width = np.tile(np.nan_to_num(self.reached.reshape(2, -1).sum(axis=0), posinf=0.0, neginf=0.0), 2)
        return np.asarray((limits - self.reached - self.noise) / (width + self.noise) - _CLOSE_ENOUGH)

    @property
    def noise(self) -> Array:
        """For each goal, a size below which bounds are mostly allowances for rounding."""
        return np.tile(1e3 * self.plan.rounding * self._sizes + 1e-90, 2)

    def _excesses(self, limits: Array) -> Array:
        """Of boxes. One that cannot be computed counts as huge."""
        return np.asarray(np.nan_to_num(self.excess(limits[:, :-1]), nan=np.inf))

    def urgency(self, limits: Array) -> Array:
        urgency = self._excesses(limits).max(axis=1)
        return np.asarray(urgency if self.lacks_outputs else np.where(limits[:, -1] > 0, np.inf, urgency))

    def examine(self, boxes: Boxes, effort: Effort) -> tuple[Boxes, Array]:
        before, wanted = effort.spent, (self._excesses(boxes.limits) > 0).reshape(len(boxes), 2, -1).any(axis=1)
        bounds = self.bounds(boxes, effort, np.asarray(wanted))
        values, rows = bounds.values[self._step], np.arange(len(boxes))
        boxes.limits[:] = np.minimum(boxes.limits, np.column_stack([-values.low, values.high, ~bounds.is_defined]))
        if effort.is_spent:
            return boxes, np.zeros((len(boxes), len(self.domain.columns)))
        worst = self._excesses(boxes.limits).argmax(axis=1)
        coefficients = np.zeros((len(boxes), self.width))
        coefficients[rows, worst % self.width] = np.where(worst < self.width, -1.0, 1.0)
        blame, slopes = bounds.blame(self._step, coefficients, rows)
        self._look_inside(boxes, worst, slopes, effort, 0.08 * (effort.spent - before))
        return boxes, self.domain.by_column(blame)

    def _look_inside(self, boxes: Boxes, goals: NDArray[np.intp], slopes: Array, effort: Effort, work: float) -> None:
        """A narrow peak shows in the bounds long before any sample of the whole domain would hit it."""
        extra = min(20, self.search.affordable(self.search.block, work) // len(boxes))
        points, goals = likely_points(self.domain, boxes, slopes, self.search.rng, extra), np.tile(goals, 2 + extra)
        scores = self._note(points)[0][np.arange(len(points)), goals]
        if effort.spent > self._next_climb:
            before, best = effort.spent, np.argsort(self.reached[goals] - scores)[: self.search.affordable(32, 1e6)]
            self.climb(points[best], goals[best], 12, first_step=0.01)
            self._next_climb = effort.spent + 20 * (effort.spent - before)
