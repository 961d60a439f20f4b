"""Looking for the points where something is highest: sample, then climb the gradient. Nothing here proves anything."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from nnspec.engine.gradient import pull_back
from nnspec.engine.reference import Reference
from nnspec.program.arrays import Array
from nnspec.program.operations import Apply, Dense, Program
from nnspec.proofs.domain import Domain
from nnspec.proofs.effort import CALL, Effort
from nnspec.proofs.points import CHOICE, NUMBER

Objective = Callable[[Array], tuple[Array, Callable[[], Array]]]
"""For points: a score for each, NaN where it has none, and a way to get the scores' gradients in the numbers."""

_BLOCK_VALUES = 2**21


@dataclass(frozen=True, eq=False)
class Run:
    """One network's values at some points."""

    program: Program
    values: list[Array]

    def gradient(self, seeds: Mapping[int, Array]) -> Array:
        return pull_back(self.program, self.values, seeds)

    @property
    def has_outputs(self) -> Array:
        """1 for a point with finite outputs, and else NaN."""
        return np.where(np.isfinite(self.values[-1]).all(axis=1), 1.0, np.nan)


class Search:
    def __init__(self, domain: Domain, effort: Effort) -> None:
        self.domain, self.effort, self.rng = domain, effort, np.random.default_rng(0)
        self._engines = [Reference(net.program) for net in domain.nets]
        operations = [op for net in domain.nets for op in net.program.operations]
        slow_sums = any(net.program.in_order for net in domain.nets)
        weights = sum(op.weights.size for op in operations if isinstance(op, Dense))
        widths = sum(op.width * (8 if isinstance(op, Apply) and not op.function.straight else 1) for op in operations)
        self.point_cost = weights * (2.0 if slow_sums else 1 / 16) + 3.0 * widths + 40.0 * len(domain.columns)
        self._call_cost = (8 * len(operations) + 20) * CALL + weights
        if slow_sums:
            self._call_cost += 3 * CALL * sum(op.weights.shape[1] for op in operations if isinstance(op, Dense))
        self.block = max(2, _BLOCK_VALUES // sum(op.width for op in operations))
        """How many points to run at once."""

    def run(self, points: Array) -> list[Run]:
        self.effort.spend(len(points) * self.point_cost + self._call_cost)
        return [
            Run(engine.program, engine.run(self.domain.cells(points, side), keep=True))
            for side, engine in enumerate(self._engines)
        ]

    def affordable(self, count: int, work: float) -> int:
        return int(max(2, min(count, work / self.point_cost)))

    def reach(self, stretch: float = 1.0) -> tuple[Array, Array]:
        """The search box, `stretch` times as wide towards open ends."""
        box, domain = self.domain.search_box, self.domain
        extra = (box.high - box.low) * (stretch - 1) if stretch > 1 else 0.0
        low, high = np.maximum(box.low - extra, domain.low[NUMBER]), np.minimum(box.high + extra, domain.high[NUMBER])
        return np.clip(-1e300, low, high), np.clip(1e300, low, high)

    def sample(self, count: int, stretch: float = 1.0) -> Array:
        """Extremes often lie on the box's faces, so those get their share. The first point is the middle."""
        shares = np.clip(self.rng.uniform(-0.15, 1.15, (count, len(self.domain.columns))), 0.0, 1.0)
        shares[0] = 0.5
        return np.stack([self.domain.between(*self.reach(stretch), shares), self._choices(count)], axis=1)

    def _choices(self, count: int) -> Array:
        last = self.domain.high[CHOICE]
        if not self.domain.has_choices:
            return np.zeros((count, len(last)))
        return self.rng.integers(0, last, (count, len(last)), endpoint=True).astype(np.float64)

    def scores(self, objective: Objective, points: Array) -> Array:
        parts = [objective(points[start : start + self.block])[0] for start in range(0, len(points), self.block)]
        return np.asarray(np.fmax(np.concatenate(parts), -np.inf))

    def climb(
        self, objective: Objective, points: Array, steps: int, first_step: float = 0.03, stretch: float = 1.0
    ) -> tuple[Array, Array]:
        """The best point on the way from each, and its score.

        Each number moves by a step of its own, which grows while the gradient keeps its sign and else shrinks (Rprop).
        """
        low, high = self.reach(stretch)
        points, best, best_scores = points.copy(), points.copy(), np.full(len(points), -np.inf)
        low, high = np.minimum(low, points[:, NUMBER]), np.maximum(high, points[:, NUMBER])
        sizes, before = (high - low) * first_step, np.zeros(low.shape)
        for step in range(steps):
            if self.domain.has_choices and step % 2:
                self._try_other_choices(objective, points)
            scores, gradient = objective(points)
            better = scores > best_scores
            best[better], best_scores[better] = points[better], scores[better]
            if self.effort.is_spent:
                break
            signs = np.sign(np.nan_to_num(gradient()))
            self.effort.spend(len(points) * self.point_cost + self._call_cost + 30 * CALL)
            sizes, before = np.minimum(sizes * np.where(signs * before < 0, 0.5, 1.2), high - low), signs
            points[:, NUMBER] = np.clip(points[:, NUMBER] + sizes * signs, low, high)
        return best, best_scores

    def _try_other_choices(self, objective: Objective, points: Array) -> None:
        """Choices have no gradient, so try changing a few at random."""
        changes = self.rng.random(points[:, CHOICE].shape) * np.count_nonzero(self.domain.high[CHOICE]) < 1.0
        trial = points.copy()
        trial[:, CHOICE] = np.where(changes, self._choices(len(points)), points[:, CHOICE])
        better = objective(trial)[0] > objective(points)[0]
        points[better] = trial[better]

    def shorter(self, point: Array) -> Array:
        """The point rounded to 1, 2, 3... digits within the domain, and last as it is."""
        low, high = self.domain.low[NUMBER], self.domain.high[NUMBER]
        box, points = self.domain.search_box, np.repeat(point[None], 14, axis=0)
        sizes = np.where(box.high > box.low, np.maximum(box.high / 2 - box.low / 2, np.abs(point[NUMBER]) / 1e9), 1.0)
        first = (-np.floor(np.log10(sizes))).astype(int).tolist()
        for more, rounded in enumerate(points[:-1]):
            numbers = zip(point[NUMBER].tolist(), first, strict=True)
            rounded[NUMBER] = np.clip([round(number, digits + more) for number, digits in numbers], low, high)
        return points
