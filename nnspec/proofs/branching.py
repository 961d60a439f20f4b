"""Branch and bound: halve the boxes that their bounds do not settle. Each box is settled, halved or kept in `left`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from nnspec.program.arrays import Array
from nnspec.proofs.bounds.graph import Graph
from nnspec.proofs.bounds.intervals import Mask
from nnspec.proofs.bounds.propagation import Bounds, Plan
from nnspec.proofs.domain import Domain
from nnspec.proofs.effort import CALL, SECOND, Effort
from nnspec.proofs.points import CHOICE, NUMBER

SETTLED = -np.inf
_MEMORY_VALUES = 2**24
"""Of all the boxes that wait."""
_BATCH_VALUES = 2**20
_BATCH_WORK = 0.07 * SECOND
_HOPELESS_WORK = 0.5 * SECOND
"""Once no proof is possible, the search for a refutation may go on for so long."""


@dataclass(frozen=True, eq=False)
class Boxes:
    low: Array
    high: Array
    known: Array
    """Bounds on steps, which the halves inherit."""
    limits: Array
    """For each goal, an upper bound."""
    shares: Array
    """Of the whole domain."""

    def __len__(self) -> int:
        return len(self.low)

    def __getitem__(self, index: Any) -> Boxes:
        return Boxes(*[getattr(self, field.name)[index] for field in fields(self)])

    @staticmethod
    def join(parts: list[Boxes]) -> Boxes:
        return Boxes(*[np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Boxes)])

    @property
    def values_each(self) -> int:
        return sum(int(np.prod(getattr(self, field.name).shape[1:])) for field in fields(self))


class Problem(ABC):
    """Some goals, each with an upper bound in each box."""

    def __init__(self, domain: Domain, plan: Plan, goals: int) -> None:
        self.domain, self.plan, self.goals = domain, plan, goals
        self.left = np.full(goals, SETTLED)
        """For each goal, the highest bound among the boxes that were given up."""
        self.boxes_left, self.share_left = 0, 0.0
        self.is_over = False
        """Whether more boxes could change nothing."""
        self.batch = 1

    @abstractmethod
    def examine(self, boxes: Boxes, effort: Effort) -> tuple[Boxes, Array]:
        """Tighten their limits. Gives those that are not settled, the most urgent last, and each column's blame."""

    def boxes(self, low: Array, high: Array) -> Boxes:
        known = self.plan.nothing_known(len(low))
        return Boxes(low, high, known, np.full((len(low), self.goals), np.inf), np.ones(len(low)))

    def bounds(self, boxes: Boxes, effort: Effort, wanted: Mask | None = None) -> Bounds:
        steps = sum(len(preparation.graph.steps) for preparation in self.domain.preparations)
        effort.spend((boxes.low.size * 100 + 150 * CALL) * (steps + 1))
        return Bounds(self.plan, self.domain.variables(boxes.low, boxes.high), boxes.known, effort, wanted)

    def give_up(self, boxes: Boxes) -> None:
        self.left = np.maximum(self.left, boxes.limits.max(axis=0, initial=SETTLED))
        self.boxes_left += len(boxes)
        self.share_left += float(boxes.shares.sum())

    def step(self, boxes: Boxes, effort: Effort) -> tuple[Boxes, Array]:
        """Examine them, and learn how many to take at once."""
        before = effort.spent
        result = self.examine(boxes, effort)
        by_work = _BATCH_WORK * len(boxes) / max(effort.spent - before, 1.0)
        self.batch = int(max(1, min(by_work, _BATCH_VALUES / self.plan.box_values, 4096)))
        return result


def plan_for(domain: Domain, graph: Graph, goal: int | None = None) -> Plan:
    return Plan(graph, domain.label_variables, domain.label_starts, goal)


class Claim(Problem):
    """A problem that needs every box settled."""

    witness: Array | None = None
    """The points that refute it, exactly and as `eval` computes them."""
    is_hopeless = False
    """Whether some row is known that no bound will settle."""
    may_lack_outputs = False
    """Whether a function may have no value in the latest boxes."""
    is_covered = False
    """Whether every box was settled."""

    @property
    def is_proven(self) -> bool:
        return self.is_covered and self.witness is None and not self.domain.outside_transforms()


def settle_all(problem: Claim, effort: Effort) -> None:
    """Depth first, which needs little memory."""
    stack, waiting = [problem.boxes(problem.domain.low[None], problem.domain.high[None])], 1
    room, stop_at = _MEMORY_VALUES / stack[0].values_each, np.inf
    while True:
        boxes = _pop(stack, problem.batch)
        halves = halve(problem, *problem.step(boxes, effort))
        waiting += len(halves) - len(boxes)
        stack += [halves] if len(halves) else []
        if problem.is_hopeless or problem.boxes_left:
            stop_at = min(stop_at, effort.spent + _HOPELESS_WORK)
        if not stack or problem.is_over or effort.is_spent or effort.spent > stop_at or waiting > max(room, 64):
            break
    for boxes in stack:
        problem.give_up(boxes)
    problem.is_covered = not problem.boxes_left


def _pop(stack: list[Boxes], count: int) -> Boxes:
    parts = [stack.pop()]
    while stack and sum(map(len, parts)) < count:
        parts.append(stack.pop())
    boxes = Boxes.join(parts[::-1])
    if len(boxes) > count:
        stack.append(boxes[np.arange(len(boxes) - count)])  # A copy, so that the rest can be freed.
    return boxes[-count:]


class Tightening(Problem):
    """A problem whose bounds are of use however far it gets."""

    @abstractmethod
    def urgency(self, limits: Array) -> Array:
        """For each box. One of 0 or less is good enough."""


def tighten_worst(problem: Tightening, effort: Effort) -> None:
    """Best first. Boxes that are good enough are given up, and so are the least urgent when memory is short."""
    root = problem.boxes(problem.domain.low[None], problem.domain.high[None])
    room = max(_MEMORY_VALUES // root.values_each, 64)
    pool = _Pool(problem, room + 2 * 4096)
    pool.add(halve(problem, *problem.step(root, effort)))
    floor = 0.0
    while not (problem.is_over or effort.is_spent):
        urgency = problem.urgency(pool.limits())
        effort.spend(urgency.size * (20 + 5 * problem.goals))
        if len(urgency) > room:
            floor = max(floor, float(np.median(urgency)))
        if (is_done := urgency <= floor).any():
            problem.give_up(pool.take(np.flatnonzero(is_done)))
            urgency = urgency[~is_done]
        if not len(urgency):
            break
        count = min(problem.batch, len(urgency), max(len(urgency) // 4, 64))
        pool.add(halve(problem, *problem.step(pool.take(np.argpartition(-urgency, count - 1)[:count]), effort)))
    problem.give_up(pool.take(np.arange(len(pool.limits()))))


class _Pool:
    """Boxes in slots, so that taking some out moves no others. The slots double as they are needed."""

    def __init__(self, problem: Problem, most: int) -> None:
        self._slots = problem.boxes(problem.domain.low[None].copy(), problem.domain.high[None].copy())
        self._used, self._most = np.zeros(1, bool), most

    def limits(self) -> Array:
        return self._slots.limits[self._used]

    def take(self, positions: Any) -> Boxes:
        slots = np.flatnonzero(self._used)[positions]
        self._used[slots] = False
        return self._slots[slots]

    def add(self, boxes: Boxes) -> None:
        needed = int(self._used.sum()) + len(boxes)
        if needed > len(self._used):
            size = max(needed, min(2 * needed, self._most))
            self._slots = self._slots[np.minimum(np.arange(size), len(self._used) - 1)]
            self._used = np.append(self._used, np.zeros(size - len(self._used), bool))
        slots = np.flatnonzero(~self._used)[: len(boxes)]
        self._used[slots] = True
        for field in fields(boxes):
            getattr(self._slots, field.name)[slots] = getattr(boxes, field.name)


def halve(problem: Problem, boxes: Boxes, blame: Array) -> Boxes:
    """Cut each box across the column most to blame: its choices first, then its numbers. A point is given up."""
    low, high = boxes.low, boxes.high
    cuts, widths, is_vast = _cuts(problem.domain, low[:, NUMBER], high[:, NUMBER])
    has_choices = low[:, CHOICE] < high[:, CHOICE]
    can_cut = has_choices | ((low[:, CHOICE] == 0) & (low[:, NUMBER] < cuts) & (cuts < high[:, NUMBER]))
    widths = np.where(has_choices, 1.0, widths)
    blame = np.nan_to_num(blame, posinf=0.0)
    # Blame knows nothing of open ends. There, and where nothing is to blame, the widest column is cut.
    by_blame = blame / (blame.max(axis=1, keepdims=True) + 1e-300) + 1e-9 * widths
    scores = np.where(is_vast.any(axis=1, keepdims=True), widths, by_blame)
    if (is_point := ~can_cut.any(axis=1)).any():
        problem.give_up(boxes[is_point])
    rows = np.flatnonzero(~is_point)
    columns = np.where(can_cut, scores, -1.0).argmax(axis=1)[rows]
    halves, first = boxes[np.repeat(rows, 2)], 2 * np.arange(len(rows))
    is_choice = has_choices[rows, columns]
    kind = np.where(is_choice, CHOICE, NUMBER)
    cut = np.where(is_choice, (low[rows, CHOICE, columns] + high[rows, CHOICE, columns]) // 2, cuts[rows, columns])
    halves.high[first, kind, columns], halves.low[first + 1, kind, columns] = cut, cut + is_choice
    halves.shares[:] /= 2
    return halves


def _cuts(domain: Domain, low: Array, high: Array) -> tuple[Array, Array, Mask]:
    """Where to cut each column's numbers, their share of its whole width, and whether they are far wider than expected.

    Those are measured as angles seen from the expected values, so that cuts move out towards an open end by doubling.
    """
    expected = domain.search_box
    unit = expected.high / 2 - expected.low / 2 + 1e-300
    cuts, widths = domain.between(low, high, 0.5), (high / 2 - low / 2) / unit
    is_vast = domain.is_vast & (np.maximum(-low, high) > 1e30)
    if domain.is_vast.any():
        first, last = np.arctan((low - expected.middle) / unit), np.arctan((high - expected.middle) / unit)
        cuts = np.where(is_vast, expected.middle + unit * np.tan((first + last) / 2), cuts)
        widths = np.where(domain.is_vast, (last - first) / (np.pi / 2), widths)
    return cuts, widths, is_vast


def likely_points(domain: Domain, boxes: Boxes, slopes: Array, rng: np.random.Generator, extra: int = 0) -> Array:
    """Each box's middle, then the corner that these slopes in the variables favour, then `extra` random points."""
    low, high = boxes.low[:, NUMBER], boxes.high[:, NUMBER]
    if domain.is_vast.any():
        cuts = _cuts(domain, low, high)[0]
        low, high = (
            np.where(low < -1e30, np.minimum(cuts, high), low),
            np.where(high > 1e30, np.maximum(cuts, low), high),
        )
    shares = np.clip(rng.uniform(-0.3, 1.3, (2 + extra, *low.shape)), 0.0, 1.0)
    shares[0], shares[1] = 0.5, slopes[:, domain.first_neurons] * domain.directions > 0
    choices = np.broadcast_to(boxes.low[:, CHOICE], shares.shape)
    if domain.has_choices:
        choices = choices + np.floor(rng.random(shares.shape) * (boxes.high[:, CHOICE] - choices + 1))
    return np.stack([domain.between(low, high, shares), choices], axis=2).reshape(-1, *boxes.low.shape[1:])
