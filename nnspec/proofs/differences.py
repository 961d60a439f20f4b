"""How far two networks' outputs can differ: the worst row that a search finds, and a proven bound.

Both go into one graph. What they compute alike is shared, and a function that both apply is bounded by how far its two
arguments are apart, which for a small edit is far less than either one's range.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nnspec.core.columns import Input
from nnspec.core.layer import INPUTS
from nnspec.core.network import Network
from nnspec.diagnostics import KeyPath
from nnspec.program.arrays import Array
from nnspec.program.operations import Program
from nnspec.proofs.bounds.graph import Graph
from nnspec.proofs.bounds.intervals import Mask
from nnspec.proofs.domain import Domain
from nnspec.proofs.effort import SECOND, Effort, Progress, proving
from nnspec.proofs.extremes import Extremes
from nnspec.proofs.points import CHOICE, Choice, Span

_WORK, _QUICK_WORK, _GOAL_WORK = 2 * SECOND, 0.25 * SECOND, 10 * SECOND
_MOST_RARE_NEURONS = 32


class _Unlisted:
    def __repr__(self) -> str:
        return "UNLISTED"


UNLISTED = _Unlisted()
"""In a row, any label that is not among the categories."""


@dataclass(frozen=True)
class OutputDifference:
    largest: float
    row: list[Any] | None
    """Raw values, where that was found. None if the output never moved."""
    old: float | None
    new: float | None
    bound: float | None


@dataclass(frozen=True)
class Differences:
    """There is no bound while any of the last three is set."""

    outputs: list[OutputDifference]
    box: list[tuple[float, float] | None]
    """The numbers that were searched. None for an input with categories."""
    guessed: list[str]
    """The inputs whose domain is open, so that their part of the box is a guess."""
    one_sided: list[str]
    """The inputs where only one network takes an empty cell, or an unlisted label."""
    outside_transform: bool
    """Whether some rows of the box may have no outputs."""


def differences(
    old: Network,
    new: Network,
    layers: Mapping[int, int],
    starts: Array | None = None,
    *,
    quick: bool = False,
    goal: float | None = None,
    timeout: float | None = None,
    progress: Progress | None = None,
) -> Differences:
    """The networks have the same inputs, categories and outputs, in the same order.

    `layers` gives, for positions in `old`, the layers of `new` whose neurons correspond in order. Any pairing is sound.
    `starts` are cells to search from. With a `goal`, the work ends once that bound is proven or passed.
    """
    work = _QUICK_WORK if quick else _WORK if goal is None else _GOAL_WORK
    effort = Effort.allow(work, timeout, progress)
    with proving():
        domain = Domain([old, new], [_span(*pair) for pair in zip(old.inputs, new.inputs, strict=True)])
        one_sided = [
            after.name
            for before, after in zip(old.inputs, new.inputs, strict=True)
            if (before.missing is None, before.unknown is None) != (after.missing is None, after.unknown is None)
        ]
        problem = _Difference(domain, *_joint_graph(domain, layers), effort.part(1.0), goal)
        problem.look(starts, layers, 0.3 if quick else 1.0)
        outside = bool(domain.outside_transforms())
        bounds = np.full(len(new.outputs), np.inf)
        if not (domain.is_open.any() or one_sided or outside or problem.lacks_outputs):
            bounds = problem.prove(effort).reshape(2, -1).max(axis=0)
        outputs = [problem.worst(index, bound) for index, bound in enumerate(bounds.tolist())]
    ends = zip(domain.search_box.low.tolist(), domain.search_box.high.tolist(), strict=True)
    box = [both if numeric else None for both, numeric in zip(ends, domain.is_numeric, strict=True)]
    guessed = [column.name for column, is_open in zip(new.inputs, domain.is_open, strict=True) if is_open]
    return Differences(outputs, box, guessed, one_sided, outside or problem.may_lack_outputs)


def _span(old: Input, new: Input) -> Span:
    """What either column takes, and both can answer."""
    empty = [Choice(None, (old.missing_cell, new.missing_cell))] if None not in (old.missing, new.missing) else []
    if not old.categories:
        low, high = min(old.domain[0], new.domain[0]), max(old.domain[1], new.domain[1])
        return Span(low, high, () if low <= old.missing_cell == new.missing_cell <= high else tuple(empty))
    labels = [Choice(label, (index, index)) for index, label in enumerate(new.categories)]
    stand_ins = old.position(old.unknown), new.position(new.unknown)
    unlisted = [] if stand_ins[0] is None or stand_ins[1] is None else [Choice(UNLISTED, (stand_ins[0], stand_ins[1]))]
    return Span(choices=(*labels, *[choice for choice in empty + unlisted if choice.cells[0] != choice.cells[1]]))


def _joint_graph(domain: Domain, layers: Mapping[int, int]) -> tuple[Graph, int]:
    """With the step that gives the new outputs less the old."""
    (old, new), (graph, inputs) = [net.program for net in domain.nets], domain.new_graph()
    old_last, new_last = len(old.operations) - 1, len(new.operations) - 1
    theirs, ours = _by_path(old), _by_path(new)
    paths: list[tuple[KeyPath, KeyPath]] = [(("layers", a), ("layers", b)) for a, b in layers.items()]
    twins = {
        index: twin
        for old_path, new_path in [*paths, (("outputs",), ("outputs",))]
        for kind, indices in ours.get(new_path, {}).items()
        for index, twin in zip(indices, theirs.get(old_path, {}).get(kind, ()), strict=False)
    }
    before = graph.include(old, {old.input_neurons: inputs[0]}, old_last)
    after = graph.include(new, {new.input_neurons: inputs[1]}, new_last, other=(old, before, twins))
    return graph, graph.difference(after[new_last], before[old_last])


def _by_path(program: Program) -> dict[KeyPath, dict[type, list[int]]]:
    """The operations of each kind that came from each place in the model."""
    found: dict[KeyPath, dict[type, list[int]]] = {}
    for index, op in enumerate(program.operations):
        found.setdefault(op.path, {}).setdefault(type(op), []).append(index)
    return found


class _Difference(Extremes):
    def __init__(self, domain: Domain, graph: Graph, step: int, effort: Effort, goal: float | None) -> None:
        super().__init__(domain, graph, step, effort)
        self._goal = goal

    def excess(self, limits: Array) -> Array:
        """The bound on all outputs comes first. Each one's own counts for a fifth."""
        own = np.tile(self.reached.reshape(2, -1).max(axis=0, initial=0.0), 2)
        largest, noise = own.max(), self.noise
        if self._goal is not None:
            self.is_over = bool(largest > self._goal)
            return limits - self._goal
        overall, each = (
            (limits - largest - noise) / (largest + noise),
            (limits - own - noise) / (own + largest / 50 + noise),
        )
        return np.asarray(np.maximum(overall - 0.01, (each - 0.01) / 5))

    def look(self, starts: Array | None, layers: Mapping[int, int], share: float) -> None:
        search = self.search
        points = search.sample(search.affordable(int(20_000 * share), 0.12 * SECOND * share))
        if starts is not None and len(starts):
            points = np.concatenate([self._as_points(starts[: len(points)]), points])
        self.explore(np.concatenate([points, self._wake_rare_neurons(points, layers)]), int(20 + 30 * share))

    def _as_points(self, cells: Array) -> Array:
        """An empty cell becomes a column's last choice, which is near enough for a start."""
        domain, (low, high) = self.domain, self.search.reach()
        numbers = np.clip(np.where(np.isnan(cells), domain.search_box.middle, cells), low, high)
        choices = np.where(np.isnan(cells), np.inf, np.where(domain.is_numeric, 0.0, cells))
        return np.stack([numbers, np.clip(choices, 0.0, domain.high[CHOICE])], axis=1)

    def _wake_rare_neurons(self, points: Array, layers: Mapping[int, int]) -> Array:
        """Points where edited neurons that seldom move have extreme sums. No gradient of the outputs leads there."""
        search, points = self.search, points[: min(self.search.block, 2000)]
        runs, suspects = search.run(points), []
        for side, (run, edited) in enumerate(zip(runs, _edited(self.domain.nets, layers), strict=True)):
            for layer, marks in enumerate(edited):
                values, sums = run.values[run.program.values[layer]], run.values[run.program.sums[layer]]
                usual = np.median(values[:9], axis=0)
                resting = np.abs(values - usual) <= 1e-6 * np.abs(usual) + 1e-9
                for neuron in np.flatnonzero(marks & (resting.mean(axis=0) > 0.97)).tolist():
                    ends = [np.argsort(sign * sums[:, neuron])[-3:] for sign in (-1.0, 1.0)]
                    suspects.append((resting[:, neuron].all(), side, run.program.sums[layer], neuron, ends))
        suspects = sorted(suspects, key=lambda suspect: suspect[0])[: search.affordable(_MOST_RARE_NEURONS, 1e6)]
        if not suspects:
            return points[:0]
        aims = [
            (side, operation, neuron, sign, start)
            for _, side, operation, neuron, ends in suspects
            for sign, starts in zip((-1, 1), ends, strict=True)
            for start in starts
        ]
        table = np.array(aims[: search.block])
        return search.climb(partial(self._own_sums, table), points[table[:, 4]], 25)[0]

    def _own_sums(self, aims: NDArray[np.intp], points: Array) -> tuple[Array, Callable[[], Array]]:
        """Each row of `aims` has a point's network, operation, neuron and direction."""
        runs, scores = self._note(points)[1], np.zeros(len(points))
        seeds: dict[int, dict[int, Array]] = {}
        for side, operation in np.unique(aims[:, :2], axis=0).tolist():
            rows, sums = np.flatnonzero((aims[:, :2] == (side, operation)).all(axis=1)), runs[side].values[operation]
            scores[rows] = sums[rows, aims[rows, 2]] * aims[rows, 3]
            seeds.setdefault(side, {})[operation] = seed = np.zeros(sums.shape)
            seed[rows, aims[rows, 2]] = aims[rows, 3]
        return scores, lambda: np.sum([runs[side].gradient(seeds[side]) for side in seeds], axis=0)

    def worst(self, output: int, bound: float) -> OutputDifference:
        proven = bound + 0.0 if np.isfinite(bound) and not self.may_lack_outputs else None
        goal = output + self.width * int(self.reached[output + self.width] >= self.reached[output])
        if not self.reached[goal] > 0:
            return OutputDifference(0.0, None, None, None, proven)
        if self.width * self.search.point_cost < 1e6 and self._goal is None:
            self.shorten(goal)
        point = self.points[goal][None]
        old, new = (float(run.values[-1][0, output]) for run in self.search.run(point))
        largest = abs(new - old)
        # The bound is on the exact values, and rounding may show a little more.
        proven = None if proven is None else max(proven, largest)
        return OutputDifference(largest, self.domain.row(point[0]), old, new, proven)


def _edited(nets: Sequence[Network], layers: Mapping[int, int]) -> list[list[Mask]]:
    """For each network and layer, the neurons whose weights, in or out, are not the same in the other."""
    old, new = nets
    marks = [[np.ones(layer.size, bool) for layer in net.layers] for net in nets]
    pairs = [(a, b) for a, b in sorted(layers.items()) if old.layers[a].weights.shape == new.layers[b].weights.shape]
    for a, b in pairs:
        before, after = old.layers[a], new.layers[b]
        changed = before.weights != after.weights
        marks[0][a] = marks[1][b] = changed.any(axis=1) | (before.thresholds != after.thresholds)
        marks[0][a] |= (before.activation, before.overrides) != (after.activation, after.overrides)
        start = 0
        for source in new.sources(b):
            size = new.layer_size(source)
            read = changed[:, start : start + size].any(axis=0) if after.wiring == "dense" else changed.any(axis=1)
            start += size
            if source != INPUTS:
                marks[1][source] |= read
    return marks
